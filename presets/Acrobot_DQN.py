"""Dueling double DQN with prioritised replay swings the acrobot up."""

from rl_coach_lite import (
    DQN,
    Linear,
    Mark,
    NormalizeObservation,
    Preset,
    Prioritized,
    Replay,
    Steps,
)

preset = Preset(
    env="Acrobot-v1",
    agent=DQN(
        batch_size=128,
        memory=Replay(n_step=2, prioritized=Prioritized()),
        dueling=True,
        discount=0.995,
        learning_rate=Linear(start=1e-3, end=0, steps=100_000),
        updates=64,
        update_every=Steps(64),
        epsilon=Linear(start=1, end=0.05, steps=12_000),
    ),
    filters=(NormalizeObservation(),),
    steps=100_000,
    evaluate_every=Steps(25_000),
    mark=Mark(mean_return=-77),
)
