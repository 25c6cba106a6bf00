"""The flat baseline of the point mazes: one agent, with hindsight replay."""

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
    Replay,
    Steps,
    TaskGoal,
)

agent = TD3(
    ddpg=True,
    hidden=(128, 128),
    batch_size=128,
    learning_rate=Linear(start=2e-3, end=2e-4, steps=240_000),
    discount=0.99,
    updates=48,
    update_every=Steps(256),
    target_rate=0.05,
    noise=0.2,
    noise_correlation=0.8,
    epsilon=0.1,
    saturation_penalty=0.001,
    imitation_weight=2,
    memory=Replay(n_step=5),
)

preset = Preset(
    env=Env(source="PointMaze_Medium-v3", count=8, reset_on_success=True),
    levels={
        "driver": Level(
            agent=agent,
            directive=TaskGoal(),
            observes=("observation",),
            transforms=(Hindsight(goals=3, anywhere=0.4),),
            filters=(NormalizeObservation(), FourierFeatures()),
        ),
    },
    steps=240_000,
    evaluate_every=Steps(40_000),
    mark=Mark(success_rate=0.9),
)
