"""Gymnasium-Robotics' ant mazes with the ant of the papers on hierarchies (HIRO, HIGL, DHRL)."""

from typing import Any

import gymnasium

from rl_coach_lite.environments.making import build

TORQUE, PHYSICS_STEP = 30, 0.02  # Gymnasium's own ant has 150 and 0.01, and lands on its back


def make(maze: str, **args: Any) -> gymnasium.Env[Any, Any]:
    env: Any = build(maze, {"include_cfrc_ext_in_observation": False, **args}).unwrapped
    env.model.actuator_gear[:, 0] = TORQUE
    env.model.opt.timestep = PHYSICS_STEP
    return env
