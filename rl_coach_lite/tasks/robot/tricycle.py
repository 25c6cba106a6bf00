"""The robot's commands and its motion."""

import cmath
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Space, spaces

from rl_coach_lite.core.errors import InputError

TICK = 0.05  # seconds
TOP_SPEED = 0.524  # m/s
STEERING_RANGE = math.pi / 2  # of a command, to each side
WHEEL_RANGE = math.radians(85)  # of the wheel itself
NOISE_VARIANCE = 0.01
# 1.72 x 0.83 m, from the middle of the rear axle.
FOOTPRINT = np.array([-0.37 - 0.415j, 1.35 - 0.415j, 1.35 + 0.415j, -0.37 + 0.415j])


@dataclass(frozen=True, eq=False)
class Action:
    """A command to the planning robot, which takes these when it is built with `arrays=False`.

    Args:
        command: The front wheel's speed and its steering angle.

    Raises:
        InputError: `command` is not two finite numbers.
    """

    command: np.ndarray
    """The front wheel's speed in m/s, and its steering angle in radians (positive is left)."""

    def __post_init__(self) -> None:
        command = np.array(self.command, np.float32)
        if command.shape != (2,) or not math.isfinite(command[0] + command[1]):
            raise InputError(f"A command is a speed and a steering angle, not {self.command!r}.")
        command.flags.writeable = False
        object.__setattr__(self, "command", command)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.command, dtype)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Action) and self.command.tolist() == other.command.tolist()

    def __hash__(self) -> int:
        return hash(tuple(self.command.tolist()))


class ActionSpace(Space[Action]):
    """The space of `Action` objects. `low` and `high` bound their commands."""

    def __init__(self) -> None:
        super().__init__()
        self.low = np.array([0, -STEERING_RANGE], np.float32)
        self.high = np.array([TOP_SPEED, STEERING_RANGE], np.float32)

    def sample(self, mask: Any = None, probability: Any = None) -> Action:
        """A uniformly random action."""
        return Action(self.np_random.uniform(self.low, self.high))

    def contains(self, x: Any) -> bool:
        """Whether `x` is an action within the bounds."""
        return isinstance(x, Action) and x.command in spaces.Box(self.low, self.high)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ActionSpace)

    def __repr__(self) -> str:
        return f"ActionSpace({self.low}, {self.high})"


@dataclass
class Chassis:
    """The robot's physical parameters, which an inaccurate model may change."""

    wheelbase: float = 0.964
    """Metres from the rear axle to the front wheel."""
    wheel_gain: float = 0.16
    """The share of its angle's error that the wheel makes up in a tick."""
    wheel_rate: float = math.radians(60)
    """The fastest that the wheel turns, in rad/s."""
    speed_up: float = 0.4
    """The most acceleration, in m/s²."""
    slow_down: float = 0.8
    """The most braking, in m/s²."""
    turn_up: float = 0.5
    """The fastest change of the turn rate, in rad/s²."""


class Tricycle(NamedTuple):
    """The robot's pose and motion at one tick. `wheel` is the front wheel's angle."""

    x: float
    y: float
    heading: float
    speed: float = 0.0
    turn_rate: float = 0.0
    wheel: float = 0.0

    @property
    def point(self) -> complex:
        """The middle of the rear axle."""
        return complex(self.x, self.y)

    def moved(
        self, wheel_speed: float, steering: float, noise: float, chassis: Chassis
    ) -> "Tricycle":
        """The robot one tick later, under a command. `noise` is a standard normal draw."""
        x, y, heading, speed, turn_rate, wheel = self
        wheel_speed = _clip(wheel_speed, 0, TOP_SPEED)
        error = _clip(steering, -STEERING_RANGE, STEERING_RANGE) - wheel
        most_swing = chassis.wheel_rate * TICK
        wheel += _clip(chassis.wheel_gain * error, -most_swing, most_swing)
        wheel = _clip(wheel, -WHEEL_RANGE, WHEEL_RANGE)

        wanted_speed = wheel_speed * math.cos(wheel)
        speed += _clip(wanted_speed - speed, -chassis.slow_down * TICK, chassis.speed_up * TICK)
        wanted_turn_rate = wheel_speed * math.sin(wheel) / chassis.wheelbase
        most_change = chassis.turn_up * TICK
        turn_rate += _clip(wanted_turn_rate - turn_rate, -most_change, most_change)

        slip = noise * math.sqrt(NOISE_VARIANCE * (speed**2 + turn_rate**2))
        half_turn = (turn_rate + slip) * TICK / 2
        chord_per_arc = math.sin(half_turn) / half_turn if half_turn else 1
        chord = cmath.rect(speed * TICK * chord_per_arc, heading + half_turn)
        heading = math.remainder(heading + 2 * half_turn, math.tau)
        return Tricycle(x + chord.real, y + chord.imag, heading, speed, turn_rate, wheel)


def footprint(point: complex, heading: float) -> np.ndarray:
    """The four corners of the robot at a pose."""
    return point + FOOTPRINT * cmath.rect(1, heading)


def _clip(value: float, low: float, high: float) -> float:
    if value < low:
        return low
    if value > high:
        return high
    return value
