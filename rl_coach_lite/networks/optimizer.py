"""Gradient descent on Keras variables."""

import warnings
from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np

from rl_coach_lite.core.errors import CoachError
from rl_coach_lite.networks.lazy import Tensor, keras, tf

BETA_1 = 0.9
BETA_2 = 0.999


class Optimizer:
    """Adam (Kingma and Ba 2015) over some variables. `KerasLearner.add_optimizer` makes one.

    Args:
        variables: Those that are not trainable are left out.
        max_gradient_norm: If given, the gradients are scaled down to this joint norm at most.
        epsilon: Added to Adam's denominator.

    Attributes:
        gradient_norm: A variable with the joint norm of the last step's gradients, before any
            clipping.
    """

    def __init__(
        self,
        variables: Sequence[Any],
        max_gradient_norm: float | None = None,
        epsilon: float = 1e-8,
    ) -> None:
        self._trained = [variable for variable in variables if variable.trainable]
        self._max_gradient_norm = max_gradient_norm
        self._epsilon = epsilon
        self._steps = keras.Variable(np.int64(0), trainable=False)
        # A variable, since checkpoints hold it among the optimizer's.
        self._learning_rate = keras.Variable(np.float32(1e-3), trainable=False)
        self._moments = [(_zeros_like(each), _zeros_like(each)) for each in self._trained]
        self.gradient_norm = keras.Variable(np.float32(0), trainable=False)

    @property
    def variables(self) -> list[Any]:
        """Adam's own variables: its step count, its learning rate and its moments."""
        return [self._steps, self._learning_rate, *chain.from_iterable(self._moments)]

    def minimize(self, tape: Any, loss: Tensor, learning_rate: Tensor) -> None:
        """Takes one step down the gradient of a loss.

        Args:
            tape: The `tf.GradientTape` under which the loss was computed.
            loss: A scalar.
            learning_rate: For this step.

        Raises:
            CoachError: If the loss depends on none of the variables.
        """
        gradients = tape.gradient(loss, [variable.value for variable in self._trained])
        if all(gradient is None for gradient in gradients):
            raise CoachError(
                "The loss depends on none of its optimizer's variables. Call their networks, and "
                "compute the loss, inside `with tf.GradientTape() as tape:`."
            )
        norm = tf.linalg.global_norm(gradients)
        self.gradient_norm.assign(norm)
        if self._max_gradient_norm:
            gradients, _ = tf.clip_by_global_norm(gradients, self._max_gradient_norm, norm)
        self._apply(gradients, learning_rate)

    def _apply(self, gradients: Sequence[Tensor], learning_rate: Tensor) -> None:
        # Keras's Adam works out the step size anew for each variable. That makes a much larger
        # graph, which every run must trace before its first update.
        self._learning_rate.assign(learning_rate)
        steps = tf.cast(self._steps.value.assign_add(1), tf.float32)
        step_size = self._learning_rate.value * tf.sqrt(1 - BETA_2**steps) / (1 - BETA_1**steps)
        for variable, gradient, moments in zip(
            self._trained, gradients, self._moments, strict=True
        ):
            if gradient is None:
                warnings.warn(f"The loss does not depend on {variable.path}.", stacklevel=3)
                continue
            gradient = tf.convert_to_tensor(gradient)  # an embedding's is sparse
            mean = _move_towards(moments[0], gradient, 1 - BETA_1)
            square = _move_towards(moments[1], tf.square(gradient), 1 - BETA_2)
            change = mean * tf.cast(step_size, mean.dtype) / (tf.sqrt(square) + self._epsilon)
            variable.value.assign_sub(change, read_value=False)
            if variable.constraint is not None:
                variable.assign(variable.constraint(variable))


def _zeros_like(variable: Any) -> Any:
    return keras.Variable("zeros", variable.shape, variable.dtype, trainable=False)


def _move_towards(average: Any, value: Tensor, rate: float) -> Tensor:
    """Updates a moving average, and returns it."""
    old = average.value.read_value()
    new = old + (value - old) * rate
    average.value.assign(new, read_value=False)
    return new
