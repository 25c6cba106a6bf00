"""HAC in a maze: the navigator picks a spot, the driver rolls the ball there."""

from rl_coach_lite import (
    TD3,
    AbsoluteGoal,
    Env,
    Hindsight,
    Level,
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
    learning_rate=1e-3,
    discount=0.95,
    updates=8,
    update_every=Steps(64),
    target_rate=0.05,
    epsilon=0.2,
    saturation_penalty=0.01,
)

preset = Preset(
    env=Env(source="PointMaze_Medium-v3", reset_on_success=True),
    levels={
        "navigator": Level(
            agent=agent,
            directive=TaskGoal(),
            transforms=(Hindsight(goals=3, actions=True), SubgoalTest(rate=0.3)),
            filters=(NormalizeObservation(),),
        ),
        "driver": Level(
            agent=agent,
            directive=AbsoluteGoal(shown_as="offset"),
            steps_limit=25,
            transforms=(Hindsight(goals=3),),
            filters=(NormalizeObservation(),),
        ),
    },
    steps=240_000,
    mark=Mark(success_rate=0.85),
)
