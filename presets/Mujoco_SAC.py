"""SAC on HalfCheetah, with the settings of its paper. Choose another MuJoCo task with -lvl."""

from rl_coach_lite import SAC, Mark, Preset, Steps

preset = Preset(
    env="HalfCheetah-v5",
    agent=SAC(),
    heatup=Steps(10_000),
    steps=100_000,
    evaluate_every=Steps(25_000),
    periodic_episodes=5,
    mark=Mark(mean_return=2500),
)
