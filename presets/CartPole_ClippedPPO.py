"""Clipped PPO balances the pole, in eight environments at once."""

from rl_coach_lite import ClippedPPO, Decisions, Env, Linear, Mark, Preset

preset = Preset(
    env=Env(source="CartPole-v1", count=8),
    agent=ClippedPPO(
        update_every=Decisions(256),
        batch_size=256,
        epochs=20,
        discount=0.98,
        gae_lambda=0.8,
        learning_rate=Linear(start=1e-3, end=1e-5, steps=100_000),
        clip=Linear(start=0.2, end=0.02, steps=100_000),
    ),
    steps=100_000,
    mark=Mark(mean_return=475),
)
