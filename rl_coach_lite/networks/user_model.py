"""Builds a user's Keras model, checks it, and runs it for an actor."""

import inspect
import random
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from rl_coach_lite.core.config_data import code_name
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.networks.lazy import Tensor, keras, tf


class UserModel:
    """The model that a `KerasModel`'s function returns.

    Args:
        build: That function.
        shape: An encoder's input shape, or for a whole network the list of its inputs' shapes.
        outputs: The units of a whole network's last layer, or 0 for an encoder.
        seed: Of its first weights.
    """

    def __init__(self, build: Callable[..., Any], shape: Any, outputs: int, seed: int) -> None:
        name = f"The KerasModel of {code_name(build)}"
        if outputs:
            arguments = {"shapes": shape, "outputs": outputs}
            example = [tf.zeros((2, *each)) for each in shape]
        else:
            arguments = {"shape": shape}
            example = tf.zeros((2, *shape))
        try:
            inspect.signature(build).bind(*arguments)
        except TypeError:
            raise InputError(f"{name} must take ({', '.join(arguments)}) here.") from None

        random_state = random.getstate()
        random.seed(seed)  # from which Keras seeds its initializers
        try:
            self._model = build(*arguments.values())
            if not isinstance(self._model, keras.Layer):
                raise InputError(f"{name} must be a keras.Model, not {self._model!r:.80}.")
            result = self.call(example)  # creates any weights that wait for a first input
        finally:
            random.setstate(random_state)
        if not tf.is_tensor(result) or (outputs and result.shape[1:] != (outputs,)):
            got = f"shape {result.shape[1:]}" if tf.is_tensor(result) else "several"
            raise InputError(f"{name} must have one output of {outputs or 'any'} units, not {got}.")

        self.output: tuple[int, ...] = tuple(result.shape[1:])
        self.weights = self._model.weights
        signature = tf.nest.map_structure(lambda x: tf.TensorSpec((None, *x.shape[1:])), example)
        self._traced = tf.function(self.call, input_signature=[signature])
        self._loaded_weights: Sequence[np.ndarray] = ()

    def call(self, inputs: Any) -> Tensor:
        """Runs the model on tensors, as in inference."""
        return self._model(inputs, training=False)

    def bind(self, weights: Sequence[np.ndarray]) -> Callable[[Any], np.ndarray]:
        """Returns the model with these weights, as a function of NumPy arrays."""

        def forward(inputs: Any) -> np.ndarray:
            # Several such functions, with different weights, share the one model.
            if self._loaded_weights is not weights:
                self._model.set_weights(weights)
                self._loaded_weights = weights
            with tf.device("CPU"):
                return np.array(self._traced(inputs))

        return forward
