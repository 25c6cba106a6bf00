"""The Keras side of a network, and what every learner does with one."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.jobs import Weights
from rl_coach_lite.core.protocols import State
from rl_coach_lite.networks.network import CONVOLUTIONS, Network
from rl_coach_lite.networks.runtime import keras, tf

Tensor = Any


class Model:
    def __init__(self, network: Network, weights: Weights) -> None:
        self.network = network
        self.variables: dict[str, Any] = {}
        self._layers = []
        for index, (name, shape) in enumerate(network.kernels()):
            if len(shape) == 4:
                filters, size, stride = CONVOLUTIONS[index % len(CONVOLUTIONS)]
                layer = keras.layers.Conv2D(
                    filters, size, stride, activation="relu", kernel_initializer="zeros"
                )
                layer.build((None, None, None, shape[2]))
            else:
                activation = None if name == f"dense{len(network.hidden)}" else network.activation
                layer = keras.layers.Dense(shape[1], activation, kernel_initializer="zeros")
                layer.build((None, shape[0]))
            self._layers.append(layer)
            for part in ("kernel", "bias"):
                key = f"{network.name}/{name}/{part}"
                self.variables[key] = getattr(layer, part)
                self.variables[key].assign(weights[key])

    def __call__(self, inputs: Sequence[Tensor]) -> Tensor:
        layers, features = iter(self._layers), [inputs[0]]
        for image in inputs[1:]:
            x = tf.cast(image, tf.float32) * (1 / 255)
            for _ in CONVOLUTIONS:
                x = next(layers).call(x)
            features.append(tf.reshape(x, (x.shape[0], -1)))
        x = tf.concat(features, 1)
        for layer in layers:
            x = layer.call(x)
        return x

    def copy(self) -> "Model":
        return Model(self.network, Variables(self.variables).state())

    def follow(self, leader: "Model", rate: float | Tensor) -> None:
        """Moves a share `rate` of the way to `leader`."""
        for ours, theirs in zip(self.variables.values(), leader.variables.values(), strict=True):
            ours.assign((1 - rate) * ours.value + rate * theirs.value)


class Variables:
    """The saver of named variables."""

    def __init__(
        self, variables: Mapping[str, Any], restored: Callable[[], None] = lambda: None
    ) -> None:
        self.variables = variables
        self._restored = restored

    def state(self) -> State:
        return {name: np.array(variable.numpy()) for name, variable in self.variables.items()}

    def restore(self, state: State) -> None:
        ours = {name: tuple(variable.shape) for name, variable in self.variables.items()}
        theirs = {name: value.shape for name, value in state.items()}
        for name in {**ours, **theirs}:
            if ours.get(name) != theirs.get(name):
                raise InputError(
                    f"The stored networks do not fit this preset's: {name} has shape "
                    f"{theirs.get(name)} there and {ours.get(name)} here."
                )
        for name, variable in self.variables.items():
            variable.assign(state[name])
        self._restored()


class Optimiser:
    """Keras's Adam over some variables."""

    def __init__(
        self, variables: Sequence[Any], max_norm: float | None = None, epsilon: float = 1e-8
    ) -> None:
        self._variables = list(variables)
        self._max_norm = max_norm
        self.adam = keras.optimizers.Adam(epsilon=epsilon)
        self.adam.build(self._variables)

    def descend(self, tape: Any, loss: Tensor, learning_rate: Tensor) -> None:
        gradients = tape.gradient(loss, [variable.value for variable in self._variables])
        if self._max_norm:
            gradients, _ = tf.clip_by_global_norm(gradients, self._max_norm)
        self.adam.learning_rate = learning_rate
        self.adam.apply(gradients, self._variables)


class Fused:
    """Runs `step` on each of K stacked batches in one XLA call.

    `step(batch, settings)` returns a dict of tensors, which come back stacked, with the new
    values of the `published` variables. `finish(settings)` runs once, after the last batch.
    The shapes of the first call are fixed for all.
    """

    def __init__(
        self,
        step: Callable[[Any, Any], dict[str, Tensor]],
        finish: Callable[[Any], None],
        published: Mapping[str, Any],
    ) -> None:
        self._step, self._finish = step, finish
        self._published = published
        self._compiled: Any = None

    def __call__(self, batches: Any, settings: Mapping[str, float]) -> tuple[State, Weights]:
        arguments = batches, {name: np.float32(value) for name, value in settings.items()}
        flat = [tf.constant(array) for array in tf.nest.flatten(arguments)]
        if self._compiled is None:
            structure = tf.nest.map_structure(lambda _: None, arguments)

            def run(*tensors: Tensor) -> Any:
                return self._loop(*tf.nest.pack_sequence_as(structure, list(tensors)))

            function = tf.function(run, jit_compile=True, autograph=False)
            self._compiled = function.get_concrete_function(*flat)
        outputs, weights = self._compiled(*flat)
        return (
            {name: tensor.numpy() for name, tensor in outputs.items()},
            {name: weights[name].numpy() for name in self._published},
        )

    def _loop(self, batches: Any, settings: Any) -> Any:
        count = tf.nest.flatten(batches)[0].shape[0]
        shapes: dict[str, Any] = {}

        def body(k: Tensor, packed: Any) -> Any:
            outputs = self._step(tf.nest.map_structure(lambda x: x[k], batches), settings)
            shapes.update({name: value.shape for name, value in outputs.items()})
            row = tf.concat([tf.reshape(value, [-1]) for value in outputs.values()], 0)
            return k + 1, packed.write(k, row)

        start = 0, tf.TensorArray(tf.float32, count)
        packed = tf.while_loop(lambda k, _: k < count, body, start)[1].stack()
        self._finish(settings)
        parts = tf.split(packed, [shape.num_elements() for shape in shapes.values()], 1)
        outputs = {
            name: tf.reshape(part, (count, *shape))
            for (name, shape), part in zip(shapes.items(), parts, strict=True)
        }
        return outputs, {name: tf.identity(v.value) for name, v in self._published.items()}
