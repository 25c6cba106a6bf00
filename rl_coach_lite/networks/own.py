"""Builds and checks a user's Keras model."""

import inspect
import random
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from rl_coach_lite.core.config import code_name
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.networks.runtime import keras, tf


class OwnModel:
    """An encoder for one `shape`, or with `outputs` a whole network for a list of them."""

    def __init__(self, build: Callable[..., Any], shape: Any, outputs: int, seed: int) -> None:
        name, before = f"The KerasModel of {code_name(build)}", random.getstate()
        arguments = {"shapes": shape, "outputs": outputs} if outputs else {"shape": shape}
        try:
            inspect.signature(build).bind(*arguments)
        except TypeError:
            raise InputError(f"{name} must take ({', '.join(arguments)}) here.") from None
        random.seed(seed)  # from which Keras seeds its initialisers
        try:
            self._model = build(*arguments.values())
            if not isinstance(self._model, keras.Layer):
                raise InputError(f"{name} must be a keras.Model, not {self._model!r:.80}.")
            blank = [tf.zeros((2, *s)) for s in shape] if outputs else tf.zeros((2, *shape))
            result = self.call(blank)
        finally:
            random.setstate(before)
        if not tf.is_tensor(result) or (outputs and result.shape[1:] != (outputs,)):
            got = f"shape {result.shape[1:]}" if tf.is_tensor(result) else "several"
            raise InputError(f"{name} must have one output of {outputs or 'any'} units, not {got}.")
        self.output, self.weights = tuple(result.shape[1:]), self._model.weights
        signature = tf.nest.map_structure(lambda x: tf.TensorSpec((None, *x.shape[1:])), blank)
        self._traced = tf.function(self.call, input_signature=[signature])
        self._loaded: Sequence[np.ndarray] = ()

    def call(self, inputs: Any) -> Any:
        return self._model(inputs, training=False)

    def bind(self, weights: Sequence[np.ndarray]) -> Callable[[Any], np.ndarray]:
        def forward(inputs: Any) -> np.ndarray:
            if self._loaded is not weights:
                self._model.set_weights(weights)
                self._loaded = weights
            with tf.device("CPU"):
                return np.array(self._traced(inputs))

        return forward
