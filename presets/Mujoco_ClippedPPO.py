"""Clipped PPO on Hopper. Choose another MuJoCo task with -lvl."""

from rl_coach_lite import (
    ClippedPPO,
    Decisions,
    Env,
    Linear,
    Mark,
    NormalizeObservation,
    Preset,
    ScaleReward,
    Steps,
)

preset = Preset(
    env=Env(source="Hopper-v5", count=8),
    agent=ClippedPPO(
        update_every=Decisions(4096),
        batch_size=128,
        discount=0.995,
        gae_lambda=0.97,
        log_std=-0.7,
        learning_rate=Linear(start=5e-4, end=0, steps=1_000_000),
    ),
    filters=(NormalizeObservation(), ScaleReward(factor=0.01)),
    steps=1_000_000,
    split_round=True,
    evaluate_every=Steps(200_000),
    periodic_episodes=5,
    mark=Mark(mean_return=2410),
)
