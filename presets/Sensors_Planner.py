"""A planner finds its way by raw sensors alone, in a goal space that it learns as it explores."""

from rl_coach_lite import (
    Env,
    Level,
    LogsDriver,
    LogsPlanner,
    Mark,
    ObservationGoal,
    Preset,
    StepGoal,
    Steps,
    StepSpace,
)

space = StepSpace(online=True, forgives_jumps=False)
driver = LogsDriver(noise=0.3, beta=4, subgoal_range=(0.2, 1.4), progress_span=0.3, coasting=0.5)

preset = Preset(
    env=Env(source="SensorMaze-v0", count=8, goal_entries="all"),
    levels={
        "planner": Level(agent=LogsPlanner(spacing=0.5), directive=ObservationGoal()),
        "driver": Level(agent=driver, directive=StepGoal(space=space), steps_limit=10),
    },
    steps=150_000,
    round_steps=1000,
    evaluate_every=Steps(50_000),
    periodic_episodes=5,
    mark=Mark(success_rate=0.95),
)
