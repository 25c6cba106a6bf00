"""DDPG: TD3 with one critic, no delay and no target noise."""

from rl_coach_lite.presets.Mujoco_TD3 import preset as td3

from rl_coach_lite import TD3

preset = td3.replace(agent=TD3(ddpg=True))
