"""HAC in a maze: the navigator picks a spot, the driver rolls the ball there."""

from rl_coach_lite import (
    TD3,
    AbsoluteGoal,
    Env,
    Hindsight,
    Level,
    Linear,
    Mark,
    NormalizeObservation,
    Preset,
    Steps,
    SubgoalTest,
    TaskGoal,
)

agent = TD3(
    ddpg=True,
    hidden=(64, 64, 64),
    learning_rate=Linear(start=2e-3, end=1e-4, steps=240_000),
    discount=0.9,
    updates=12,
    update_every=Steps(64),
    target_rate=0.05,
    epsilon=0.2,
    saturation_penalty=0.001,
)

preset = Preset(
    env=Env(source="PointMaze_Medium-v3", reset_on_success=True),
    levels={
        "navigator": Level(
            agent=agent,
            directive=TaskGoal(shown_as="both"),
            transforms=(Hindsight(goals=3, actions=True), SubgoalTest(rate=0.3)),
            filters=(NormalizeObservation(),),
        ),
        "driver": Level(
            agent=agent.replace(discount=0.97),
            directive=AbsoluteGoal(tolerance=0.35, shown_as="both"),
            steps_limit=30,
            transforms=(Hindsight(goals=3, within=100),),
            filters=(NormalizeObservation(),),
        ),
    },
    steps=240_000,
    mark=Mark(success_rate=0.85),
)
