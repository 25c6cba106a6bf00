"""A planner and its driver learn from logs alone, with no map, positions or rewards."""

from rl_coach_lite import (
    Env,
    Level,
    LogsDriver,
    LogsPlanner,
    ObservationGoal,
    Preset,
    StepGoal,
    Steps,
)

preset = Preset(
    env=Env(goal_entries="all"),
    levels={
        "planner": Level(agent=LogsPlanner(), directive=ObservationGoal()),
        "driver": Level(agent=LogsDriver(), directive=StepGoal(), steps_limit=10),
    },
    steps=0,
    updates=20_000,
    evaluate_every=Steps(20_000),
)
