"""Pure changes to a level's transitions, made when they are stored or sampled."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from pydantic import NonNegativeInt, PositiveInt

from rl_coach_lite.core.config import Config, Share
from rl_coach_lite.core.transitions import End, Transitions
from rl_coach_lite.levels.directives import Rule
from rl_coach_lite.levels.goals import GoalRule


class Place(NamedTuple):
    """Where in the stack a transform works."""

    rule: Rule
    steps_limit: int | None
    below: Rule | None


class Transform(Config):
    @property
    def looks_ahead(self) -> bool:
        return False

    @property
    def test_rate(self) -> float:
        """The share of decisions that the levels below must carry out without noise."""
        return 0

    def misfit(self, place: Place) -> str | None:
        """What this transform needs, if `place` lacks it."""
        return None

    def extra(self, block: Transitions, place: Place) -> Transitions | None:
        """Further transitions to store, made from the raw ones."""
        return None

    def stored(self, block: Transitions, place: Place) -> Transitions:
        return block

    def sampled(
        self,
        batch: Transitions,
        ahead: np.ndarray,
        later: Callable[[np.ndarray], np.ndarray],
        place: Place,
        rng: np.random.Generator,
    ) -> Transitions:
        """See `Task.sampled`."""
        return batch


class Hindsight(Transform):
    """Learns from what was reached (Andrychowicz et al. 2017; Levy et al. 2019)."""

    goals: NonNegativeInt = 3
    """For each transition with its own goal, this many get a goal that was reached later."""
    within: PositiveInt | None = None
    """How many decisions later, at most. By default `steps_limit`, or the rest of the episode."""
    actions: bool = False
    """Store what the level below reached as the action, if it missed its subgoal."""

    @property
    def looks_ahead(self) -> bool:
        return self.goals > 0

    def misfit(self, place: Place) -> str | None:
        if self.goals and not isinstance(place.rule, GoalRule):
            return "a goal as the level's directive (or goals=0)"
        if self.actions and not isinstance(place.below, GoalRule):
            return "a level below that obeys a goal (or actions=False)"
        return None

    def stored(self, block: Transitions, place: Place) -> Transitions:
        if not (self.actions and isinstance(place.below, GoalRule)):
            return block
        done = place.below.propose(block.observation, place.below.achieved(block.next_observation))
        reached = block.below[:, None] & End.REACHED
        return block._replace(action=np.where(reached, block.action, done))

    def sampled(
        self,
        batch: Transitions,
        ahead: np.ndarray,
        later: Callable[[np.ndarray], np.ndarray],
        place: Place,
        rng: np.random.Generator,
    ) -> Transitions:
        if not (self.goals and isinstance(place.rule, GoalRule)):
            return batch
        choices = ahead + 1
        if window := self.within or place.steps_limit:
            choices = np.minimum(choices, window)
        which, when = rng.random((2, batch.size))
        goal = place.rule.achieved(later((when * choices).astype(int)))
        keep = (which * (self.goals + 1) < 1) | (batch.end & End.PENALTY != 0)
        return batch._replace(directive=np.where(keep[:, None], batch.directive, goal))


class SubgoalTest(Transform):
    """Penalises subgoals that the levels below cannot reach (Levy et al. 2019)."""

    rate: Share = 0.3
    """The share of subgoals that are tried without noise."""

    @property
    def test_rate(self) -> float:
        return self.rate

    def misfit(self, place: Place) -> str | None:
        if isinstance(place.rule, GoalRule) and isinstance(place.below, GoalRule):
            return None
        return "goals as the directives of its level and of the level below"

    def extra(self, block: Transitions, place: Place) -> Transitions | None:
        failed = block.take(np.flatnonzero(failed_tests(block)))
        return failed._replace(end=failed.end | End.PENALTY)


def failed_tests(block: Transitions) -> np.ndarray:
    """The level below, without noise, used all its decisions and nothing else ended its attempt."""
    return block.below & (End.ATTEMPT | End.TESTED) == End.LIMIT | End.TESTED
