"""Hindsight experience replay: learning from the goals that were reached."""

from collections.abc import Callable

import numpy as np
from pydantic import NonNegativeInt, PositiveInt

from rl_coach_lite.core.config import Share
from rl_coach_lite.core.transitions import End, Transitions
from rl_coach_lite.directives.goal_rule import GoalRule, penalised
from rl_coach_lite.relabeling.base import LevelContext, Transform

NEARBY = 3  # how far a nearby goal can be in each dimension, in tolerances


class Hindsight(Transform):
    """Relabels transitions as if what was reached had been the goal.

    For goals, that is hindsight experience replay (Andrychowicz et al. 2017). For the subgoals that
    a level hands down, it is the hindsight action of HAC (Levy et al. 2019).
    """

    goals: NonNegativeInt = 3
    """For each sampled transition that keeps its goal, this many get one that was reached later."""
    within: PositiveInt | None = None
    """How many decisions later, at most. By default `steps_limit`, or the rest of the episode."""
    actions: bool = False
    """Whether to store what the level below reached as the action, if it missed its subgoal."""
    nearby: Share = 0
    """The share of sampled transitions that instead get a random goal near the agent."""
    anywhere: Share = 0
    """The share of sampled transitions that instead get a goal that was reached in any episode."""

    def model_post_init(self, context: object) -> None:
        """Refuses shares that add up to more than the batch."""
        if self.nearby + self.anywhere > 1:
            raise ValueError("nearby and anywhere are shares of the same batch: at most 1 in all")

    @property
    def looks_ahead(self) -> bool:
        """Whether any goals are relabelled."""
        return bool(self.goals or self.nearby or self.anywhere)

    def misfit(self, context: LevelContext) -> str | None:
        """See `Transform.misfit`."""
        if self.looks_ahead and not isinstance(context.rule, GoalRule):
            return "a goal as the level's directive (or goals=0)"
        if self.actions and not isinstance(context.below, GoalRule):
            return "a level below that obeys a goal (or actions=False)"
        return None

    def stored(self, block: Transitions, context: LevelContext) -> Transitions:
        """Replaces each missed subgoal by the one that was reached, if `actions` is on."""
        below = context.below
        if not (self.actions and isinstance(below, GoalRule)):
            return block
        hindsight_action = below.propose(block.observation, below.achieved(block.next_observation))
        reached = block.below[:, None] & End.REACHED
        return block._replace(action=np.where(reached, block.action, hindsight_action))

    def sampled(
        self,
        batch: Transitions,
        ahead: np.ndarray,
        later: Callable[[np.ndarray], np.ndarray],
        context: LevelContext,
        rng: np.random.Generator,
    ) -> Transitions:
        """Gives most transitions another goal."""
        rule = context.rule
        if not (self.looks_ahead and isinstance(rule, GoalRule)):
            return batch
        choices = ahead + 1
        window = self.within or context.steps_limit
        if window:
            choices = np.minimum(choices, window)
        keep_draw, time_draw = rng.random((2, batch.size))
        goal = rule.achieved(later((time_draw * choices).astype(int)))
        keep = (keep_draw * (self.goals + 1) < 1) | penalised(batch)

        if self.nearby or self.anywhere:
            draw = rng.random((batch.size, 1))
            here = rule.achieved(batch.observation)
            nearby = here + rng.uniform(-NEARBY, NEARBY, here.shape) * rule.tolerance
            # The rows of a batch are drawn independently, so a row's neighbour is a random one.
            anywhere = np.roll(here, 1, 0)
            random_goal = np.where(draw < self.nearby, nearby.astype(np.float32), anywhere)
            is_random = draw < self.nearby + self.anywhere
            goal = np.where(is_random, random_goal, goal)
            keep &= ~is_random[:, 0]

        directive = np.where(keep[:, None], batch.directive, rule.nearest(goal))
        return batch._replace(directive=directive)
