"""Pure changes to a level's transitions, made when they are stored or sampled."""

from collections.abc import Callable
from typing import ClassVar, NamedTuple, Protocol

import numpy as np
from pydantic import NonNegativeInt, PositiveInt

from rl_coach_lite.core.actions import ActionShape
from rl_coach_lite.core.config import Config, Share
from rl_coach_lite.core.protocols import Decision
from rl_coach_lite.core.transitions import End, Transitions
from rl_coach_lite.levels.directives import Rule
from rl_coach_lite.levels.goals import GoalRule

NEARBY = 3  # tolerances, in each dimension


class Lower(Protocol):
    """The level below, with the weights that it last published."""

    actions: ActionShape
    steps_limit: int | None
    state: int
    remembers: bool

    def decide(
        self, observation: np.ndarray, directive: np.ndarray, state: np.ndarray, rng: None
    ) -> Decision: ...


class Place(NamedTuple):
    """Where in the stack a transform works."""

    rule: Rule
    steps_limit: int | None
    below: Rule | None
    lower: Lower | None


class Transform(Config):
    reads_span: ClassVar[bool] = False
    """It uses `Place.lower`, and needs that level's transitions: see `unpack_spans`."""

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
    nearby: Share = 0
    """The share of sampled transitions that instead get a random goal near the agent."""
    anywhere: Share = 0
    """The share that get a goal that was reached in any episode."""

    def model_post_init(self, context: object) -> None:
        if self.nearby + self.anywhere > 1:
            raise ValueError("nearby and anywhere are shares of the same batch: at most 1 in all")

    @property
    def looks_ahead(self) -> bool:
        return bool(self.goals or self.nearby or self.anywhere)

    def misfit(self, place: Place) -> str | None:
        if self.looks_ahead and not isinstance(place.rule, GoalRule):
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
        if not (self.looks_ahead and isinstance(place.rule, GoalRule)):
            return batch
        choices = ahead + 1
        if window := self.within or place.steps_limit:
            choices = np.minimum(choices, window)
        which, when = rng.random((2, batch.size))
        goal = place.rule.achieved(later((when * choices).astype(int)))
        keep = (which * (self.goals + 1) < 1) | (batch.end & End.PENALTY != 0)
        if self.nearby or self.anywhere:
            draw, here = rng.random((batch.size, 1)), place.rule.achieved(batch.observation)
            near = here + rng.uniform(-NEARBY, NEARBY, here.shape) * place.rule.tolerance
            # The rows of a batch are drawn independently, so a neighbour is a random one.
            other = np.where(draw < self.nearby, near.astype(np.float32), np.roll(here, 1, 0))
            random = draw < self.nearby + self.anywhere
            goal, keep = np.where(random, other, goal), keep & ~random[:, 0]
        goal = np.where(keep[:, None], batch.directive, place.rule.nearest(goal))
        return batch._replace(directive=goal)


class SubgoalTest(Transform):
    """Penalises subgoals that the levels below cannot reach (Levy et al. 2019)."""

    rate: Share = 0.3
    """The share of subgoals that are tried without noise."""
    idle: bool = False
    """Also penalises a subgoal that is reached already. Otherwise standing still costs so little
    that a small error of the critic makes it look best."""

    @property
    def test_rate(self) -> float:
        return self.rate

    def misfit(self, place: Place) -> str | None:
        if isinstance(place.rule, GoalRule) and isinstance(place.below, GoalRule):
            return None
        return "goals as the directives of its level and of the level below"

    def extra(self, block: Transitions, place: Place) -> Transitions | None:
        bad, below = failed_tests(block), place.below
        if self.idle and isinstance(below, GoalRule):
            bad |= below.reached(block.observation, below.accept(block.observation, block.action))
        failed = block.take(np.flatnonzero(bad))
        return failed._replace(end=failed.end | End.PENALTY)


def failed_tests(block: Transitions) -> np.ndarray:
    """The level below, without noise, used all its decisions and nothing else ended its attempt."""
    return block.below & (End.ATTEMPT | End.TESTED) == End.LIMIT | End.TESTED
