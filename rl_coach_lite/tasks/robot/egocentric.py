"""What the robot sees from where it stands."""

import cmath
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.utils import RecordConstructorArgs

from rl_coach_lite.core.errors import InputError
from rl_coach_lite.environments.adapter import ActionAdapter
from rl_coach_lite.tasks.robot.costmap import Costmap
from rl_coach_lite.tasks.robot.task import MOTION_BOUNDS, PlanningRobot
from rl_coach_lite.tasks.robot.tricycle import Action

SIDE, AHEAD, FULL_RESOLUTION = 4.0, 3.5, 133  # metres, metres and pixels


class EgocentricCostmap(gymnasium.ObservationWrapper[Any, Any, Any], RecordConstructorArgs):
    """`environment` is the costmap with the robot facing up. `goal` is the unit vector towards the
    goal (ahead, left), then the speed, the turn rate and the wheel's angle."""

    def __init__(
        self, env: gymnasium.Env[Any, Any], pixels: int = FULL_RESOLUTION, pose: bool = False
    ) -> None:
        RecordConstructorArgs.__init__(self, pixels=pixels, pose=pose)
        super().__init__(env)
        if not (isinstance(pixels, int) and 2 <= pixels <= 1024):
            raise InputError(f"pixels must be a whole number from 2 to 1024, not {pixels!r}.")
        self._pixels, self._kept = pixels, ("pose", "goal_pose") if pose else ()
        self._blurred: tuple[Costmap, Costmap] | None = None
        bounds, inner = np.append(np.ones(2, np.float32), MOTION_BOUNDS), env.observation_space
        self.observation_space = spaces.Dict(
            environment=spaces.Box(0, 255, (pixels, pixels, 1), np.uint8),
            goal=spaces.Box(-bounds, bounds),
            **{key: inner[key] for key in self._kept},  # type: ignore[index]
        )

    def observation(self, observation: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        world, size = self.unwrapped.world, SIDE / self._pixels  # type: ignore[attr-defined]
        if self._blurred is None or self._blurred[0] is not world.costmap:
            self._blurred = world.costmap, world.costmap.blurred(size)
        x, y, heading = observation["pose"].tolist()
        point, facing = complex(x, y), cmath.rect(1, heading)
        first = point + facing * complex(AHEAD - size / 2, (SIDE - size) / 2)
        way = cmath.rect(1, cmath.phase(world.goal - point) - heading)
        return {
            "environment": self._blurred[1].view(first, -1j * facing * size, self._pixels)[
                ..., None
            ],
            "goal": np.array([way.real, way.imag, *observation["motion"].tolist()], np.float32),
            **{key: observation[key] for key in self._kept},
        }

    def get_state(self) -> None:
        """The blurred map is only a cache."""

    def set_state(self, state: None) -> None:
        pass


def make(
    pixels: int = FULL_RESOLUTION, pose: bool = False, arrays: bool = True, **settings: Any
) -> gymnasium.Env[Any, Any]:
    for name, value in {"pose": pose, "arrays": arrays}.items():
        if value not in (True, False):
            raise InputError(f"{name} must be true or false, not {value!r}.")
    env = EgocentricCostmap(PlanningRobot(**settings), pixels, pose)
    return ActionAdapter(env, Action) if arrays else env
