"""Discrete BCQ learns from logs with rewards (--data)."""

from rl_coach_lite import BCQ, NormalizeObservation, Preset

preset = Preset(
    agent=BCQ(hidden=(64, 64), batch_size=128, learning_rate=1e-3, target_every=128),
    filters=[NormalizeObservation()],
    steps=0,
    updates=10_000,
)
