"""Keras's dense and convolution layers, with gradients in the forms that XLA runs fast on a CPU.

Importing this module imports TensorFlow.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rl_coach_lite.networks.lazy import Tensor
from rl_coach_lite.networks.runtime import device, keras, tf
from rl_coach_lite.networks.tf_private import optimization_barrier


class FastDense(keras.layers.Dense):  # type: ignore[misc]
    """Keras's `Dense`, with a faster gradient of its kernel."""

    def call(self, inputs: Tensor) -> Tensor:
        kernel = tf.convert_to_tensor(self.kernel.value)
        return self.activation(_matmul(inputs, kernel) + self.bias.value)


class NoisyDense(FastDense):
    """The Keras form of a `NoisyLayer`."""

    def build(self, input_shape: Sequence[int | None]) -> None:
        super().build(input_shape)
        self.kernel_std = self.add_weight(shape=self.kernel.shape, initializer="zeros")
        self.bias_std = self.add_weight(shape=self.bias.shape, initializer="zeros")

    def call(self, inputs: Tensor, noise: Tensor = None) -> Tensor:
        if noise is None:
            return super().call(inputs)
        # Left to itself, XLA takes these roots again for every weight.
        factors = _materialized(tf.sign(noise) * tf.sqrt(tf.abs(noise)))
        of_inputs, of_units = tf.split(factors, list(self.kernel.shape))
        kernel = self.kernel.value + self.kernel_std.value * of_inputs[:, None] * of_units
        bias = self.bias.value + self.bias_std.value * of_units
        return self.activation(_matmul(inputs, kernel) + bias)


class FastConv2D(keras.layers.Conv2D):  # type: ignore[misc]
    """Keras's `Conv2D` for a `ConvolutionLayer`, with faster gradients on a CPU."""

    def __init__(self, *args: Any, edge: np.ndarray | None = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._edge = edge

    def call(self, inputs: Tensor) -> Tensor:
        is_board = self._edge is not None
        if is_board:
            border = self.kernel_size[0] // 2
            inputs = tf.pad(inputs, [(0, 0), (border, border), (border, border), (0, 0)])
            inputs = tf.concat([inputs, tf.zeros_like(inputs[..., :1]) + self._edge], 3)
        if device() != "CPU":
            return super().call(inputs)
        kernel = tf.convert_to_tensor(self.kernel.value)
        outputs = _convolution(inputs, kernel, self.strides[0], as_product=is_board)
        return self.activation(outputs + self.bias.value)


@tf.custom_gradient  # type: ignore[untyped-decorator]
def _materialized(x: Tensor) -> Any:
    """`x`, which XLA must compute as written. Gradients pass through it."""
    return optimization_barrier(x), lambda upstream: upstream


def _transposed_matmul(a: Tensor, b: Tensor) -> Tensor:
    """aᵀb. Left to itself, XLA folds the transpose into a product that is up to 20 times slower."""
    if 1 in (a.shape[1], b.shape[1]):
        return tf.matmul(a, b, transpose_a=True)
    if a.shape[1] > b.shape[1]:
        return tf.transpose(_materialized(_transposed_matmul(b, a)))
    return tf.matmul(_materialized(tf.transpose(a)), b)


@tf.custom_gradient  # type: ignore[untyped-decorator]
def _matmul(x: Tensor, kernel: Tensor) -> Any:
    def gradients(upstream: Tensor) -> tuple[Tensor, Tensor]:
        return tf.matmul(upstream, kernel, transpose_b=True), _transposed_matmul(x, upstream)

    return tf.matmul(x, kernel), gradients


def _convolution(images: Tensor, kernel: Tensor, stride: int, as_product: bool) -> Tensor:
    """A convolution whose gradients are a matrix product and a plain convolution.

    Inside a loop, XLA has no fast code for the usual gradients. With `as_product` the outputs are a
    matrix product too, which is several times faster for wide windows on a small board.
    """
    size = kernel.shape[0]
    filters = kernel.shape[3]
    sides = [(side - size) // stride + 1 for side in images.shape[1:3]]

    @tf.custom_gradient  # type: ignore[untyped-decorator]
    def convolve(images: Tensor, kernel: Tensor) -> Any:
        def gradients(upstream: Tensor) -> tuple[Tensor, Tensor]:
            windows = _windows(images, size, stride, sides)
            of_kernel = _transposed_matmul(windows, tf.reshape(upstream, (-1, filters)))
            dilated = _dilated(upstream, size, stride, images.shape[1:3])
            flipped = tf.transpose(kernel[::-1, ::-1], (0, 1, 3, 2))
            of_images = tf.nn.conv2d(_materialized(dilated), _materialized(flipped), 1, "VALID")
            return of_images, tf.reshape(of_kernel, kernel.shape)

        if as_product:
            windows = _windows(images, size, stride, sides)
            outputs = tf.matmul(windows, tf.reshape(kernel, (-1, filters)))
            return tf.reshape(outputs, (-1, *sides, filters)), gradients
        return tf.nn.conv2d(images, kernel, stride, "VALID"), gradients

    return convolve(images, kernel)


def _windows(images: Tensor, size: int, stride: int, output_sides: Sequence[int]) -> Tensor:
    """A row for each place of the kernel, in the order of the kernel's own entries."""
    down, across = (stride * np.arange(side)[:, None] + np.arange(size) for side in output_sides)
    windows = tf.gather(tf.gather(images, down, axis=1), across, axis=3)
    return tf.reshape(tf.transpose(windows, (0, 1, 3, 2, 4, 5)), (-1, size**2 * images.shape[3]))


def _dilated(upstream: Tensor, size: int, stride: int, image_sides: Sequence[int]) -> Tensor:
    """With zeros between the entries and around them, as a transposed convolution needs."""
    rows, down, across, filters = upstream.shape
    gaps = [(0, 0), (0, 0), (0, stride - 1), (0, 0), (0, stride - 1), (0, 0)]
    dilated = tf.pad(upstream[:, :, None, :, None], gaps)
    dilated = tf.reshape(dilated, (rows, down * stride, across * stride, filters))
    dilated = dilated[:, : image_sides[0], : image_sides[1]]
    sides = zip(image_sides, dilated.shape[1:3], strict=True)
    edges = [(size - 1, wanted - present) for wanted, present in sides]
    return tf.pad(dilated, [(0, 0), *edges, (0, 0)])
