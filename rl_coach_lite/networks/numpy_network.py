"""A network's forward pass in NumPy, for acting."""

from typing import Any

import numpy as np

from rl_coach_lite.core.jobs import Weights
from rl_coach_lite.core.protocols import Inputs
from rl_coach_lite.networks.network import Network

PIXEL = np.float32(1 / 255)
ROWS_PER_PASS = 1024  # more would not stay in the processor's cache
IMAGES_PER_PASS = 16  # nor would the windows of their convolutions


class NumpyNetwork:
    """A `Network` with fixed weights, which runs without TensorFlow.

    Args:
        network: What to run.
        weights: Arrays by name, among them the network's.

    Raises:
        InputError: If one of the network's weights is missing or has another shape.
    """

    def __init__(self, network: Network, weights: Weights) -> None:
        self._network = network
        self._branches = [
            (source, columns, [(layer.flat, layer.bind(weights)) for layer in layers])
            for source, columns, layers in network.branches
        ]
        self._trunk = [layer.bind(weights) for layer in network.trunk]
        self._has_encoders = bool(self._branches or network.model)

    def __call__(self, inputs: Inputs) -> np.ndarray:
        """Returns a new array of the outputs, of shape [rows, outputs].

        Args:
            inputs: The vectors, then any images.
        """
        x = self._features(inputs) if self._has_encoders else inputs[0]
        for layer in self._trunk:
            x = layer(x)
        return x

    def with_noise(self, inputs: Inputs, rng: np.random.Generator) -> np.ndarray:
        """Returns a noisy network's outputs. A plain call gives those of its mean weights.

        Args:
            inputs: The vectors, then any images.
            rng: Draws new noise for each row.
        """
        x = self._features(inputs)
        for layer in self._trunk:
            x = layer(x, rng)
        return x

    def step(self, inputs: Inputs, state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns the outputs and the next state of a network that may be recurrent.

        Args:
            inputs: The vectors, then any images.
            state: Each row's recurrent state, with `network.state` columns.
        """
        if self._network.recurrence is None:
            return self(inputs), state
        cell, *layers = self._trunk
        state = cell(self._features(inputs), state)
        x = state[:, : self._network.recurrence.units]
        for layer in layers:
            x = layer(x)
        return x, state

    def predict(self, inputs: Inputs, states: np.ndarray | None = None) -> np.ndarray:
        """Returns the outputs for any number of rows, which it takes a part at a time.

        Args:
            inputs: The vectors, then any images.
            states: For a recurrent network, each row's state.
        """
        rows = len(inputs[0])
        if states is None:
            states = np.empty((rows, 0), np.float32)
        size = IMAGES_PER_PASS if len(inputs) > 1 else ROWS_PER_PASS
        outputs = []
        for start in range(0, rows, size):
            part = slice(start, start + size)
            outputs.append(self.step(tuple(array[part] for array in inputs), states[part])[0])
        return np.concatenate(outputs)

    def _features(self, inputs: Inputs) -> Any:
        """What the trunk takes: the columns without an encoder, then each encoder's features."""
        vector = inputs[0]
        if self._network.model:
            return [vector, *(image * PIXEL for image in inputs[1:])]
        unencoded = self._network.unencoded_columns
        features = [vector if unencoded is None else vector[:, unencoded]]
        for source, columns, layers in self._branches:
            x = inputs[source] * PIXEL if source else vector[:, columns]
            for flat, layer in layers:
                x = layer(x.reshape(len(x), -1) if flat else x)
            features.append(x.reshape(len(x), -1))
        return np.concatenate(features, 1)
