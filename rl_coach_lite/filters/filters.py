"""The filter interface, and the built-in filters."""

from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field, PositiveFloat

from rl_coach_lite.core.config import Config
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.filters.statistics import Statistics


class Filter(Config):
    """Override any of the three methods. They must be pure; the level keeps the statistics."""

    uses_statistics: ClassVar[bool] = False

    def observation(self, vector: np.ndarray, seen: Statistics) -> np.ndarray:
        """`vector` is a batch of network inputs; `seen` covers the unfiltered ones so far."""
        return vector

    def reward(self, reward: np.ndarray) -> np.ndarray:
        """Applies to the environment's reward, summed over each decision."""
        return reward

    def action_range(self, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What the agent's -1 and 1 stand for in each continuous entry."""
        return low, high


class NormalizeObservation(Filter):
    uses_statistics = True

    clip: PositiveFloat = 10
    """Standard deviations at which inputs are clipped."""

    def observation(self, vector: np.ndarray, seen: Statistics) -> np.ndarray:
        return np.minimum(np.maximum((vector - seen.mean) / seen.std, -self.clip), self.clip)


class FourierFeatures(Filter):
    """Adds the sine and cosine of each input at 1, 2, 4... radians a unit (Tancik et al. 2020).

    A small network then learns sharp edges, such as walls. Put it after `NormalizeObservation`.
    """

    octaves: Annotated[int, Field(ge=1, le=10)] = 3
    """How many frequencies."""

    def observation(self, vector: np.ndarray, seen: Statistics) -> np.ndarray:
        phases = np.concatenate([vector * 2**octave for octave in range(self.octaves)], 1)
        return np.concatenate([vector, np.sin(phases), np.cos(phases)], 1)


class BodyFrame(Filter):
    """Hides which way a free body faces, so that what it learns facing one way serves for all.

    The settings are places among the level's inputs, which end with its directive.
    """

    quaternion: int
    """The first of the body's w, x, y and z."""
    vectors: tuple[int, ...]
    """The x of each vector that is given in the world's frame; its y comes next."""

    def observation(self, vector: np.ndarray, seen: Statistics) -> np.ndarray:
        vector, width = vector.copy(), vector.shape[1]
        for first, size in [(self.quaternion, 4), *((first, 2) for first in self.vectors)]:
            if not -width <= first < width or first % width + size > width:
                raise InputError(
                    f"BodyFrame needs {size} inputs from {first}, and there are {width}."
                )
        at = self.quaternion % width
        twist = vector[:, at] + 1j * vector[:, at + 3]
        back = np.exp(-1j * np.angle(twist))  # by half the heading, as quaternions turn
        vector[:, at], vector[:, at + 3] = np.abs(twist), 0
        for x, turn in [(at + 1, back), *((x, back * back) for x in self.vectors)]:
            turned = (vector[:, x] + 1j * vector[:, x + 1]) * turn
            vector[:, x], vector[:, x + 1] = turned.real, turned.imag
        return vector


class ScaleReward(Filter):
    factor: PositiveFloat
    """Multiplies each reward."""

    def reward(self, reward: np.ndarray) -> np.ndarray:
        return reward * self.factor


class ShiftReward(Filter):
    """Adds `by` to each decision's reward, as to take a bonus for survival out of learning."""

    by: float
    """Added to each reward."""

    def reward(self, reward: np.ndarray) -> np.ndarray:
        return reward + self.by


class ClipReward(Filter):
    low: float = -1
    """The lowest reward."""
    high: float = 1
    """The highest reward."""

    def model_post_init(self, context: object) -> None:
        if self.low >= self.high:
            raise ValueError("low must be below high")

    def reward(self, reward: np.ndarray) -> np.ndarray:
        return reward.clip(self.low, self.high)


class RescaleAction(Filter):
    """Acts within this range, not within the space's own. Needed for unbounded actions."""

    low: float | tuple[float, ...]
    """What the agent's -1 stands for."""
    high: float | tuple[float, ...]
    """What its 1 stands for."""

    def action_range(self, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if not {np.size(self.low), np.size(self.high)} <= {1, low.size}:
            raise InputError(f"RescaleAction needs one bound or {low.size}, one per action entry.")
        low, high = np.zeros_like(low) + self.low, np.zeros_like(high) + self.high
        if (low >= high).any():
            raise InputError("RescaleAction.low must be below RescaleAction.high.")
        return low, high
