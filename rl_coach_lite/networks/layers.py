"""The kinds of layer. Each has its first weights, its NumPy form and its Keras form."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.jobs import Weights
from rl_coach_lite.networks.parts import LSTM, KerasModel, Recurrence

Activation = Literal["relu", "tanh"]
Shapes = dict[str, tuple[int, ...]]
ZERO = np.float32(0)


class Layer(ABC):
    name: str
    shapes: Shapes  # of its weights, in the order of its Keras form's
    output: tuple[int, ...]
    flat = True  # it takes an image flattened

    def initial(self, rng: np.random.Generator, gain: float | None) -> Weights:
        shape = self.shapes["kernel"]
        fan_in, units = math.prod(shape[:-1]), shape[-1]
        if gain is None:
            bound = fan_in**-0.5
            kernel, bias = rng.uniform(-bound, bound, shape), rng.uniform(-bound, bound, units)
        else:
            kernel, bias = gain * _orthogonal(fan_in, units, rng), np.zeros(units)
        return {"kernel": kernel.reshape(shape).astype(np.float32), "bias": bias.astype(np.float32)}

    def bind(self, weights: Weights) -> Callable[..., Any]:
        for part, shape in self.shapes.items():
            value = weights.get(f"{self.name}/{part}")
            if (stored := None if value is None else value.shape) != shape:
                raise InputError(
                    f"The stored networks do not fit this preset's: {self.name}/{part} has shape "
                    f"{stored} there and {shape} here."
                )
        return self.numpy(*(weights[f"{self.name}/{part}"] for part in self.shapes))

    @abstractmethod
    def numpy(self, *weights: np.ndarray) -> Callable[..., Any]: ...

    @abstractmethod
    def keras(self, keras: Any) -> Any:
        """Built, with any weights."""


class DenseLayer(Layer):
    def __init__(self, name: str, width: int, units: int, activation: Activation | None) -> None:
        self.name, self.output, self.activation = name, (units,), activation
        self.shapes = {"kernel": (width, units), "bias": (units,)}

    def numpy(self, *weights: np.ndarray) -> Callable[..., Any]:
        # For one row, a bias of the same shape spares NumPy the broadcast.
        kernel, bias, activation = weights[0], weights[1][None], self.activation

        def forward(x: np.ndarray) -> np.ndarray:
            x = x.dot(kernel)
            x += bias
            if activation is None:
                return x
            return np.maximum(x, ZERO, out=x) if activation == "relu" else np.tanh(x, out=x)

        return forward

    def keras(self, keras: Any) -> Any:
        from rl_coach_lite.networks.products import Dense

        layer = Dense(*self.output, self.activation, kernel_initializer="zeros")
        layer.build((None, self.shapes["kernel"][0]))
        return layer


class ConvolutionLayer(Layer):
    flat = False

    def __init__(
        self, name: str, image: tuple[int, ...], filters: int, size: int, stride: int
    ) -> None:
        self.name, self._image, self._size, self.stride = name, image, size, stride
        self.shapes = {"kernel": (size, size, image[2], filters), "bias": (filters,)}
        self.output = (*((side - size) // stride + 1 for side in image[:2]), filters)

    def numpy(self, *weights: np.ndarray) -> Callable[..., Any]:
        (kernel, bias), size, stride = weights, self._size, self.stride

        def forward(x: np.ndarray) -> np.ndarray:
            windows = sliding_window_view(x, (size, size), (1, 2))[:, ::stride, ::stride]
            return np.maximum(np.tensordot(windows, kernel, ((4, 5, 3), (0, 1, 2))) + bias, ZERO)

        return forward

    def keras(self, keras: Any) -> Any:
        from rl_coach_lite.networks.products import Conv2D

        sizes = self.output[2], self._size, self.stride
        layer = Conv2D(*sizes, activation="relu", kernel_initializer="zeros")
        layer.build((None, *self._image))
        return layer


class CellLayer(Layer):
    """Takes the state too, and gives the next one, which starts with the output."""

    def __init__(self, name: str, width: int, recurrence: Recurrence) -> None:
        units, self.is_lstm = recurrence.units, isinstance(recurrence, LSTM)
        columns = recurrence.gates * units
        self.name, self.output = name, (units,)
        self.shapes = {
            "kernel": (width, columns),
            "recurrent": (units, columns),
            "bias": (columns,) if self.is_lstm else (2, columns),
        }

    def initial(self, rng: np.random.Generator, gain: float | None) -> Weights:
        (width, columns), (units,) = self.shapes["kernel"], self.output
        kernel, recurrent = (
            np.hstack([_orthogonal(rows, units, rng) for _ in range(columns // units)])
            for rows in (width, units)
        )
        bias = np.zeros(self.shapes["bias"])
        bias[units : 2 * units] = self.is_lstm  # the forget gate starts open
        values = zip(self.shapes, (kernel, recurrent, bias), strict=True)
        return {part: np.ascontiguousarray(value, np.float32) for part, value in values}

    def numpy(self, *weights: np.ndarray) -> Callable[..., Any]:
        (kernel, recurrent, bias), (n,) = weights, self.output

        def lstm(x: np.ndarray, state: np.ndarray) -> np.ndarray:
            z = x.dot(kernel) + state[:, :n].dot(recurrent) + bias
            gate = _sigmoid(z)
            cell = gate[:, n : 2 * n] * state[:, n:] + gate[:, :n] * np.tanh(z[:, 2 * n : 3 * n])
            return np.concatenate([gate[:, 3 * n :] * np.tanh(cell), cell], 1)

        def gru(x: np.ndarray, state: np.ndarray) -> np.ndarray:
            new, old = x.dot(kernel) + bias[0], state.dot(recurrent) + bias[1]
            gate = _sigmoid(new[:, : 2 * n] + old[:, : 2 * n])
            candidate = np.tanh(new[:, 2 * n :] + gate[:, n:] * old[:, 2 * n :])
            return candidate + gate[:, :n] * (state - candidate)

        return lstm if self.is_lstm else gru

    def keras(self, keras: Any) -> Any:
        kind = keras.layers.LSTMCell if self.is_lstm else keras.layers.GRUCell
        cell = kind(*self.output, kernel_initializer="zeros", recurrent_initializer="zeros", seed=0)
        cell.build((None, self.shapes["kernel"][0]))
        return cell


class OwnLayer(Layer):
    """The user's Keras model. It is built only when it is needed, which imports TensorFlow."""

    flat = False

    def __init__(self, name: str, config: KerasModel, shape: Any, outputs: int = 0) -> None:
        self.name, self._recipe = name, (config.build, shape, outputs)

    def _build(self, seed: int) -> Any:
        from rl_coach_lite.networks.own import OwnModel

        return OwnModel(*self._recipe, seed)

    @cached_property
    def _acting(self) -> Any:
        from rl_coach_lite.networks.runtime import tf

        with tf.device("CPU"):
            return self._build(0)

    @cached_property
    def shapes(self) -> Shapes:  # type: ignore[override]
        return {str(index): tuple(v.shape) for index, v in enumerate(self._acting.weights)}

    @cached_property
    def output(self) -> tuple[int, ...]:  # type: ignore[override]
        return self._acting.output

    def initial(self, rng: np.random.Generator, gain: float | None) -> Weights:
        variables = self._build(int(rng.integers(2**31))).weights
        return {str(index): np.array(v.numpy()) for index, v in enumerate(variables)}

    def numpy(self, *weights: np.ndarray) -> Callable[..., Any]:
        return self._acting.bind(weights)

    def keras(self, keras: Any) -> Any:
        return self._build(0)


def _sigmoid(x: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.5 * x)  # cannot overflow


def _orthogonal(rows: int, columns: int, rng: np.random.Generator) -> np.ndarray:
    q, r = np.linalg.qr(rng.normal(size=(max(rows, columns), min(rows, columns))))
    q = q * np.sign(np.diag(r))
    return q if rows >= columns else q.T
