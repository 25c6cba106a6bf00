"""TD3: twin critics, a delayed policy, and noise on the targets."""

from rl_coach_lite import TD3, Mark, Preset, Steps

preset = Preset(
    env="InvertedPendulum-v5",
    agent=TD3(),
    heatup=Steps(10_000),
    steps=1_000_000,
    evaluate_every=Steps(5000),
    periodic_episodes=3,
    mark=Mark(mean_return=950, episodes=20),
)
