"""SAC swings the pendulum up."""

from rl_coach_lite import SAC, Mark, Preset

preset = Preset(
    env="Pendulum-v1",
    agent=SAC(hidden=(64, 64), learning_rate=1e-3),
    steps=20_000,
    mark=Mark(mean_return=-170),
)
