"""Plain DQN, with the RL Baselines3 Zoo's settings for CartPole."""

from rl_coach_lite import DQN, Linear, Preset, Replay, Steps

preset = Preset(
    env="CartPole-v1",
    agent=DQN(
        hidden=(256, 256),
        batch_size=64,
        learning_rate=2.3e-3,
        updates=128,
        update_every=Steps(256),
        target_every=128,
        double=False,
        epsilon=Linear(start=1, end=0.04, steps=8_000),
        memory=Replay(capacity=100_000),
    ),
    heatup=Steps(1000),
    steps=50_000,
)
