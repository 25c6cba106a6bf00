"""The random worlds. Each comes with a path along which the footprint is known to fit."""

import cmath
import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from rl_coach_lite.environments.costmap import BLOCKED, FREE, Costmap
from rl_coach_lite.tasks.robot.tricycle import footprint

SPACING = 0.05  # metres between the points of a path
SQUARE = 5.5  # the side of a wedge's world, in metres
WALL = 0.1  # a wall's thickness
START_ERROR = math.radians(30)  # the most that the first heading differs from the path's


class World:
    """One episode's obstacles, and a path through them from the start to the goal."""

    def __init__(
        self, costmap: Costmap, path: np.ndarray, start_heading: float, goal_heading: float
    ) -> None:
        self.costmap = costmap
        self.path = path
        self.start = complex(path[0])
        self.goal = complex(path[-1])
        self.start_heading = math.remainder(start_heading, math.tau)
        self.goal_heading = math.remainder(goal_heading, math.tau)

    @cached_property
    def _length_left(self) -> np.ndarray:
        """From each point of the path to its end."""
        lengths = np.abs(np.diff(self.path))
        return np.append(lengths[::-1].cumsum()[::-1], 0)

    def way_left(self, point: complex) -> float:
        """The distance to the nearest point of the path, and along the path to the goal."""
        gaps = np.abs(self.path - point)
        nearest = gaps.argmin()
        return float(gaps[nearest] + self._length_left[nearest])


def wedge(rng: np.random.Generator) -> World:
    """Two walls meet near the middle of a square. Start and goal lie on either side of them."""
    corner = SQUARE / 2 * (1 + 1j)
    costmap = Costmap.filled(-corner, corner, FREE)
    tip = complex(*rng.uniform(-0.75, 0.75, 2))
    first_wall = rng.uniform(0, math.tau)  # its direction from the tip
    side = rng.choice([-1, 1])  # on which the second wall lies
    opening = rng.uniform(math.pi / 8, 3 * math.pi / 4)
    radius = rng.uniform(0.7, 1.2)  # of the path's bend around the tip
    for angle in (first_wall, first_wall + side * opening):
        costmap.paint(_strip(tip, angle, 2 * SQUARE, WALL), BLOCKED)
    bend = tip + cmath.rect(radius, first_wall - side * math.pi / 2)
    before, after = rng.uniform(0.5, 2, 2)
    turn = -side * (math.pi - opening)
    path = _bent_path(bend, first_wall + math.pi, turn, radius, before, after)
    return _world_with(costmap, path, rng)


def aisle(rng: np.random.Generator) -> World:
    """A side aisle branches off a straight one, and the goal lies in it."""
    before, after = rng.uniform(3, 6, 2)  # the way to the junction, and from it
    width, side_width = rng.uniform(1.6, 2.6, 2)
    turn = rng.choice([-1, 1]) * math.radians(rng.uniform(45, 135))
    radius = rng.uniform(0.5, 1.5)
    strips = [
        _strip(-before - 1, 0, before + 1 + rng.uniform(2, 4), width),
        _strip(0, turn, after + 2, side_width),
    ]
    corners = np.concatenate(strips)
    low = complex(corners.real.min(), corners.imag.min())
    high = complex(corners.real.max(), corners.imag.max())
    costmap = Costmap.filled(low - WALL * (1 + 1j), high + WALL * (1 + 1j), BLOCKED)
    for strip in strips:
        costmap.paint(strip, FREE)
    cut = radius * math.tan(abs(turn) / 2)  # what the bend takes off each straight line
    bend = complex(-cut, rng.uniform(-0.3, 0.3))
    path = _bent_path(bend, 0, turn, radius, max(before - cut, 1), max(after - cut, 1))
    return _world_with(costmap, path, rng)


FAMILIES = {"wedge": wedge, "aisle": aisle}


def drivable(family: Callable[[np.random.Generator], World], rng: np.random.Generator) -> World:
    """Draws worlds until the robot fits at the start and all along the path."""
    while True:
        world = family(rng)
        path_poses = list(zip(world.path[1:], np.angle(np.diff(world.path)), strict=True))
        poses_tried = [(world.start, world.start_heading), *path_poses[::-2]]
        if not any(world.costmap.blocks(footprint(*pose)) for pose in poses_tried):
            return world


def _strip(start: complex, angle: float, length: float, width: float) -> np.ndarray:
    """The corners of a rectangle whose centre line runs from `start` at `angle`."""
    half = width / 2 * 1j
    return start + np.array([-half, length - half, length + half, half]) * cmath.rect(1, angle)


def _bent_path(
    bend: complex, heading: float, turn: float, radius: float, before: float, after: float
) -> np.ndarray:
    """A straight line up to `bend`, an arc through `turn`, and another line."""
    arc = abs(turn) * radius
    past_bend = np.arange(-before, arc + after, SPACING)
    share_turned = np.clip((past_bend + SPACING / 2) / arc, 0, 1)
    steps = SPACING * np.exp(1j * (heading + turn * share_turned))
    return bend - cmath.rect(before, heading) + np.append(0, steps.cumsum())


def _world_with(costmap: Costmap, path: np.ndarray, rng: np.random.Generator) -> World:
    start_heading = cmath.phase(path[1] - path[0]) + rng.uniform(-START_ERROR, START_ERROR)
    goal_heading = cmath.phase(path[-1] - path[-2])
    return World(costmap, path, start_heading, goal_heading)
