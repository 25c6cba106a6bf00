"""Clipped PPO on CartPole's vector entry point, which steps 128 poles in one call."""

from rl_coach_lite import ClippedPPO, Decisions, Env, Linear, Mark, Preset, Steps

preset = Preset(
    env=Env(source="CartPole-v1", count=128, vector=True),
    agent=ClippedPPO(
        update_every=Decisions(4096),
        batch_size=512,
        epochs=2,
        discount=0.98,
        gae_lambda=0.8,
        learning_rate=Linear(start=3e-3, end=0, steps=500_000),
    ),
    steps=500_000,
    evaluate_every=Steps(1_000_000),
    mark=Mark(mean_return=475),
)
