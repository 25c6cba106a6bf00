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

    def observation(self, vector: np.ndarray, seen: Statistics) -> np.ndarray:
        phases = np.concatenate([vector * 2**octave for octave in range(self.octaves)], 1)
        return np.concatenate([vector, np.sin(phases), np.cos(phases)], 1)


class ScaleReward(Filter):
    factor: PositiveFloat

    def reward(self, reward: np.ndarray) -> np.ndarray:
        return reward * self.factor


class ClipReward(Filter):
    low: float = -1
    high: float = 1

    def model_post_init(self, context: object) -> None:
        if self.low >= self.high:
            raise ValueError("low must be below high")

    def reward(self, reward: np.ndarray) -> np.ndarray:
        return reward.clip(self.low, self.high)


class RescaleAction(Filter):
    """Acts within this range, not within the space's own. Needed for unbounded actions."""

    low: float | tuple[float, ...]
    high: float | tuple[float, ...]

    def action_range(self, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if not {np.size(self.low), np.size(self.high)} <= {1, low.size}:
            raise InputError(f"RescaleAction needs one bound or {low.size}, one per action entry.")
        low, high = np.zeros_like(low) + self.low, np.zeros_like(high) + self.high
        if (low >= high).any():
            raise InputError("RescaleAction.low must be below RescaleAction.high.")
        return low, high
