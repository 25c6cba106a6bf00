"""What a preset's levels need of the environment's `compute_reward`."""

from collections.abc import Iterator, Mapping

from rl_coach_lite.directives.goals import Goal
from rl_coach_lite.directives.observation_goal import ObservationGoal
from rl_coach_lite.directives.task_goal import TaskGoal
from rl_coach_lite.environments.goal_contract import GoalNeeds
from rl_coach_lite.levels.config import Level


def goal_needs(levels: Mapping[str, Level]) -> GoalNeeds:
    """The needs of all levels together."""
    goals = [goal for level in levels.values() for goal in _goals_of(level)]
    task_goals = [goal for goal in goals if isinstance(goal, TaskGoal)]
    directives = [level.settled().directive for level in levels.values()]
    return GoalNeeds(
        success=bool(task_goals) or any(isinstance(each, ObservationGoal) for each in directives),
        tolerance=any(goal.tolerance is None for goal in goals),
        rewards=any(goal.defers_to_environment for goal in task_goals),
    )


def _goals_of(level: Level) -> Iterator[Goal]:
    """The goals that a level or its members seek."""
    level = level.settled()
    if isinstance(level.directive, Goal):
        yield level.directive
    for _, member in level.members():
        yield from _goals_of(member)
