"""Keras's dense layer, with its gradient in the forms that XLA's CPU kernels do best."""

from typing import Any

from tensorflow.compiler.tf2xla.python.xla import optimization_barrier

from rl_coach_lite.networks.runtime import keras, tf


@tf.custom_gradient  # type: ignore[untyped-decorator]
def _settled(x: Any) -> Any:
    """`x`, which XLA must work out as it stands."""
    return optimization_barrier(x)[0], lambda upstream: upstream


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
