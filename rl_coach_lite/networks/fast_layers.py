"""Keras's dense and convolution layers, with gradients in the forms that XLA runs fast on a CPU.

Importing this module imports TensorFlow.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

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

    def __init__(
        self,
        *args: Any,
        edge: np.ndarray | None = None,
        mixing: np.ndarray | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(*args, **kwargs)
        self._edge = edge
        self._mixing = mixing

    def call(self, inputs: Tensor) -> Tensor:
        if self._edge is not None:
            border = self.kernel_size[0] // 2
            inputs = tf.pad(inputs, [(0, 0), (border, border), (border, border), (0, 0)])
            inputs = tf.concat([inputs, tf.zeros_like(inputs[..., :1]) + self._edge], 3)
        kernel = tf.convert_to_tensor(self.kernel.value)
        if self._mixing is not None:
            kernel = tf.matmul(self._mixing, kernel)
        if device() == "CPU":
            outputs = _convolution(inputs, kernel, self.strides[0])
        else:
            outputs = self.convolution_op(inputs, kernel)
        return self.activation(outputs + self.bias.value)


@tf.custom_gradient  # type: ignore[untyped-decorator]
def _materialized(x: Tensor) -> Any:
    """`x`, which XLA must compute as written. Gradients pass through it."""
    return optimization_barrier(x), lambda upstream: upstream


def _transposed_matmul(a: Tensor, b: Tensor) -> Tensor:
    """aᵀb. Left to itself, XLA folds the transpose into a product that is up to 20 times slower."""
    if 1 in (a.shape[1], b.shape[1]):
        return tf.matmul(a, b, transpose_a=True)
    # Transpose whatever is smaller: `a`, or else `b` and the product.
    rows = a.shape[0]
    if a.shape[1] > b.shape[1] and rows >= b.shape[1]:
        return tf.transpose(_materialized(_transposed_matmul(b, a)))
    return tf.matmul(_materialized(tf.transpose(a)), b)


@tf.custom_gradient  # type: ignore[untyped-decorator]
def _matmul(x: Tensor, kernel: Tensor) -> Any:
    def gradients(upstream: Tensor) -> tuple[Tensor, Tensor]:
        return tf.matmul(upstream, kernel, transpose_b=True), _transposed_matmul(x, upstream)

    return tf.matmul(x, kernel), gradients


def _convolution(images: Tensor, kernel: Tensor, stride: int) -> Tensor:
    """A convolution as a matrix product over the windows, which its gradient uses again.

    Inside a loop, XLA has no fast code for the usual gradients.
    """
    size = kernel.shape[0]
    filters = kernel.shape[3]
    sides = [(side - size) // stride + 1 for side in images.shape[1:3]]

    @tf.custom_gradient  # type: ignore[untyped-decorator]
    def convolve(images: Tensor, kernel: Tensor) -> Any:
        windows = _windows(images, size, stride)

        def gradients(upstream: Tensor) -> tuple[Tensor, Tensor]:
            of_kernel = _transposed_matmul(windows, tf.reshape(upstream, (-1, filters)))
            of_images = _gradient_of_images(upstream, kernel, stride, images.shape)
            return of_images, tf.reshape(of_kernel, kernel.shape)

        outputs = tf.matmul(windows, tf.reshape(kernel, (-1, filters)))
        return tf.reshape(outputs, (-1, *sides, filters)), gradients

    return convolve(images, kernel)


def _windows(images: Tensor, size: int, stride: int) -> Tensor:
    """A row for each place of the kernel, in the order of the kernel's own entries."""
    rows, height, width, channels = images.shape
    # Neighbouring pixels that are always in the same windows are copied as one piece.
    piece = math.gcd(size, stride, width)
    numbers = np.arange(height * width, dtype=np.int32).reshape(height, width) // piece
    in_image = sliding_window_view(numbers, (size, size))[::stride, ::stride, :, ::piece]
    in_batch = tf.range(rows)[:, None] * (height * width // piece) + in_image.ravel()
    pieces = _materialized(tf.reshape(images, (-1, piece * channels)))
    windows = _materialized(tf.gather(pieces, tf.reshape(in_batch, [-1])))
    return tf.reshape(windows, (-1, size**2 * channels))


def _gradient_of_images(
    upstream: Tensor, kernel: Tensor, stride: int, images_shape: Sequence[int]
) -> Tensor:
    """Takes each window's gradient as one product, and adds them up where the windows overlap.

    The image is cut into tiles of the stride's size, so that each window starts one tile further.
    """
    rows, down, across, filters = upstream.shape
    size, _, channels, _ = kernel.shape
    reach = math.ceil(size / stride)  # of a window, in tiles
    spare = (0, reach * stride - size)
    kernel = tf.pad(kernel, [spare, spare, (0, 0), (0, 0)])
    kernel = tf.reshape(kernel, (reach, stride, reach, stride * channels, filters))
    kernel = tf.reshape(tf.transpose(kernel, (4, 0, 2, 1, 3)), (filters, -1))
    windows = tf.matmul(tf.reshape(upstream, (-1, filters)), _materialized(kernel))
    windows = tf.reshape(windows, (rows, down, across, reach, reach, -1))

    shifted = []
    for i, j in np.ndindex(reach, reach):
        margins = [(0, 0), (i, reach - 1 - i), (j, reach - 1 - j), (0, 0)]
        shifted.append(tf.pad(windows[:, :, :, i, j], margins))
    tiles = _materialized(tf.add_n(shifted))
    _, down, across, _ = tiles.shape
    tiles = tf.reshape(tiles, (rows, down, across, stride, stride * channels))
    images = tf.reshape(tf.transpose(tiles, (0, 1, 3, 2, 4)), (rows, down * stride, -1, channels))

    # The tiles may end before the image's edge, or beyond it.
    _, height, width, _ = images_shape
    images = images[:, :height, :width]
    unseen = [(0, 0), (0, height - images.shape[1]), (0, width - images.shape[2]), (0, 0)]
    return tf.pad(images, unseen)
