"""A learned model's networks, and their predictions in NumPy."""

import numpy as np
from gymnasium import spaces

from rl_coach_lite.core.actions import ActionLayout
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.jobs import Weights
from rl_coach_lite.core.observations import ObservationLayout
from rl_coach_lite.models.config import WorldModel
from rl_coach_lite.networks.forward import Forward
from rl_coach_lite.networks.network import Network

REACH = 3.0  # a prediction stays within the range seen, widened by so many times itself each way


class Regressor:
    """`change` gives the step's change of state and its reward, `end` the odds that a state is
    terminal. Both work in standard deviations of the data."""

    def __init__(
        self, config: WorldModel, observations: ObservationLayout, actions: ActionLayout
    ) -> None:
        space, self._actions = observations.space, actions
        assert isinstance(space, spaces.Box)
        self._bounds, self.size = (space.low.ravel(), space.high.ravel()), space.low.size
        width = self.size + actions.shape.continuous + sum(actions.shape.choices)
        self.change = Network("change", ((width,),), config.hidden, self.size + 1, "relu")
        self.end = Network("end", ((self.size,),), config.hidden, 1, "relu")
        self._weights: Weights = {}

    def inputs(self, states: np.ndarray, actions: np.ndarray) -> np.ndarray:
        layout, size = self._actions, self._actions.shape.continuous
        chosen = zip(actions[:, size:].T, layout.shape.choices, strict=True)
        hot = [column[:, None] == np.arange(count) for column, count in chosen]
        parts = [states, actions[:, :size].clip(layout.low, layout.high), *hot]
        return np.concatenate(parts, 1, dtype=np.float32)

    def load(self, weights: Weights) -> None:
        self._weights = weights
        self._change, self._end = Forward(self.change, weights), Forward(self.end, weights)
        low, high = weights["range"]
        self._low = np.maximum(self._bounds[0], low - REACH * (high - low))
        self._high = np.minimum(self._bounds[1], high + REACH * (high - low))

    def predict(self, states: np.ndarray, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The next states and the rewards."""
        (mean, std), (centre, scale) = self._scales("inputs"), self._scales("targets")
        outputs = centre + scale * self._change(((self.inputs(states, actions) - mean) / std,))
        after = np.minimum(np.maximum(states + outputs[:, :-1], self._low), self._high)
        return after, outputs[:, -1].astype(float)

    def terminal(self, states: np.ndarray) -> np.ndarray:
        mean, std = self._scales("inputs")[:, : self.size]
        return self._end((((states - mean) / std).astype(np.float32),))[:, 0] > 0

    def _scales(self, name: str) -> np.ndarray:
        if not self._weights:
            raise InputError("This model has learned nothing yet. Call its fit() first.")
        return self._weights[name]
