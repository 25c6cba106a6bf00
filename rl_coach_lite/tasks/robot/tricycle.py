"""The robot's commands and its motion."""

import cmath
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Space, spaces

from rl_coach_lite.core.errors import InputError

TICK = 0.05  # seconds
TOP_SPEED, STEERING_RANGE = 0.524, math.pi / 2
WHEEL_RANGE = math.radians(85)
NOISE_VARIANCE = 0.01
# 1.72 x 0.83 m, from the middle of the rear axle.
FOOTPRINT = np.array([-0.37 - 0.415j, 1.35 - 0.415j, 1.35 + 0.415j, -0.37 + 0.415j])


@dataclass(frozen=True, eq=False)
class Action:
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
    def __init__(self) -> None:
        super().__init__()
        self.low = np.array([0, -STEERING_RANGE], np.float32)
        self.high = np.array([TOP_SPEED, STEERING_RANGE], np.float32)

    def sample(self, mask: Any = None, probability: Any = None) -> Action:
        return Action(self.np_random.uniform(self.low, self.high))

    def contains(self, x: Any) -> bool:
        return isinstance(x, Action) and x.command in spaces.Box(self.low, self.high)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ActionSpace)

    def __repr__(self) -> str:
        return f"ActionSpace({self.low}, {self.high})"


@dataclass
class Chassis:
    wheelbase: float = 0.964
    wheel_gain: float = 0.16
    wheel_rate: float = math.radians(60)
    speed_up: float = 0.4  # these three are accelerations
    slow_down: float = 0.8
    turn_up: float = 0.5


class Tricycle(NamedTuple):
    x: float
    y: float
    heading: float
    speed: float = 0.0
    turn_rate: float = 0.0
    wheel: float = 0.0

    @property
    def point(self) -> complex:
        return complex(self.x, self.y)

    def moved(
        self, wheel_speed: float, steering: float, noise: float, chassis: Chassis
    ) -> "Tricycle":
        """One tick later. `noise` is a standard normal draw."""
        x, y, heading, speed, turn_rate, wheel = self
        wheel_speed = _clip(wheel_speed, 0, TOP_SPEED)
        error = _clip(steering, -STEERING_RANGE, STEERING_RANGE) - wheel
        swing = chassis.wheel_rate * TICK
        wheel += _clip(chassis.wheel_gain * error, -swing, swing)
        wheel = _clip(wheel, -WHEEL_RANGE, WHEEL_RANGE)
        wanted = wheel_speed * math.cos(wheel)
        speed += _clip(wanted - speed, -chassis.slow_down * TICK, chassis.speed_up * TICK)
        wanted = wheel_speed * math.sin(wheel) / chassis.wheelbase
        turn_rate += _clip(wanted - turn_rate, -chassis.turn_up * TICK, chassis.turn_up * TICK)

        slip = noise * math.sqrt(NOISE_VARIANCE * (speed**2 + turn_rate**2))
        half = (turn_rate + slip) * TICK / 2
        chord = cmath.rect(speed * TICK * (math.sin(half) / half if half else 1), heading + half)
        heading = math.remainder(heading + 2 * half, math.tau)
        return Tricycle(x + chord.real, y + chord.imag, heading, speed, turn_rate, wheel)


def footprint(point: complex, heading: float) -> np.ndarray:
    return point + FOOTPRINT * cmath.rect(1, heading)


def _clip(value: float, low: float, high: float) -> float:
    return low if value < low else high if value > high else value
