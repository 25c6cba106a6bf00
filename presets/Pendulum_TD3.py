"""TD3 swings the pendulum up."""

from rl_coach_lite import TD3, Mark, Preset

preset = Preset(
    env="Pendulum-v1",
    agent=TD3(hidden=(64, 64), learning_rate=1e-3, discount=0.98, target_rate=0.02),
    steps=20_000,
    mark=Mark(mean_return=-170),
)
