"""A network as Keras layers, for learning."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rl_coach_lite.core.jobs import Weights
from rl_coach_lite.networks.lazy import Tensor, tf
from rl_coach_lite.networks.network import Network
from rl_coach_lite.networks.parts import Recurrence


class KerasNetwork:
    """A `Network` built from Keras layers. `KerasLearner.add_network` makes one.

    Args:
        network: What to build.
        weights: Its first weights, as from `network.initial(rng)`.

    Attributes:
        network: Its description.
        variables: Its Keras variables, under the names that its weights have.
    """

    def __init__(self, network: Network, weights: Weights) -> None:
        self.network = network
        self.variables: dict[str, Any] = {}
        self._keras_layers = {layer: layer.keras_form() for layer in network.layers}
        for layer, keras_layer in self._keras_layers.items():
            for part, variable in zip(layer.shapes, keras_layer.weights, strict=True):
                name = f"{layer.name}/{part}"
                variable.assign(weights[name])
                self.variables[name] = variable

    def __call__(
        self,
        inputs: Sequence[Tensor],
        states: Tensor = None,
        restart: Tensor = None,
        noise: Tensor = None,
    ) -> Tensor:
        """Returns the outputs, of shape [rows, outputs].

        Args:
            inputs: The vectors, then any images, as in `batch.inputs`.
            states: For a recurrent network, each row's state before its decision. The rows are
                taken as sequences, one after the other, and each starts from its first row's.
            restart: For a recurrent network, the rows that start from their own state too.
            noise: For a noisy network, `network.noise_size` standard normal numbers, which all the
                rows share. Without them it has its mean weights.
        """
        x = self._features(inputs)
        layers = self.network.trunk
        if noise is not None:
            shares = tf.split(noise, [layer.noise_size for layer in layers])
            for layer, share in zip(layers, shares, strict=True):
                x = self._keras_layers[layer].call(x, share)
            return x
        if self.network.recurrence:
            x = self._unroll(self.network.recurrence, x, states, restart)
            layers = layers[1:]
        for layer in layers:
            x = self._keras_layers[layer].call(x)
        return x

    def soft_update(self, source: "KerasNetwork", rate: float | Tensor) -> None:
        """Moves these weights towards another network's: w = (1 - rate) w + rate w_source.

        Args:
            source: A network of the same shape, usually the one whose target this is.
            rate: The share of the way to go. With 1, this becomes a copy.
        """
        for ours, theirs in zip(self.variables.values(), source.variables.values(), strict=True):
            ours.assign((1 - rate) * ours.value + rate * theirs.value)

    def _features(self, inputs: Sequence[Tensor]) -> Tensor:
        """What the trunk takes: the columns without an encoder, then each encoder's features."""
        vector = tf.convert_to_tensor(inputs[0])
        scaled = [vector, *(tf.cast(image, tf.float32) * (1 / 255) for image in inputs[1:])]
        if self.network.model:
            return scaled
        unencoded = self.network.unencoded_columns
        features = [vector if unencoded is None else _columns(vector, unencoded)]
        for source, columns, layers in self.network.branches:
            x = scaled[source] if source else _columns(vector, columns)
            for layer in layers:
                x = self._keras_layers[layer].call(_flatten(x) if layer.flat else x)
            features.append(_flatten(x))
        return tf.concat(features, 1)

    def _unroll(self, recurrence: Recurrence, x: Tensor, states: Tensor, restart: Tensor) -> Tensor:
        """Runs the recurrent cell along all the sequences at once."""

        def by_time(rows: Tensor) -> list[Tensor]:
            sequences = tf.reshape(rows, (-1, recurrence.sequence, rows.shape[1]))
            return tf.unstack(sequences, axis=1)

        cell = self._keras_layers[self.network.trunk[0]]
        stored_states = by_time(states)
        state = tf.split(stored_states[0], recurrence.vectors, 1)
        outputs = []
        times = zip(by_time(x), stored_states, by_time(restart[:, None]), strict=True)
        for features, stored, restarts in times:
            pairs = zip(tf.split(stored, recurrence.vectors, 1), state, strict=True)
            state = [tf.where(restarts, own, carried) for own, carried in pairs]
            output, state = cell.call(features, state)
            outputs.append(output)
        return tf.reshape(tf.stack(outputs, 1), (-1, recurrence.units))


def _flatten(x: Tensor) -> Tensor:
    return tf.reshape(x, (x.shape[0], -1))


def _columns(vector: Tensor, columns: list[int]) -> Tensor:
    return tf.gather(vector, np.array(columns, np.int32), axis=1)
