"""The Keras side of a network, and what every learner does with one."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.jobs import Weights
from rl_coach_lite.core.protocols import State
from rl_coach_lite.networks.compiling import Compiled
from rl_coach_lite.networks.network import Network
from rl_coach_lite.networks.parts import Recurrence
from rl_coach_lite.networks.runtime import keras, tf

Tensor = Any


class Model:
    def __init__(self, network: Network, weights: Weights) -> None:
        self.network = network
        self.variables: dict[str, Any] = {}
        self._layers = {layer: layer.keras(keras) for layer in network.layers}
        for layer, built in self._layers.items():
            for part, variable in zip(layer.shapes, built.weights, strict=True):
                self.variables[f"{layer.name}/{part}"] = variable
                variable.assign(weights[f"{layer.name}/{part}"])

    def __call__(
        self, inputs: Sequence[Tensor], states: Tensor = None, restart: Tensor = None
    ) -> Tensor:
        """A recurrent network takes the rows as sequences, one after the other. The first of each,
        and any with `restart`, go on from their own row of `states`."""
        x, layers = self._joined(inputs), self.network.trunk
        if self.network.recurrence:
            x, layers = self._unrolled(self.network.recurrence, x, states, restart), layers[1:]
        for layer in layers:
            x = self._layers[layer].call(x)
        return x

    def _joined(self, inputs: Sequence[Tensor]) -> Tensor:
        vector, plain = tf.convert_to_tensor(inputs[0]), self.network.plain
        scaled = [vector, *(tf.cast(image, tf.float32) * (1 / 255) for image in inputs[1:])]
        if self.network.whole:
            return scaled
        features = [vector if plain is None else _columns(vector, plain)]
        for source, columns, layers in self.network.branches:
            x = scaled[source] if source else _columns(vector, columns)
            for layer in layers:
                x = self._layers[layer].call(_flat(x) if layer.flat else x)
            features.append(_flat(x))
        return tf.concat(features, 1)

    def _unrolled(self, kind: Recurrence, x: Tensor, states: Tensor, restart: Tensor) -> Tensor:
        x, states, restart = (
            tf.unstack(tf.reshape(rows, (-1, kind.sequence, rows.shape[1])), axis=1)
            for rows in (x, states, restart[:, None])
        )
        cell, outputs = self._layers[self.network.trunk[0]], []
        state = tf.split(states[0], kind.vectors, 1)
        for features, stored, fresh in zip(x, states, restart, strict=True):
            pairs = zip(tf.split(stored, kind.vectors, 1), state, strict=True)
            output, state = cell.call(features, [tf.where(fresh, *pair) for pair in pairs])
            outputs.append(output)
        return tf.reshape(tf.stack(outputs, 1), (-1, kind.units))

    def copy(self) -> "Model":
        return Model(self.network, Variables(self.variables).state())

    def follow(self, leader: "Model", rate: float | Tensor) -> None:
        """Moves a share `rate` of the way to `leader`."""
        for ours, theirs in zip(self.variables.values(), leader.variables.values(), strict=True):
            ours.assign((1 - rate) * ours.value + rate * theirs.value)


def _flat(x: Tensor) -> Tensor:
    return tf.reshape(x, (x.shape[0], -1))


def _columns(vector: Tensor, columns: list[int]) -> Tensor:
    return tf.gather(vector, np.array(columns, np.int32), axis=1)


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
        self._variables = [variable for variable in variables if variable.trainable]
        self._max_norm = max_norm
        self.adam = keras.optimizers.Adam(epsilon=epsilon, name="adam")
        self.adam.build(self._variables)

    def descend(self, tape: Any, loss: Tensor, learning_rate: Tensor) -> None:
        gradients = tape.gradient(loss, [variable.value for variable in self._variables])
        if self._max_norm:
            gradients, _ = tf.clip_by_global_norm(gradients, self._max_norm)
        self.adam.learning_rate = learning_rate
        self.adam.apply(gradients, self._variables)


class Fused:
    """Runs `step` on each of `count` equal parts of some arrays, in one XLA call.

    `step(batch, settings)` returns a dict of tensors, which come back stacked, with the new
    values of the `published` variables. `finish(settings)` runs once, after the last batch.
    The shapes and the count of the first call are fixed for all.
    """

    def __init__(
        self,
        step: Callable[[Any, Any], dict[str, Tensor]],
        finish: Callable[[Any], None],
        published: Mapping[str, Any],
    ) -> None:
        self._step, self._finish = step, finish
        self._published = published
        self._compiled = Compiled(self._loop)

    def __call__(
        self, batches: Any, count: int, settings: Mapping[str, float]
    ) -> tuple[State, Weights]:
        self._count = count
        numbers = {name: np.float32(value) for name, value in settings.items()}
        outputs, weights = self._compiled(batches, numbers)
        return outputs, {name: weights[name] for name in self._published}

    def _loop(self, batches: Any, settings: Any) -> Any:
        count = self._count
        batches = tf.nest.map_structure(
            lambda x: tf.reshape(x, (count, x.shape[0] // count, *x.shape[1:])), batches
        )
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
