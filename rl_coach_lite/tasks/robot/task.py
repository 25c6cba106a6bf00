"""The robot in its world, as an environment that takes `Action` objects."""

import cmath
import math
from pathlib import Path
from typing import Any, Literal

import gymnasium
import numpy as np
from gymnasium import spaces
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from rl_coach_lite.core.config import Config
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.environments.map_files import load_map
from rl_coach_lite.tasks.robot import worlds
from rl_coach_lite.tasks.robot.drivers import Steering
from rl_coach_lite.tasks.robot.picture import Picture
from rl_coach_lite.tasks.robot.routes import RouteFinder
from rl_coach_lite.tasks.robot.tricycle import (
    TICK,
    Action,
    ActionSpace,
    Chassis,
    Tricycle,
    footprint,
)

# The rest of the reward is the progress, in metres.
ARRIVAL_REWARD = 5.0
COLLISION_REWARD = -5.0
MOTION_BOUNDS = np.array([1, 1, math.pi / 2], np.float32)


class RobotSettings(Config):
    """The arguments of `PlanningRobot-v0` that shape its world and its motion."""

    world: Literal["wedge", "aisle"] | None = None
    """By default, each episode draws one of the two."""
    map: str | Path | None = None
    """The file of a map to drive on, in place of the random worlds."""
    resolution: PositiveFloat | None = None
    """Metres a pixel, for a map that is a bare image."""
    start: tuple[float, float, float] | None = None
    """On a map, as x, y and heading. By default it is random."""
    goal: tuple[float, float, float] | None = None
    """Likewise."""
    tolerance: tuple[PositiveFloat, PositiveFloat] = (0.5, math.pi / 2)
    """How near to the goal's place and heading is near enough."""
    progress: Literal["path", "goal"] = "path"
    """Whether progress is measured along the world's path, or straight to the goal."""
    noise: bool = True
    """Whether the turn rate slips at random."""
    control_delay: NonNegativeInt = 0
    """Ticks before a command reaches the wheel."""
    pose_delay: NonNegativeInt = 0
    """Ticks by which the observation lags."""
    repeat: PositiveInt = 1
    """Ticks for which a step holds its command."""

    def model_post_init(self, context: object) -> None:
        """Refuses settings that contradict each other."""
        if self.map is None and (self.start or self.goal or self.resolution):
            raise ValueError("start, goal and resolution need a map")
        if self.map is not None and self.world:
            raise ValueError("give either world or map")


class PlanningRobot(gymnasium.Env[Any, Action]):
    """A tricycle that must reach a goal pose without touching an obstacle.

    It observes `pose` and `goal_pose` (x, y, heading) and `motion` (speed, turn rate, wheel).
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": round(1 / TICK)}  # noqa: RUF012
    physical_parameters = tuple(f"chassis.{name}" for name in vars(Chassis()))

    def __init__(self, render_mode: str | None = None, **settings: Any) -> None:
        given = RobotSettings(**settings)
        self.render_mode = render_mode
        self.settings = given
        self.chassis = Chassis()
        self.metadata = {**self.metadata, "render_fps": 1 / (TICK * given.repeat)}
        self._route_finder = None
        if given.map is not None:
            costmap = load_map(given.map, given.resolution)
            self._route_finder = RouteFinder(costmap, given.start, given.goal)
        pose_bounds = np.array([np.inf, np.inf, math.pi], np.float32)
        self.observation_space = spaces.Dict(
            pose=spaces.Box(-pose_bounds, pose_bounds),
            goal_pose=spaces.Box(-pose_bounds, pose_bounds),
            motion=spaces.Box(-MOTION_BOUNDS, MOTION_BOUNDS),
        )
        self.action_space = ActionSpace()
        self._world_seed: int | None = None
        self._commands: list[tuple[float, float]] = []  # on their way to the wheel
        self._history: list[Tricycle] = []  # from the one that is observed to the true one

    @property
    def robot(self) -> Tricycle:
        """The robot as it truly is, without the observation's delay."""
        return self._history[-1]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        """Draws a world, and puts the robot at rest at its start."""
        super().reset(seed=seed)
        self._draw_world(int(self.np_random.integers(2**62)))
        start = Tricycle(self.world.start.real, self.world.start.imag, self.world.start_heading)
        self._history = [start] * (self.settings.pose_delay + 1)
        self._commands = [(0.0, 0.0)] * self.settings.control_delay
        return self._observe(), {"is_success": False, "collided": False}

    def step(
        self, action: Action
    ) -> tuple[dict[str, np.ndarray], float, bool, bool, dict[str, Any]]:
        """Holds a command for `repeat` ticks, or until the robot collides or arrives."""
        if not isinstance(action, Action):
            raise InputError(f"The robot takes Action(command=...), not {action!r:.80}.")
        speed, steering = action.command.tolist()
        before = self.robot
        for _ in range(self.settings.repeat):
            self._commands.append((speed, steering))
            noise = self.np_random.standard_normal() if self.settings.noise else 0.0
            robot = self.robot.moved(*self._commands.pop(0), noise, self.chassis)
            self._history = [*self._history[1:], robot]
            collided, arrived = self.outcome(robot)
            if collided or arrived:
                break
        reward = self.pay(before, robot, collided, arrived)
        info = {"is_success": arrived, "collided": collided}
        return self._observe(), reward, collided or arrived, False, info

    def outcome(self, robot: Tricycle) -> tuple[bool, bool]:
        """Whether `robot` has collided, and whether it has arrived."""
        collided = self.world.costmap.blocks(footprint(robot.point, robot.heading))
        return collided, not collided and self._arrived(robot)

    def pay(self, before: Tricycle, after: Tricycle, collided: bool, arrived: bool) -> float:
        """The reward of a move: its progress, and what an arrival or a collision adds."""
        progress = self._way_left(before) - self._way_left(after)
        return progress + ARRIVAL_REWARD * arrived + COLLISION_REWARD * collided

    def get_state(self) -> dict[str, Any]:
        """The state for a snapshot. The world follows from its seed."""
        history = [tuple(robot) for robot in self._history]
        return {"world": self._world_seed, "history": history, "commands": list(self._commands)}

    def set_state(self, state: dict[str, Any]) -> None:
        """Sets what `get_state` gave. With None as the world's seed, the world stays."""
        if state["world"] not in (None, self._world_seed):
            self._draw_world(state["world"])
        self._history = [Tricycle(*robot) for robot in state["history"]]
        self._commands = list(state["commands"])

    def keyboard(self) -> Steering:
        """How `coach play` drives it."""
        return Steering()

    def render(self) -> np.ndarray:
        """The world from above."""
        return Picture(self.world).draw(self.robot, self.settings.tolerance[0])

    def goal_to_pixel(self, goal: np.ndarray) -> tuple[float, float]:
        """Where a point of the map lies in a rendered frame, as (column, row)."""
        return Picture(self.world).pixel(complex(*goal[:2]))

    def _draw_world(self, seed: int) -> None:
        self._world_seed = seed
        rng = np.random.default_rng(seed)
        if self._route_finder:
            self.world = self._route_finder.draw(rng)
        else:
            family = self.settings.world or str(rng.choice(list(worlds.FAMILIES)))
            self.world = worlds.drivable(worlds.FAMILIES[family], rng)

    def _way_left(self, robot: Tricycle) -> float:
        if self.settings.progress == "path":
            return self.world.way_left(robot.point)
        return abs(self.world.goal - robot.point)

    def _arrived(self, robot: Tricycle) -> bool:
        distance, angle = self.settings.tolerance
        world = self.world
        if abs(world.goal - robot.point) > distance:
            return False
        return abs(cmath.phase(cmath.rect(1, world.goal_heading - robot.heading))) <= angle

    def _observe(self) -> dict[str, np.ndarray]:
        seen = self._history[0]
        goal = self.world.goal
        return {
            "pose": np.array([seen.x, seen.y, seen.heading], np.float32),
            "goal_pose": np.array([goal.real, goal.imag, self.world.goal_heading], np.float32),
            "motion": np.array([seen.speed, seen.turn_rate, seen.wheel], np.float32),
        }
