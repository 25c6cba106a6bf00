"""Dueling double DQN with five-step returns lands the craft."""

from rl_coach_lite import DQN, Linear, Mark, Preset, Replay, Steps

preset = Preset(
    env="LunarLander-v3",
    agent=DQN(
        batch_size=128,
        memory=Replay(n_step=5),
        discount=0.995,
        dueling=True,
        learning_rate=Linear(start=1e-3, end=2e-5, steps=100_000),
        updates=32,
        update_every=Steps(64),
        target_every=128,
        epsilon=Linear(start=1, end=0.05, steps=12_000),
    ),
    steps=100_000,
    evaluate_every=Steps(25_000),
    mark=Mark(mean_return=154),
)
