"""IQL learns from logs with rewards (--data), for continuous or discrete actions."""

from rl_coach_lite import IQL, NormalizeObservation, Preset, Replay, ScaleReward

preset = Preset(
    agent=IQL(hidden=(128, 128), learning_rate=1e-3, target_rate=0.02, memory=Replay(n_step=1)),
    filters=[NormalizeObservation(), ScaleReward(factor=0.3)],
    steps=0,
    updates=20_000,
)
