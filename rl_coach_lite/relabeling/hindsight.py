"""Hindsight experience replay: learning from the goals that were reached."""

from collections.abc import Callable

import numpy as np
from pydantic import NonNegativeInt, PositiveInt

from rl_coach_lite.core.config import Share
from rl_coach_lite.core.transitions import End, Transitions
from rl_coach_lite.directives.goals import GoalRule
from rl_coach_lite.relabeling.base import LevelContext, Transform

NEARBY = 3  # tolerances, in each dimension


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

    def misfit(self, place: LevelContext) -> str | None:
        if self.looks_ahead and not isinstance(place.rule, GoalRule):
            return "a goal as the level's directive (or goals=0)"
        if self.actions and not isinstance(place.below, GoalRule):
            return "a level below that obeys a goal (or actions=False)"
        return None

    def stored(self, block: Transitions, place: LevelContext) -> Transitions:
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
        place: LevelContext,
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
