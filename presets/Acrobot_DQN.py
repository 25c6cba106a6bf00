"""Dueling double DQN with three-step returns swings the acrobot up."""

from rl_coach_lite import DQN, Linear, Mark, NormalizeObservation, Preset, Replay, Steps

preset = Preset(
    env="Acrobot-v1",
    agent=DQN(
        hidden=(128, 128),
        batch_size=128,
        memory=Replay(n_step=3),
        dueling=True,
        learning_rate=Linear(start=1.5e-3, end=0, steps=100_000),
        updates=64,
        update_every=Steps(64),
        target_every=128,
        epsilon=Linear(start=1, end=0.05, steps=12_000),
    ),
    filters=(NormalizeObservation(),),
    steps=100_000,
    evaluate_every=Steps(25_000),
    mark=Mark(mean_return=-77),
)
