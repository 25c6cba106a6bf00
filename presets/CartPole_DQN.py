"""Dueling double DQN with ten-step returns balances the pole."""

from rl_coach_lite import DQN, Linear, Mark, Preset, Replay, Steps

preset = Preset(
    env="CartPole-v1",
    agent=DQN(
        hidden=(64, 64),
        batch_size=128,
        memory=Replay(n_step=10),
        dueling=True,
        learning_rate=Linear(start=2.3e-3, end=0, steps=50_000),
        updates=128,
        update_every=Steps(256),
        target_every=128,
        epsilon=Linear(start=1, end=0.1, steps=8_000),
    ),
    steps=50_000,
    mark=Mark(mean_return=475),
)
