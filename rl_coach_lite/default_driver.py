"""A ready level to put under a `Planner`."""

from collections.abc import Sequence

from rl_coach_lite.agents.td3.agent import TD3
from rl_coach_lite.core.schedules import Linear, Steps
from rl_coach_lite.directives.subgoals import AbsoluteGoal
from rl_coach_lite.filters.filters import NormalizeObservation
from rl_coach_lite.levels.config import Level
from rl_coach_lite.relabeling.hindsight import Hindsight


def default_driver(
    observes: Sequence[str | int] = ("observation",), tolerance: float | None = None
) -> Level:
    """Returns a level that learns to drive a simple body, such as a ball, to nearby subgoals.

    It has no setting in the environment's units. It sees the way to its subgoal in tolerances, and
    all its inputs are standardised.

    Args:
        observes: What describes the body, such as its velocity. Leave out its position if you can,
            so that what it learns in one place serves in all.
        tolerance: How near to a subgoal counts as reached. By default it is the radius of the
            environment's goal, which `compute_reward` gives.

    Example:
        ```python
        planner = Level(agent=Planner(), directive=TaskGoal())
        levels = {"planner": planner, "driver": default_driver()}
        ```
    """
    agent = TD3(
        ddpg=True,
        hidden=(64, 64),
        learning_rate=Linear(start=2e-3, end=2e-4, steps=60_000),
        discount=0.95,
        updates=16,
        update_every=Steps(128),
        target_rate=0.05,
        noise=0.2,
        epsilon=0.1,
        saturation_penalty=0.001,
    )
    return Level(
        agent=agent,
        directive=AbsoluteGoal(tolerance=tolerance, shown_as="offset", offset_limit=3),
        observes=tuple(observes),
        steps_limit=20,
        transforms=(Hindsight(goals=2),),
        filters=(NormalizeObservation(),),
    )
