"""What the robot sees from where it stands, and the factory of `PlanningRobot-v0`."""

import cmath
from operator import attrgetter
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.utils import RecordConstructorArgs

from rl_coach_lite.core.errors import InputError
from rl_coach_lite.environments.adapter import ActionAdapter
from rl_coach_lite.environments.costmap_crop import CostmapCrop
from rl_coach_lite.tasks.robot.task import MOTION_BOUNDS, PlanningRobot
from rl_coach_lite.tasks.robot.tricycle import Action

SIDE = 4.0  # metres
AHEAD = 3.5  # metres
FULL_RESOLUTION = 133  # pixels, at which one is a cell of the world


class EgocentricCostmap(CostmapCrop):
    """Gives the planning robot its observation, in its own frame.

    `environment` is the costmap with the robot facing up. `goal` is the unit vector towards the
    goal (ahead, left), then the speed, the turn rate and the wheel's angle. With `pose`, the
    entries `pose` and `goal_pose` are kept too.
    """

    def __init__(
        self, env: gymnasium.Env[Any, Any], pixels: int = FULL_RESOLUTION, pose: bool = False
    ) -> None:
        RecordConstructorArgs.__init__(self, pixels=pixels, pose=pose)
        current_map = attrgetter("world.costmap")
        super().__init__(env, current_map, pixels=pixels, side=SIDE, ahead=AHEAD, key="environment")
        self._kept_keys = ("pose", "goal_pose") if pose else ()
        available: Any = self.observation_space
        goal_bounds = np.append(np.ones(2, np.float32), MOTION_BOUNDS)
        self.observation_space = spaces.Dict(
            environment=available["environment"],
            goal=spaces.Box(-goal_bounds, goal_bounds),
            **{key: available[key] for key in self._kept_keys},
        )

    def observation(self, observation: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        """The robot's view of the task's observation."""
        robot: Any = self.unwrapped
        x, y, heading = observation["pose"].tolist()
        bearing = cmath.phase(robot.world.goal - complex(x, y)) - heading
        direction = cmath.rect(1, bearing)
        goal = [direction.real, direction.imag, *observation["motion"].tolist()]
        return {
            "environment": self.crop(x, y, heading),
            "goal": np.array(goal, np.float32),
            **{key: observation[key] for key in self._kept_keys},
        }


def make(
    pixels: int = FULL_RESOLUTION, pose: bool = False, arrays: bool = True, **settings: Any
) -> gymnasium.Env[Any, Any]:
    """Builds `PlanningRobot-v0`. Without `arrays`, it takes `Action` objects."""
    for name, value in {"pose": pose, "arrays": arrays}.items():
        if value not in (True, False):
            raise InputError(f"{name} must be true or false, not {value!r}.")
    env = EgocentricCostmap(PlanningRobot(**settings), pixels, pose)
    return ActionAdapter(env, Action) if arrays else env
