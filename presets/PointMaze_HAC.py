"""HAC in a maze: the navigator picks a spot, the driver rolls the ball there."""

from rl_coach_lite import (
    TD3,
    Env,
    FourierFeatures,
    Hindsight,
    Level,
    Linear,
    Mark,
    NormalizeObservation,
    Preset,
    RelativeGoal,
    Steps,
    SubgoalTest,
    TaskGoal,
)

agent = TD3(
    ddpg=True,
    hidden=(64, 64, 64),
    batch_size=128,
    learning_rate=Linear(start=2e-3, end=2e-4, steps=240_000),
    discount=0.93,
    updates=32,
    update_every=Steps(256),
    target_rate=0.05,
    epsilon=0.1,
    saturation_penalty=0.001,
)

preset = Preset(
    env=Env(source="PointMaze_Medium-v3", count=8, reset_on_success=True),
    levels={
        "navigator": Level(
            agent=agent.replace(imitation_weight=2),
            directive=TaskGoal(shown_as="both"),
            observes=("observation",),
            transforms=(
                Hindsight(goals=3, anywhere=0.4, actions=True),
                SubgoalTest(rate=0.3, idle=True),
            ),
            filters=(NormalizeObservation(), FourierFeatures()),
        ),
        "driver": Level(
            agent=agent.replace(discount=0.97),
            directive=RelativeGoal(reach=3),
            observes=("observation",),
            steps_limit=50,
            transforms=(Hindsight(goals=3, within=80),),
            filters=(NormalizeObservation(), FourierFeatures()),
        ),
    },
    steps=240_000,
    evaluate_every=Steps(40_000),
    mark=Mark(success_rate=0.95),
)
