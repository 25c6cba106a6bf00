"""A learned model's networks, and their predictions in NumPy."""

import numpy as np
from gymnasium import spaces

from rl_coach_lite.core.actions import ActionLayout
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.jobs import Weights
from rl_coach_lite.core.observations import ObservationLayout
from rl_coach_lite.models.config import WorldModel
from rl_coach_lite.networks.network import Network
from rl_coach_lite.networks.numpy_network import NumpyNetwork

# A prediction stays within the range of the data, widened each way by so many times itself.
RANGE_MARGIN = 3.0


class Regressor:
    """Predicts steps with two networks, both of which work in standard deviations of the data.

    `change` gives a step's change of state and its reward. `end` gives the log odds that a state
    is terminal.
    """

    def __init__(
        self, config: WorldModel, observations: ObservationLayout, actions: ActionLayout
    ) -> None:
        space = observations.space
        assert isinstance(space, spaces.Box)
        self._space = space
        self._actions = actions
        self._weights: Weights = {}
        self.size = space.low.size
        width = self.size + actions.shape.continuous + sum(actions.shape.choices)
        self.change = Network("change", ((width,),), config.hidden, self.size + 1, "relu")
        self.end = Network("end", ((self.size,),), config.hidden, 1, "relu")

    def inputs(self, states: np.ndarray, actions: np.ndarray) -> np.ndarray:
        """The state, the clipped continuous actions and the one-hot choices, side by side."""
        layout = self._actions
        continuous = actions[:, : layout.shape.continuous]
        choices = actions[:, layout.shape.continuous :]
        parts = [states, continuous.clip(layout.low, layout.high)]
        for choice, count in zip(choices.T, layout.shape.choices, strict=True):
            parts.append(choice[:, None] == np.arange(count))
        return np.concatenate(parts, 1, dtype=np.float32)

    def load(self, weights: Weights) -> None:
        """Takes the weights and the data's statistics from a `WorldModelLearner`."""
        self._weights = weights
        self._change = NumpyNetwork(self.change, weights)
        self._end = NumpyNetwork(self.end, weights)
        low, high = weights["range"]
        margin = RANGE_MARGIN * (high - low)
        self._low = np.maximum(self._space.low.ravel(), low - margin)
        self._high = np.minimum(self._space.high.ravel(), high + margin)

    def predict(self, states: np.ndarray, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The next states and the rewards of a batch of steps."""
        input_mean, input_std = self._mean_and_std("inputs")
        target_mean, target_std = self._mean_and_std("targets")
        inputs = (self.inputs(states, actions) - input_mean) / input_std
        outputs = target_mean + target_std * self._change((inputs,))
        next_states = np.minimum(np.maximum(states + outputs[:, :-1], self._low), self._high)
        rewards = outputs[:, -1].astype(float)
        return next_states, rewards

    def terminal(self, states: np.ndarray) -> np.ndarray:
        """Whether each state in a batch is more likely terminal than not."""
        mean, std = self._mean_and_std("inputs")[:, : self.size]
        inputs = ((states - mean) / std).astype(np.float32)
        return self._end((inputs,))[:, 0] > 0

    def _mean_and_std(self, name: str) -> np.ndarray:
        if not self._weights:
            raise InputError("This model has learned nothing yet. Call its fit() first.")
        return self._weights[name]
