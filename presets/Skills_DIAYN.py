"""DIAYN finds four skills on MountainCar without its reward, and DQN learns to pick among them."""

from rl_coach_lite import (
    DIAYN,
    DQN,
    ClippedPPO,
    Decisions,
    Env,
    Level,
    Linear,
    Mark,
    NormalizeObservation,
    Preset,
    Replay,
    ScaleReward,
    Skill,
    Steps,
)

chooser = DQN(
    hidden=(64, 64),
    activation="tanh",
    learning_rate=2e-3,
    discount_per="step",
    updates=32,
    update_every=Steps(256),
    target_every=32,
    epsilon=Linear(start=1, end=0.1, steps=5000),
    memory=Replay(n_step=2),
)

body = ClippedPPO(
    hidden=(32, 32),
    learning_rate=3e-3,
    discount=0.9,
    gae_lambda=0.9,
    epochs=4,
    update_every=Decisions(256),
    entropy_weight=0.02,
)

diayn = DIAYN(
    observes=(1,),  # the car's velocity
    hidden=(),  # a linear discriminator tells directions apart, so the skills go different ways
    filters=(NormalizeObservation(),),
    learning_rate=3e-2,
    batch_size=128,
    update_every=Steps(256),
    capacity=4000,
)

preset = Preset(
    env=Env(source="MountainCar-v0", count=8, success_on_termination=True),
    levels={
        "chooser": Level(agent=chooser, filters=(NormalizeObservation(), ScaleReward(factor=0.02))),
        "body": Level(
            agent=body,
            directive=Skill(names=("a", "b", "c", "d")),
            steps_limit=25,
            filters=(NormalizeObservation(),),
            helpers=(diayn,),
        ),
    },
    steps=12_000,
    evaluate_every=Steps(4000),
    mark=Mark(success_rate=0.9),
)
