"""SAC on Pendulum, with an update for every step."""

from rl_coach_lite import SAC, Preset, Steps

preset = Preset(
    env="Pendulum-v1",
    agent=SAC(
        hidden=(256, 256), batch_size=256, learning_rate=1e-3, updates=32, update_every=Steps(32)
    ),
    heatup=Steps(256),
    steps=20_000,
)
