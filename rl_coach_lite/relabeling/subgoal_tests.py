"""HAC's subgoal testing: a penalty for subgoals that cannot be reached."""

import numpy as np

from rl_coach_lite.core.config import Share
from rl_coach_lite.core.transitions import End, Transitions
from rl_coach_lite.directives.goals import GoalRule
from rl_coach_lite.relabeling.base import LevelContext, Transform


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

    def misfit(self, place: LevelContext) -> str | None:
        if isinstance(place.rule, GoalRule) and isinstance(place.below, GoalRule):
            return None
        return "goals as the directives of its level and of the level below"

    def extra(self, block: Transitions, place: LevelContext) -> Transitions | None:
        bad, below = failed_tests(block), place.below
        if self.idle and isinstance(below, GoalRule):
            bad |= below.reached(block.observation, below.accept(block.observation, block.action))
        failed = block.take(np.flatnonzero(bad))
        return failed._replace(end=failed.end | End.PENALTY)


def failed_tests(block: Transitions) -> np.ndarray:
    """The level below, without noise, used all its decisions and nothing else ended its attempt."""
    return block.below & (End.ATTEMPT | End.TESTED) == End.LIMIT | End.TESTED
