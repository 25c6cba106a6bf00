"""The subgoal testing of HAC (Levy et al. 2019)."""

import numpy as np

from rl_coach_lite.core.config import Share
from rl_coach_lite.core.transitions import End, Transitions
from rl_coach_lite.directives.goal_rule import GoalRule
from rl_coach_lite.relabeling.base import LevelContext, Transform


class SubgoalTest(Transform):
    """Penalises subgoals that the levels below cannot reach (Levy et al. 2019)."""

    rate: Share = 0.3
    """The share of subgoals that are tried without noise."""
    idle: bool = False
    """Whether to also penalise a subgoal that is reached already. Otherwise standing still costs
    so little that a small error of the critic makes it look best."""

    @property
    def test_rate(self) -> float:
        """See `Transform.test_rate`."""
        return self.rate

    def misfit(self, context: LevelContext) -> str | None:
        """See `Transform.misfit`."""
        if isinstance(context.rule, GoalRule) and isinstance(context.below, GoalRule):
            return None
        return "goals as the directives of its level and of the level below"

    def extra(self, block: Transitions, context: LevelContext) -> Transitions | None:
        """A penalised copy of each transition with a bad subgoal."""
        is_bad = failed_tests(block)
        if self.idle and isinstance(context.below, GoalRule):
            subgoal = context.below.accept(block.observation, block.action)
            is_bad |= context.below.reached(block.observation, subgoal)
        bad = block.take(np.flatnonzero(is_bad))
        return bad._replace(end=bad.end | End.PENALTY)


def failed_tests(block: Transitions) -> np.ndarray:
    """Where the level below acted without noise, and handed back only because time was up."""
    return block.below & (End.ATTEMPT | End.TESTED) == End.LIMIT | End.TESTED
