"""A planner and its driver learn from the logs of a body that is hard to move, as on legs."""

from rl_coach_lite import (
    Env,
    Level,
    LogsDriver,
    LogsPlanner,
    ObservationGoal,
    Preset,
    StepGoal,
    Steps,
    StepSpace,
)

# A subgoal that is nearer than half a horizon shows the body's momentum, and not its intent.
driver = LogsDriver(hidden=(256, 256, 256), beta=1.5, subgoal_range=(0.5, 1.4))
space = StepSpace(gait=True, share=0.25)

preset = Preset(
    env=Env(goal_entries="all"),
    levels={
        "planner": Level(agent=LogsPlanner(), directive=ObservationGoal()),
        "driver": Level(agent=driver, directive=StepGoal(space=space), steps_limit=10),
    },
    steps=0,
    updates=40_000,
    evaluate_every=Steps(20_000),
)
