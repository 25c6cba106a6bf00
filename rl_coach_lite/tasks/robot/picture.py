"""Draws the robot in its world."""

import cmath

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from rl_coach_lite.tasks.robot.tricycle import Chassis, Tricycle, footprint
from rl_coach_lite.tasks.robot.worlds import World

PIXELS = 400
MARGIN = 2.2  # metres around the path


class Picture:
    """A square view from above of the part of a world that its path runs through."""

    def __init__(self, world: World) -> None:
        x = world.path.real
        y = world.path.imag
        side = max(np.ptp(x), np.ptp(y)) + 2 * MARGIN
        self._world = world
        self._pixel_size = float(side / PIXELS)
        self._top_left = complex(x.min() + x.max() - side, y.min() + y.max() + side) / 2

    def pixel(self, point: complex) -> tuple[float, float]:
        """Where a point of the world lies in the picture, as (column, row)."""
        offset = (point - self._top_left) / self._pixel_size
        return offset.real, -offset.imag

    def draw(self, robot: Tricycle, tolerance: float) -> np.ndarray:
        """An RGB frame of the walls, the path, the goal with its `tolerance`, and the robot."""
        world = self._world
        pixel = self.pixel
        walls = world.costmap.blurred(self._pixel_size).view(
            self._top_left, self._pixel_size, PIXELS
        )
        image = ImageOps.colorize(Image.fromarray(walls), "#f5f5f5", "#464646")
        pen = ImageDraw.Draw(image)
        pen.line([pixel(point) for point in world.path], "#c8c8c8", 2)
        pen.circle(pixel(world.goal), tolerance / self._pixel_size, "#b2e6bf")
        ahead = world.goal + cmath.rect(tolerance, world.goal_heading)
        pen.line([pixel(world.goal), pixel(ahead)], "#2b8a3e", 3)
        corners = footprint(robot.point, robot.heading)
        pen.polygon([pixel(corner) for corner in corners], "#1e5ac8")
        hub = robot.point + cmath.rect(Chassis.wheelbase, robot.heading)
        rim = cmath.rect(0.2, robot.heading + robot.wheel)
        pen.line([pixel(hub - rim), pixel(hub + rim)], "white", 4)
        pen.circle(pixel(robot.point), 3, "white")
        return np.asarray(image)
