"""The random worlds. Each comes with a path along which the footprint is known to fit."""

import cmath
import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from rl_coach_lite.tasks.robot.costmap import BLOCKED, FREE, Costmap
from rl_coach_lite.tasks.robot.tricycle import footprint

SPACING = 0.05  # metres between the points of a path
SQUARE, WALL = 5.5, 0.1
START_ERROR = math.radians(30)  # the most that the first heading differs from the path's


class World:
    """The path runs from the start to the goal."""

    def __init__(self, costmap: Costmap, path: np.ndarray, headings: tuple[float, float]) -> None:
        self.costmap, self.path = costmap, path
        self.start_heading, self.goal_heading = (math.remainder(h, math.tau) for h in headings)
        self.start, self.goal = complex(path[0]), complex(path[-1])

    @cached_property
    def _left(self) -> np.ndarray:
        return np.append(np.abs(np.diff(self.path))[::-1].cumsum()[::-1], 0)

    def way_left(self, point: complex) -> float:
        """To the nearest point of the path, and along it."""
        gaps = np.abs(self.path - point)
        nearest = gaps.argmin()
        return float(gaps[nearest] + self._left[nearest])


def wedge(rng: np.random.Generator) -> World:
    """Two walls meet near the middle of a square. Start and goal lie on either side of them."""
    corner = SQUARE / 2 * (1 + 1j)
    costmap, tip = Costmap.filled(-corner, corner, FREE), complex(*rng.uniform(-0.75, 0.75, 2))
    first, side = rng.uniform(0, math.tau), rng.choice([-1, 1])
    opening, radius = rng.uniform(math.pi / 8, 3 * math.pi / 4), rng.uniform(0.7, 1.2)
    for angle in (first, first + side * opening):
        costmap.paint(_strip(tip, angle, 2 * SQUARE, WALL), BLOCKED)
    bend = tip + cmath.rect(radius, first - side * math.pi / 2)
    legs = rng.uniform(0.5, 2, 2)
    path = _bent_path(bend, first + math.pi, -side * (math.pi - opening), radius, *legs)
    return _along(costmap, path, rng)


def aisle(rng: np.random.Generator) -> World:
    """A side aisle branches off a straight one, and the goal lies in it."""
    (before, after), (width, side_width) = rng.uniform(3, 6, 2), rng.uniform(1.6, 2.6, 2)
    turn, radius = rng.choice([-1, 1]) * math.radians(rng.uniform(45, 135)), rng.uniform(0.5, 1.5)
    strips = [
        _strip(-before - 1, 0, before + 1 + rng.uniform(2, 4), width),
        _strip(0, turn, after + 2, side_width),
    ]
    corners = np.concatenate(strips)
    low, high = (complex(end(corners.real), end(corners.imag)) for end in (np.min, np.max))
    costmap = Costmap.filled(low - WALL * (1 + 1j), high + WALL * (1 + 1j), BLOCKED)
    for strip in strips:
        costmap.paint(strip, FREE)
    cut = radius * math.tan(abs(turn) / 2)
    bend = complex(-cut, rng.uniform(-0.3, 0.3))
    path = _bent_path(bend, 0, turn, radius, max(before - cut, 1), max(after - cut, 1))
    return _along(costmap, path, rng)


FAMILIES = {"wedge": wedge, "aisle": aisle}


def drivable(family: Callable[[np.random.Generator], World], rng: np.random.Generator) -> World:
    """Draws worlds until the robot fits at the start and all along the path."""
    while True:
        world = family(rng)
        poses = zip(world.path[1:], np.angle(np.diff(world.path)), strict=True)
        poses_tried = [(world.start, world.start_heading), *list(poses)[::-2]]
        if not any(world.costmap.blocks(footprint(*pose)) for pose in poses_tried):
            return world


def _strip(start: complex, angle: float, length: float, width: float) -> np.ndarray:
    half = width / 2 * 1j
    return start + np.array([-half, length - half, length + half, half]) * cmath.rect(1, angle)


def _bent_path(
    bend: complex, heading: float, turn: float, radius: float, before: float, after: float
) -> np.ndarray:
    """A straight line up to `bend`, an arc through `turn`, and another line."""
    arc = abs(turn) * radius
    way = np.arange(-before, arc + after, SPACING)
    steps = SPACING * np.exp(1j * (heading + turn * np.clip((way + SPACING / 2) / arc, 0, 1)))
    return bend - cmath.rect(before, heading) + np.append(0, steps.cumsum())


def _along(costmap: Costmap, path: np.ndarray, rng: np.random.Generator) -> World:
    first, last = cmath.phase(path[1] - path[0]), cmath.phase(path[-1] - path[-2])
    return World(costmap, path, (first + rng.uniform(-START_ERROR, START_ERROR), last))
