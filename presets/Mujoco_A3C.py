"""Advantage actor-critic. It is synchronous, so a run repeats."""

from rl_coach_lite import (
    A2C,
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
    env=Env(source="InvertedPendulum-v5", count=4),
    agent=A2C(
        update_every=Decisions(128),
        gae_lambda=0.95,
        log_std=-0.7,
        learning_rate=Linear(start=1e-3, end=0, steps=1_000_000),
    ),
    filters=(NormalizeObservation(), ScaleReward(factor=0.05)),
    steps=1_000_000,
    evaluate_every=Steps(20_000),
    periodic_episodes=3,
    mark=Mark(mean_return=950, episodes=20),
)
