"""Gradient descent on Keras variables."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rl_coach_lite.core.errors import CoachError
from rl_coach_lite.networks.lazy import Tensor, keras, tf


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
        self._adam = keras.optimizers.Adam(epsilon=epsilon, name="adam")
        self._adam.build(self._trained)
        self.gradient_norm = keras.Variable(np.float32(0), trainable=False)

    @property
    def variables(self) -> list[Any]:
        """Adam's own variables: its step count, its learning rate and its moments."""
        return self._adam.variables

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
        self._adam.learning_rate = learning_rate
        self._adam.apply(gradients, self._trained)
