"""A network's description, its first weights and its NumPy forward pass."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.jobs import Weights
from rl_coach_lite.core.protocols import Inputs

Activation = Literal["relu", "tanh"]
Forward = Callable[[Inputs], np.ndarray]
CONVOLUTIONS = ((32, 8, 4), (64, 4, 2), (64, 3, 1))  # filters, size, stride (Mnih et al. 2015)


@dataclass(frozen=True)
class Network:
    """A convolutional encoder per image, joined with the vector, then dense layers."""

    name: str
    inputs: tuple[tuple[int, ...], ...]
    hidden: tuple[int, ...]
    outputs: int
    activation: Activation
    output_gain: float | None = None
    """With a gain, weights start orthogonal; without, uniform within 1 / sqrt(inputs)."""

    def kernels(self) -> Iterator[tuple[str, tuple[int, ...]]]:
        """Each layer's name and the shape of its kernel."""
        width = self.inputs[0][0]
        for image, (rows, columns, channels) in enumerate(self.inputs[1:]):
            for depth, (filters, size, stride) in enumerate(CONVOLUTIONS):
                yield f"image{image}_{depth}", (size, size, channels, filters)
                rows, columns = (rows - size) // stride + 1, (columns - size) // stride + 1
                channels = filters
            width += rows * columns * channels
        for depth, units in enumerate((*self.hidden, self.outputs)):
            yield f"dense{depth}", (width, units)
            width = units

    @cached_property
    def _layers(self) -> list[tuple[str, tuple[int, ...]]]:
        return [(f"{self.name}/{layer}", shape) for layer, shape in self.kernels()]

    def initial(self, rng: np.random.Generator) -> Weights:
        weights = {}
        for layer, shape in self.kernels():
            fan_in, units = int(np.prod(shape[:-1])), shape[-1]
            if self.output_gain is None:
                bound = fan_in**-0.5
                kernel, bias = rng.uniform(-bound, bound, shape), rng.uniform(-bound, bound, units)
            else:
                gain = self.output_gain if layer == f"dense{len(self.hidden)}" else 2**0.5
                kernel, bias = gain * _orthogonal(fan_in, units, rng), np.zeros(units)
            weights[f"{self.name}/{layer}/kernel"] = kernel.reshape(shape).astype(np.float32)
            weights[f"{self.name}/{layer}/bias"] = bias.astype(np.float32)
        return weights

    def bind(self, weights: Weights) -> Forward:
        """The forward pass with these weights."""
        layers = []
        for name, shape in self._layers:
            if (stored := np.shape(weights.get(f"{name}/kernel", ()))) != shape:
                raise InputError(
                    f"The stored networks do not fit this preset's: {name}/kernel has shape "
                    f"{stored} there and {shape} here."
                )
            layers.append((weights[f"{name}/kernel"], weights[f"{name}/bias"]))
        encoders = len(CONVOLUTIONS) * (len(self.inputs) - 1)
        *hidden, (last_kernel, last_bias) = layers[encoders:]
        relu, zero = self.activation == "relu", np.float32(0)

        def forward(inputs: Inputs) -> np.ndarray:
            x = inputs[0]
            if encoders:
                remaining = iter(layers)
                x = np.concatenate([x, *(_encode(image, remaining) for image in inputs[1:])], 1)
            for kernel, bias in hidden:
                x = x.dot(kernel)
                x += bias
                x = np.maximum(x, zero, out=x) if relu else np.tanh(x, out=x)
            return x.dot(last_kernel) + last_bias

        return forward


def _orthogonal(rows: int, columns: int, rng: np.random.Generator) -> np.ndarray:
    q, r = np.linalg.qr(rng.normal(size=(max(rows, columns), min(rows, columns))))
    q = q * np.sign(np.diag(r))
    return q if rows >= columns else q.T


def _encode(image: np.ndarray, layers: Iterator[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    x = image * np.float32(1 / 255)
    for (_, size, stride), (kernel, bias) in zip(CONVOLUTIONS, layers, strict=False):
        windows = sliding_window_view(x, (size, size), (1, 2))[:, ::stride, ::stride]
        x = np.maximum(np.tensordot(windows, kernel, ((4, 5, 3), (0, 1, 2))) + bias, 0)
    return x.reshape(len(x), -1)
