"""Keras's layers, with their gradients in the forms that XLA's CPU kernels do best."""

from typing import Any

import numpy as np

from rl_coach_lite.networks.runtime import device, keras, tf
from rl_coach_lite.networks.tf_private import optimization_barrier


@tf.custom_gradient  # type: ignore[untyped-decorator]
def _settled(x: Any) -> Any:
    """`x`, which XLA must work out as it stands."""
    return optimization_barrier(x), lambda upstream: upstream


def _over_rows(a: Any, b: Any) -> Any:
    """aᵀb. Left to itself, XLA folds the transpose into a product that is up to 20 times slower."""
    if 1 in (a.shape[1], b.shape[1]):
        return tf.matmul(a, b, transpose_a=True)
    if a.shape[1] > b.shape[1]:
        return tf.transpose(_settled(_over_rows(b, a)))
    return tf.matmul(_settled(tf.transpose(a)), b)


@tf.custom_gradient  # type: ignore[untyped-decorator]
def _product(x: Any, kernel: Any) -> Any:
    def gradient(upstream: Any) -> Any:
        return tf.matmul(upstream, kernel, transpose_b=True), _over_rows(x, upstream)

    return tf.matmul(x, kernel), gradient


class Dense(keras.layers.Dense):  # type: ignore[misc]
    def call(self, inputs: Any) -> Any:
        kernel = tf.convert_to_tensor(self.kernel.value)
        return self.activation(_product(inputs, kernel) + self.bias.value)


def _windows(images: Any, size: int, stride: int, sides: Any) -> Any:
    """A row for each place of the kernel, in the order of the kernel's own entries."""
    down, across = (stride * np.arange(side)[:, None] + np.arange(size) for side in sides)
    windows = tf.gather(tf.gather(images, down, axis=1), across, axis=3)
    return tf.reshape(tf.transpose(windows, (0, 1, 3, 2, 4, 5)), (-1, size**2 * images.shape[3]))


def _spread(upstream: Any, size: int, stride: int, sides: Any) -> Any:
    """With zeros between the entries and around them, as a transposed convolution needs."""
    rows, down, across, filters = upstream.shape
    gaps = [(0, 0), (0, 0), (0, stride - 1), (0, 0), (0, stride - 1), (0, 0)]
    spread = tf.pad(upstream[:, :, None, :, None], gaps)
    spread = tf.reshape(spread, (rows, down * stride, across * stride, filters))
    spread = spread[:, : sides[0], : sides[1]]
    edges = [(size - 1, side - had) for side, had in zip(sides, spread.shape[1:3], strict=True)]
    return tf.pad(spread, [(0, 0), *edges, (0, 0)])


def _convolution(images: Any, kernel: Any, stride: int) -> Any:
    """Inside a loop, XLA has no fast kernel for a convolution's gradients, so they are put as a
    matrix product and a plain convolution."""
    size = kernel.shape[0]

    @tf.custom_gradient  # type: ignore[untyped-decorator]
    def convolve(images: Any, kernel: Any) -> Any:
        def gradient(upstream: Any) -> Any:
            windows = _windows(images, size, stride, upstream.shape[1:3])
            of_kernel = _over_rows(windows, tf.reshape(upstream, (-1, kernel.shape[3])))
            spread = _spread(upstream, size, stride, images.shape[1:3])
            turned = tf.transpose(kernel[::-1, ::-1], (0, 1, 3, 2))
            of_images = tf.nn.conv2d(_settled(spread), _settled(turned), 1, "VALID")
            return of_images, tf.reshape(of_kernel, kernel.shape)

        return tf.nn.conv2d(images, kernel, stride, "VALID"), gradient

    return convolve(images, kernel)


class Conv2D(keras.layers.Conv2D):  # type: ignore[misc]
    def call(self, inputs: Any) -> Any:
        if device() != "CPU":
            return super().call(inputs)
        kernel = tf.convert_to_tensor(self.kernel.value)
        return self.activation(_convolution(inputs, kernel, self.strides[0]) + self.bias.value)
