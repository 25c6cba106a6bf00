"""The layers around a trunk that scores each place of a board with the same weights.

A place is a cell or a column, and stands for the action that plays there.
"""

import math
from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from rl_coach_lite.core.jobs import Weights
from rl_coach_lite.networks.layers import Layer
from rl_coach_lite.networks.lazy import keras


class _WeightlessLayer(Layer):
    """A layer that is written once, in the operations that NumPy and `keras.ops` share."""

    def __init__(self, name: str, output: int) -> None:
        self.name = name
        self.shapes = {}
        self.output = (output,)

    def initial(self, rng: np.random.Generator, gain: float | None) -> Weights:
        return {}

    def numpy_form(self, *weights: np.ndarray) -> Callable[..., Any]:
        return partial(self._apply, np)

    def keras_form(self) -> Any:
        return SimpleNamespace(weights=[], call=partial(self._apply, keras.ops))

    @abstractmethod
    def _apply(self, ops: Any, x: Any) -> Any: ...


class SplitPlaces(_WeightlessLayer):
    """Makes a row for each place: its own features, the board's strongest, and all other inputs.

    Args:
        name: The layer's.
        width: That of its input, which ends with the flattened board.
        board: Its height, width and features.
        places: As many as it has cells, or columns. A column has the sum of its cells' features.
    """

    def __init__(self, name: str, width: int, board: tuple[int, ...], places: int) -> None:
        rows, columns, self._features = board
        self._others = width - math.prod(board)
        self._cells_in_a_place = rows * columns // places
        self.places = places
        super().__init__(name, 2 * self._features + self._others)

    def _apply(self, ops: Any, x: Any) -> Any:
        shape = (-1, self._cells_in_a_place, self.places, self._features)
        own = ops.sum(ops.reshape(x[:, self._others :], shape), axis=1)
        shared = ops.concatenate([ops.max(own, axis=1), x[:, : self._others]], axis=1)
        shared = ops.repeat(shared[:, None], self.places, axis=1)
        return ops.reshape(ops.concatenate([own, shared], axis=2), (-1, *self.output))


class JoinPlaces(_WeightlessLayer):
    """Makes one row again: each place's score, and then the mean of any further outputs.

    Those are a state's value, or a pass.

    Attributes:
        units: How many numbers it takes from each place.
    """

    def __init__(self, name: str, places: int, outputs: int) -> None:
        super().__init__(name, outputs)
        self._places = places
        self.units = 1 + outputs - places

    def _apply(self, ops: Any, x: Any) -> Any:
        x = ops.reshape(x, (-1, self._places, self.units))
        means = ops.mean(x, axis=1)
        return ops.concatenate([x[:, :, 0], means[:, 1:]], axis=1)
