"""A planner routes the ball through the large maze; the driver only makes short hops."""

from rl_coach_lite import (
    TD3,
    AbsoluteGoal,
    Env,
    Hindsight,
    Level,
    Linear,
    Mark,
    Planner,
    Preset,
    Steps,
    TaskGoal,
)

driver = TD3(
    ddpg=True,
    hidden=(64, 64),
    learning_rate=Linear(start=2e-3, end=2e-4, steps=60_000),
    discount=0.97,
    updates=16,
    update_every=Steps(128),
    target_rate=0.05,
    noise=0.2,
    epsilon=0.1,
    saturation_penalty=0.001,
)

preset = Preset(
    env=Env(source="PointMaze_Large-v3", count=4, reset_on_success=True),
    levels={
        "planner": Level(agent=Planner(graph="undirected"), directive=TaskGoal()),
        "driver": Level(
            agent=driver,
            directive=AbsoluteGoal(shown_as="offset", offset_limit=3),
            observes=("observation[2:]",),  # its velocity, never its position
            steps_limit=40,
            transforms=(Hindsight(goals=2),),
        ),
    },
    steps=60_000,
    evaluate_every=Steps(20_000),
    periodic_episodes=5,
    mark=Mark(success_rate=0.98),
)
