"""Ways to drive the robot without learning: two scripts, and the keyboard."""

import cmath
import math
from collections.abc import Mapping, Set

import numpy as np

from rl_coach_lite.core.config import built_in
from rl_coach_lite.tasks.robot.tricycle import STEERING_RANGE, TOP_SPEED, Chassis

KEY_TURN = math.radians(9)
LOOKAHEAD = 1.0  # metres; a further point is steered for as if it were this near


@built_in
def drive_at_goal(observation: Mapping[str, np.ndarray]) -> np.ndarray:
    """A script for the planning robot that heads straight for the goal, whatever is in the way.

    Args:
        observation: One observation of `PlanningRobot-v0`.

    Returns:
        The wheel's speed and steering angle.

    Example:
        `Scripted(function=drive_at_goal)`
    """
    return _pursue(LOOKAHEAD * complex(*observation["goal"][:2]))


@built_in
def track_waypoint(observation: Mapping[str, np.ndarray], waypoint: np.ndarray) -> np.ndarray:
    """A script for the planning robot that heads for a point which the level above sets.

    Args:
        observation: One observation of `PlanningRobot-v0`, built with `pose=True`.
        waypoint: The point's x and y on the map.

    Returns:
        The wheel's speed and steering angle.
    """
    x, y, heading = observation["pose"].tolist()
    return _pursue((complex(*waypoint[:2]) - complex(x, y)) * cmath.rect(1, -heading))


def _pursue(offset: complex) -> np.ndarray:
    """Pure pursuit: steers along the arc through a point of the robot's frame."""
    distance, bearing = cmath.polar(offset)
    sideways = math.sin(min(max(bearing, -math.pi / 2), math.pi / 2))
    steering = math.atan2(2 * Chassis.wheelbase * sideways, min(distance, LOOKAHEAD))
    return np.array([TOP_SPEED, steering], np.float32)


class Steering:
    """Turns the keys that are held into the robot's commands, for `coach play`."""

    help = "w drives, s brakes, and a and d turn the wheel."

    def __init__(self) -> None:
        self._speed = 0.0
        self._angle = 0.0

    def __call__(self, pressed: Set[str]) -> np.ndarray:
        if "s" in pressed:
            self._speed = 0
        elif "w" in pressed:
            self._speed = TOP_SPEED
        turns_left = ("a" in pressed) - ("d" in pressed)
        self._angle += KEY_TURN * turns_left
        self._angle = min(max(self._angle, -STEERING_RANGE), STEERING_RANGE)
        return np.array([self._speed, self._angle], np.float32)
