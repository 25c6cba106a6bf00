"""`Filter`, the base class of all filters, and the built-in ones."""

from functools import cache
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from rl_coach_lite.core.config import Config
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.markers import FixedOnResume
from rl_coach_lite.filters.statistics import Statistics


class Filter(Config):
    """Changes what a level's agent observes, its rewards, or the range of its actions.

    A subclass declares its settings as fields, and overrides any of the methods. They run in every
    process, when acting and again on each batch from a memory, so they must depend on their
    arguments alone. The level keeps the running statistics, and stores them with its weights.

    Example:
        ```python
        class Centre(Filter):
            uses_statistics = True

            def observation(self, vector, seen):
                return vector - seen.mean
        ```
    """

    uses_statistics: ClassVar[bool] = False
    """Set it to have the level gather `seen`, which otherwise stays empty."""

    def observation(self, vector: np.ndarray, seen: Statistics) -> np.ndarray:
        """The inputs that the agent gets. Images do not pass through filters.

        Args:
            vector: A row of float32 inputs for each observation, from the filter before this one.
                They end with the level's directive. Do not change them in place.
            seen: Of the level's inputs in training so far, before any filter.

        Returns:
            A row for each row of `vector`. Its width may differ, but is the same in every call.
        """
        return vector

    def reward(self, reward: np.ndarray) -> np.ndarray:
        """The rewards that the agent learns from. Logs and evaluations keep the environment's.

        Args:
            reward: For each decision, the environment's reward summed over its steps.
        """
        return reward

    def action_range(self, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What the agent's -1 and 1 stand for, in each continuous entry of the action.

        Args:
            low: The space's lower bounds, or those from the filter before this one.
            high: The upper bounds, likewise.
        """
        return low, high

    def measures(self, seen: Statistics) -> dict[str, float]:
        """Numbers to log in measures.csv, by their names, at each report on the level.

        Args:
            seen: As for `observation`.
        """
        return {}


class NormalizeObservation(Filter):
    """Gives each input a mean of 0 and a standard deviation of 1, by running statistics."""

    uses_statistics = True

    clip: PositiveFloat = 10
    """Standard deviations at which inputs are clipped."""

    def observation(self, vector: np.ndarray, seen: Statistics) -> np.ndarray:
        """The standardised inputs.

        Args:
            vector: A row of inputs for each observation.
            seen: Their statistics so far.
        """
        if vector.shape[-1] != len(seen.mean):
            raise InputError(
                "NormalizeObservation has the statistics of the unfiltered inputs, so put it "
                "before any filter that changes their number."
            )
        standardised = (vector - seen.mean) / seen.std
        return np.minimum(np.maximum(standardised, -self.clip), self.clip)  # faster than np.clip


class FourierFeatures(Filter):
    """Adds the sine and cosine of each input at 1, 2, 4... radians a unit (Tancik et al. 2020).

    A small network then learns sharp edges, such as walls. Put it after `NormalizeObservation`.
    """

    octaves: Annotated[int, Field(ge=1, le=10), FixedOnResume("it shapes the stored network")] = 3
    """How many frequencies."""

    def observation(self, vector: np.ndarray, seen: Statistics) -> np.ndarray:
        """The inputs, then all the sines, then all the cosines.

        Args:
            vector: A row of inputs for each observation.
            seen: Not used.
        """
        phases = np.concatenate([vector * 2**octave for octave in range(self.octaves)], 1)
        return np.concatenate([vector, np.sin(phases), np.cos(phases)], 1)


class OneHotCells(Filter):
    """Makes the codes in a grid's cells one-hot, such as MiniGrid's object, colour and state.

    The grid is a uint8 Box from 0 to 255 with its channels last, and the first Box that the level
    observes. Give the agent `images=()`, since images do not pass through filters.
    """

    cells: Annotated[PositiveInt, FixedOnResume("it shapes the stored network")]
    """The grid's height times its width."""
    codes: Annotated[
        tuple[PositiveInt, ...], Field(min_length=1), FixedOnResume("it shapes the stored network")
    ]
    """How many codes each channel has, counting from 0. Code 0 gets no input, which keeps the
    inputs sparse, and neither does a code that is too large."""

    def observation(self, vector: np.ndarray, seen: Statistics) -> np.ndarray:
        """The one-hot codes of each channel of each cell, and then the inputs after the grid.

        Args:
            vector: A row of inputs for each observation, in which bytes are divided by 255.
            seen: Not used.
        """
        size = self.cells * len(self.codes)
        if vector.shape[1] < size:
            raise InputError(
                f"OneHotCells needs {size} inputs for its grid, and there are {vector.shape[1]}. "
                "Check its cells and codes, and give the agent images=()."
            )
        columns, codes = _one_hot_entries(self.cells, self.codes)
        grid = np.rint(vector[:, :size] * 255)
        return np.concatenate([grid.take(columns, 1) == codes, vector[:, size:]], 1)


@cache
def _one_hot_entries(cells: int, codes: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """For each one-hot input, the grid's column that it looks at, and the code that sets it."""
    counts = np.tile(codes, cells) - 1
    columns = np.repeat(np.arange(len(counts)), counts)
    values = np.concatenate([np.arange(1, count + 1) for count in counts])
    return columns, values.astype(np.float32)


class BodyFrame(Filter):
    """Hides which way a free body faces, so that what it learns facing one way serves for all.

    The settings are indices into the level's inputs, which end with its directive.
    """

    quaternion: int
    """The index of w, the first of the body's w, x, y and z."""
    vectors: tuple[int, ...]
    """The index of the x of each vector that is given in the world's frame. Its y comes next."""

    def observation(self, vector: np.ndarray, seen: Statistics) -> np.ndarray:
        """The inputs after turning the world about the vertical, until the body faces along x.

        Args:
            vector: A row of inputs for each observation.
            seen: Not used.
        """
        width = vector.shape[1]
        _require_inputs(self.quaternion, 4, width)
        for x in self.vectors:
            _require_inputs(x, 2, width)
        vector = vector.copy()
        w = self.quaternion % width

        # As a complex number, w + iz has half the angle of the heading.
        twist = vector[:, w] + 1j * vector[:, w + 3]
        half_turn_back = np.exp(-1j * np.angle(twist))
        vector[:, w] = np.abs(twist)
        vector[:, w + 3] = 0
        _turn(vector, w + 1, half_turn_back)
        for x in self.vectors:
            _turn(vector, x, half_turn_back * half_turn_back)
        return vector


def _require_inputs(first: int, size: int, width: int) -> None:
    if not -width <= first < width or first % width + size > width:
        raise InputError(f"BodyFrame needs {size} inputs from {first}, and there are {width}.")


def _turn(vector: np.ndarray, x: int, rotation: np.ndarray) -> None:
    """Multiplies columns `x` and `x + 1`, as a complex number, by each row's `rotation`."""
    turned = (vector[:, x] + 1j * vector[:, x + 1]) * rotation
    vector[:, x] = turned.real
    vector[:, x + 1] = turned.imag


class ScaleReward(Filter):
    """Multiplies each reward by a constant."""

    factor: PositiveFloat
    """The constant."""

    def reward(self, reward: np.ndarray) -> np.ndarray:
        """The scaled rewards.

        Args:
            reward: Of each decision.
        """
        return reward * self.factor


class ShiftReward(Filter):
    """Adds a constant to each decision's reward, as to take a bonus for survival out of it."""

    by: float
    """The constant."""

    def reward(self, reward: np.ndarray) -> np.ndarray:
        """The shifted rewards.

        Args:
            reward: Of each decision.
        """
        return reward + self.by


class ClipReward(Filter):
    """Keeps each decision's reward within a range."""

    low: float = -1
    """The lowest reward."""
    high: float = 1
    """The highest reward."""

    def model_post_init(self, context: object) -> None:
        """Refuses an empty range."""
        if self.low >= self.high:
            raise ValueError("low must be below high")

    def reward(self, reward: np.ndarray) -> np.ndarray:
        """The clipped rewards.

        Args:
            reward: Of each decision.
        """
        return reward.clip(self.low, self.high)


class RescaleAction(Filter):
    """Makes the agent act within this range, in place of the action space's own.

    Agents whose actions are squashed, such as SAC and TD3, need it where the space has no bounds.
    """

    low: float | tuple[float, ...]
    """What the agent's -1 stands for: one value, or one for each continuous entry."""
    high: float | tuple[float, ...]
    """What its 1 stands for, likewise."""

    def action_range(self, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The settings, with a value for each entry.

        Args:
            low: The lower bounds so far.
            high: The upper bounds so far.
        """
        if not {np.size(self.low), np.size(self.high)} <= {1, low.size}:
            raise InputError(f"RescaleAction needs one bound or {low.size}, one per action entry.")
        new_low = np.zeros_like(low) + self.low
        new_high = np.zeros_like(high) + self.high
        if (new_low >= new_high).any():
            raise InputError("RescaleAction.low must be below RescaleAction.high.")
        return new_low, new_high
