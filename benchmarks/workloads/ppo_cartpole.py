"""Clipped PPO, with the RL Baselines3 Zoo's settings for CartPole, held constant."""

from rl_coach_lite import ClippedPPO, Decisions, Env, Preset

preset = Preset(
    env=Env(source="CartPole-v1", count=8),
    agent=ClippedPPO(
        hidden=(64, 64),
        update_every=Decisions(256),
        batch_size=256,
        epochs=20,
        discount=0.98,
        gae_lambda=0.8,
        learning_rate=1e-3,
    ),
    steps=100_000,
)
