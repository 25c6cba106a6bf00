"""A planner finds its way by raw sensors alone, in a goal space that it learns as it explores."""

from rl_coach_lite import (
    Env,
    Level,
    LogsPlanner,
    Mark,
    ObservationGoal,
    Preset,
    SteeringDriver,
    StepGoal,
    Steps,
    StepSpace,
)

space = StepSpace(online=True, forgives_jumps=False, shortest_stretch=0.3, repulsion=1)

preset = Preset(
    env=Env(source="SensorMaze-v0", count=8, goal_entries="all"),
    levels={
        "planner": Level(agent=LogsPlanner(spacing=0.5), directive=ObservationGoal()),
        "driver": Level(agent=SteeringDriver(), directive=StepGoal(space=space), steps_limit=10),
    },
    steps=150_000,
    round_steps=1000,
    evaluate_every=Steps(50_000),
    periodic_episodes=5,
    mark=Mark(success_rate=0.95),
)
