"""A network's forward pass in NumPy."""

import numpy as np

from rl_coach_lite.core.jobs import Weights
from rl_coach_lite.core.protocols import Inputs
from rl_coach_lite.networks.network import Network

PIXEL = np.float32(1 / 255)


class Forward:
    def __init__(self, network: Network, weights: Weights) -> None:
        self._network = network
        self._branches = [
            (source, columns, [(layer.flat, layer.bind(weights)) for layer in layers])
            for source, columns, layers in network.branches
        ]
        self._trunk = [layer.bind(weights) for layer in network.trunk]
        self._joins = bool(self._branches or network.whole)

    def __call__(self, inputs: Inputs) -> np.ndarray:
        x = self._joined(inputs) if self._joins else inputs[0]
        for layer in self._trunk:
            x = layer(x)
        return x

    def step(self, inputs: Inputs, state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The outputs, and the recurrent state after them."""
        if self._network.recurrence is None:
            return self(inputs), state
        cell, *layers = self._trunk
        state = cell(self._joined(inputs), state)
        x = state[:, : self._network.recurrence.units]
        for layer in layers:
            x = layer(x)
        return x, state

    def _joined(self, inputs: Inputs) -> np.ndarray:
        vector, plain = inputs[0], self._network.plain
        if self._network.whole:
            return [vector, *(image * PIXEL for image in inputs[1:])]  # type: ignore[return-value]
        features = [vector if plain is None else vector[:, plain]]
        for source, columns, layers in self._branches:
            x = inputs[source] * PIXEL if source else vector[:, columns]
            for flat, layer in layers:
                x = layer(x.reshape(len(x), -1) if flat else x)
            features.append(x.reshape(len(x), -1))
        return np.concatenate(features, 1)
