"""The kinds of layer in a `Network`. Each has first weights, a NumPy form and a Keras form.

The Keras forms are imported only when they are built, since that imports TensorFlow.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.jobs import Weights
from rl_coach_lite.core.products import convolve, dot
from rl_coach_lite.networks.lazy import keras, tf
from rl_coach_lite.networks.parts import LSTM, KerasModel, Recurrence
from rl_coach_lite.networks.user_model import UserModel

Activation = Literal["relu", "tanh"]
"""The nonlinearity of a network's hidden layers."""
Shapes = dict[str, tuple[int, ...]]
ZERO = np.float32(0)


class Layer(ABC):
    """The description of one layer, without weights."""

    name: str
    shapes: Shapes  # of its weights, in the order of its Keras form's
    output: tuple[int, ...]  # the shape of one row's
    flat = True  # it takes an image flattened
    noise_size = 0  # the standard normal numbers in one draw of its noise

    def initial(self, rng: np.random.Generator, gain: float | None) -> Weights:
        """Returns first weights: orthogonal at the scale `gain`, or without one, uniform."""
        shape = self.shapes["kernel"]
        fan_in = math.prod(shape[:-1])
        units = shape[-1]
        if gain is None:
            bound = fan_in**-0.5
            kernel = rng.uniform(-bound, bound, shape)
            bias = rng.uniform(-bound, bound, units)
        else:
            kernel = gain * _orthogonal(fan_in, units, rng).reshape(shape)
            bias = np.zeros(units)
        return {"kernel": kernel.astype(np.float32), "bias": bias.astype(np.float32)}

    def bind(self, weights: Weights) -> Callable[..., Any]:
        """Returns the NumPy form with its own among `weights`, which must have the right shapes."""
        own = []
        for part, shape in self.shapes.items():
            name = f"{self.name}/{part}"
            if name not in weights:
                raise InputError(
                    f"The stored networks do not fit this preset's: they lack {name}. An agent of "
                    "your own must add each network that its actor runs with publish=True."
                )
            if weights[name].shape != shape:
                raise InputError(
                    f"The stored networks do not fit this preset's: {name} has shape "
                    f"{weights[name].shape} there and {shape} here."
                )
            own.append(weights[name])
        return self.numpy_form(*own)

    @abstractmethod
    def numpy_form(self, *weights: np.ndarray) -> Callable[..., Any]:
        """Returns the layer as a function of arrays, given its weights in the order of `shapes`."""

    @abstractmethod
    def keras_form(self) -> Any:
        """Returns the layer as a built Keras layer, with any weights."""


class DenseLayer(Layer):
    """A fully connected layer."""

    def __init__(self, name: str, width: int, units: int, activation: Activation | None) -> None:
        self.name = name
        self.shapes = {"kernel": (width, units), "bias": (units,)}
        self.output = (units,)
        self.activation = activation

    def numpy_form(self, *weights: np.ndarray) -> Callable[..., Any]:
        kernel, bias = weights
        bias = bias[None]  # for a single row, that spares NumPy the broadcast
        activation = self.activation

        def forward(x: np.ndarray) -> np.ndarray:
            x = dot(x, kernel)
            x += bias
            if activation is None:
                return x
            if activation == "relu":
                return np.maximum(x, ZERO, out=x)
            return np.tanh(x, out=x)

        return forward

    def keras_form(self) -> Any:
        from rl_coach_lite.networks.fast_layers import FastDense

        width, units = self.shapes["kernel"]
        layer = FastDense(units, self.activation, kernel_initializer="zeros")
        layer.build((None, width))
        return layer


class ConvolutionLayer(Layer):
    """A convolution with square windows and ReLU.

    With a `border`, the image is padded with so many zeros, and gains a channel that marks the
    cells just outside it. That tells a board's edge from its empty cells.

    With `motion`, the kernel is for the changes between channels, times `motion`, and the last
    channel. That is a linear map of the channels, so it is applied to the kernel and costs nothing.
    """

    flat = False

    def __init__(
        self,
        name: str,
        image: tuple[int, ...],
        filters: int,
        size: int,
        stride: int,
        border: int,
        motion: float,
    ) -> None:
        height, width, channels = image
        self._edge = None
        if border:
            ring = np.pad(np.zeros((height, width), np.float32), 1, constant_values=1)
            self._edge = np.pad(ring, border - 1)[None, :, :, None]
            height += 2 * border
            width += 2 * border
            channels += 1
        self.name = name
        self.shapes = {"kernel": (size, size, channels, filters), "bias": (filters,)}
        self.output = ((height - size) // stride + 1, (width - size) // stride + 1, filters)
        self.stride = stride
        self._padded_image = (height, width, channels)
        self._size = size
        self._border = border
        self._mixing = _changes(channels, motion) if motion else None

    def numpy_form(self, *weights: np.ndarray) -> Callable[..., Any]:
        kernel, bias = weights
        if self._mixing is not None:
            kernel = self._mixing @ kernel
        size = self._size
        stride = self.stride
        border = self._border
        edge = self._edge

        def forward(x: np.ndarray) -> np.ndarray:
            if edge is not None:
                x = np.pad(x, ((0, 0), (border, border), (border, border), (0, 0)))
                x = np.concatenate([x, np.zeros_like(x[..., :1]) + edge], 3)
            x = x.copy()  # into C order, since the windows of a stack of frames are slow to gather
            windows = sliding_window_view(x, (size, size), (1, 2))[:, ::stride, ::stride]
            return np.maximum(convolve(windows, kernel) + bias, ZERO)

        return forward

    def keras_form(self) -> Any:
        from rl_coach_lite.networks.fast_layers import FastConv2D

        filters = self.output[2]
        layer = FastConv2D(
            filters,
            self._size,
            self.stride,
            edge=self._edge,
            mixing=self._mixing,
            activation="relu",
            kernel_initializer="zeros",
        )
        layer.build((None, *self._padded_image))
        return layer


class CellLayer(Layer):
    """An LSTM or GRU cell. It takes a state too, and gives the next one, which starts with its
    output."""

    def __init__(self, name: str, width: int, recurrence: Recurrence) -> None:
        columns = recurrence.gates * recurrence.units
        self.name = name
        self.is_lstm = isinstance(recurrence, LSTM)
        self.shapes = {
            "kernel": (width, columns),
            "recurrent": (recurrence.units, columns),
            "bias": (columns,) if self.is_lstm else (2, columns),
        }
        self.output = (recurrence.units,)

    def initial(self, rng: np.random.Generator, gain: float | None) -> Weights:
        width, columns = self.shapes["kernel"]
        (units,) = self.output
        gates = range(columns // units)
        weights = {
            "kernel": np.hstack([_orthogonal(width, units, rng) for _ in gates]),
            "recurrent": np.hstack([_orthogonal(units, units, rng) for _ in gates]),
            "bias": np.zeros(self.shapes["bias"]),
        }
        if self.is_lstm:
            weights["bias"][units : 2 * units] = 1  # the forget gate starts open
        return {part: np.ascontiguousarray(value, np.float32) for part, value in weights.items()}

    def numpy_form(self, *weights: np.ndarray) -> Callable[..., Any]:
        kernel, recurrent, bias = weights
        (n,) = self.output

        def lstm(x: np.ndarray, state: np.ndarray) -> np.ndarray:
            # The columns are the input gate, the forget gate, the candidate and the output gate.
            sums = dot(x, kernel) + dot(state[:, :n], recurrent) + bias
            gates = _sigmoid(sums)
            candidate = np.tanh(sums[:, 2 * n : 3 * n])
            cell = gates[:, n : 2 * n] * state[:, n:] + gates[:, :n] * candidate
            return np.concatenate([gates[:, 3 * n :] * np.tanh(cell), cell], 1)

        def gru(x: np.ndarray, state: np.ndarray) -> np.ndarray:
            # The columns are the update gate, the reset gate and the candidate.
            from_input = dot(x, kernel) + bias[0]
            from_state = dot(state, recurrent) + bias[1]
            gates = _sigmoid(from_input[:, : 2 * n] + from_state[:, : 2 * n])
            candidate = np.tanh(from_input[:, 2 * n :] + gates[:, n:] * from_state[:, 2 * n :])
            return candidate + gates[:, :n] * (state - candidate)

        return lstm if self.is_lstm else gru

    def keras_form(self) -> Any:
        kind = keras.layers.LSTMCell if self.is_lstm else keras.layers.GRUCell
        cell = kind(*self.output, kernel_initializer="zeros", recurrent_initializer="zeros", seed=0)
        cell.build((None, self.shapes["kernel"][0]))
        return cell


class UserModelLayer(Layer):
    """A user's Keras model. Even its shapes and its NumPy form need TensorFlow."""

    flat = False

    def __init__(self, name: str, config: KerasModel, shape: Any, outputs: int = 0) -> None:
        self.name = name
        self._config = config
        self._input_shape = shape
        self._outputs = outputs

    @cached_property
    def shapes(self) -> Shapes:  # type: ignore[override]
        variables = self._acting_model.weights
        return {str(index): tuple(variable.shape) for index, variable in enumerate(variables)}

    @cached_property
    def output(self) -> tuple[int, ...]:  # type: ignore[override]
        return self._acting_model.output

    def initial(self, rng: np.random.Generator, gain: float | None) -> Weights:
        variables = self._build(seed=int(rng.integers(2**31))).weights
        return {str(index): np.array(variable.numpy()) for index, variable in enumerate(variables)}

    def numpy_form(self, *weights: np.ndarray) -> Callable[..., Any]:
        return self._acting_model.bind(weights)

    def keras_form(self) -> Any:
        return self._build(seed=0)

    @cached_property
    def _acting_model(self) -> UserModel:
        with tf.device("CPU"):
            return self._build(seed=0)

    def _build(self, seed: int) -> UserModel:
        return UserModel(self._config.build, self._input_shape, self._outputs, seed)


def _changes(frames: int, gain: float) -> np.ndarray:
    """The matrix that takes a pixel's frames to their changes, times `gain`, and the last frame."""
    identity = np.eye(frames, dtype=np.float32)
    return np.hstack([gain * np.diff(identity), identity[:, -1:]])


def _sigmoid(x: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.5 * x)  # cannot overflow


def _orthogonal(rows: int, columns: int, rng: np.random.Generator) -> np.ndarray:
    """A random matrix whose rows or columns, whichever are fewer, are orthonormal."""
    q, r = np.linalg.qr(rng.normal(size=(max(rows, columns), min(rows, columns))))
    q = q * np.sign(np.diag(r))
    return q if rows >= columns else q.T
