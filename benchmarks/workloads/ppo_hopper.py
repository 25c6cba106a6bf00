"""Clipped PPO on Hopper, with Stable-Baselines3's default settings."""

from rl_coach_lite import ClippedPPO, Decisions, Preset

preset = Preset(
    env="Hopper-v5",
    agent=ClippedPPO(hidden=(64, 64), update_every=Decisions(2048), batch_size=64, epochs=10),
    steps=100_000,
)
