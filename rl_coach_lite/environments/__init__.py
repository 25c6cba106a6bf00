"""Adapters, snapshots, batches and the built-in tasks."""

import gymnasium

gymnasium.register(
    "FourRooms-v0", "rl_coach_lite.environments.four_rooms:FourRooms", max_episode_steps=200
)
