"""Discrete BCQ learns from logs with rewards (--data)."""

from rl_coach_lite import BCQ, NormalizeObservation, Preset, Replay

preset = Preset(
    agent=BCQ(
        hidden=(64, 64),
        batch_size=128,
        learning_rate=1e-3,
        target_every=128,
        discount=0.998,  # far enough ahead to see a slow drift into a crash
        memory=Replay(n_step=8),  # so that values travel that far in few updates
    ),
    filters=[NormalizeObservation()],
    steps=0,
    updates=10_000,
)
