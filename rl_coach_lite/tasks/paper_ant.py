"""Gymnasium-Robotics' ant mazes with the ant of the papers on hierarchies (HIRO, HIGL, DHRL)."""

from typing import Any

import gymnasium

from rl_coach_lite.environments.making import build

# Gymnasium's own ant has 150 and 0.01, and tends to land on its back.
TORQUE = 30
PHYSICS_STEP = 0.02  # seconds


def make(maze: str, **args: Any) -> gymnasium.Env[Any, Any]:
    """Builds the ant maze of the id `maze`, and gives its ant the papers' motors and time step."""
    env: Any = build(maze, {"include_cfrc_ext_in_observation": False, **args}).unwrapped
    env.model.actuator_gear[:, 0] = TORQUE
    env.model.opt.timestep = PHYSICS_STEP
    return env
