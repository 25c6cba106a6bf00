import numpy as np

from rl_coach_lite.core.jobs import Weights
from rl_coach_lite.core.protocols import Decision, Inputs
from rl_coach_lite.core.schedules import Schedule, value_at
from rl_coach_lite.exploration.sampling import masked, segments
from rl_coach_lite.networks.forward import Forward
from rl_coach_lite.networks.network import Network


def combinations(choices: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Every joint action, and the columns of the mask that must all allow it."""
    actions = np.indices(choices).reshape(len(choices), -1).T
    return actions.astype(np.float32), actions + [part.start for part in segments(choices)]


class DQNActor:
    extras = state = 0

    def __init__(self, network: Network, choices: tuple[int, ...], epsilon: float | Schedule):
        self.network, self._schedule = network, epsilon
        self._actions, self._mask_columns = combinations(choices)

    def load(self, weights: Weights, steps: int) -> None:
        self._forward = Forward(self.network, weights)
        self._epsilon = value_at(self._schedule, steps)

    def act(
        self,
        inputs: Inputs,
        mask: np.ndarray | None,
        state: np.ndarray,
        rng: np.random.Generator | None,
    ) -> Decision:
        # A dueling network's value shifts every action alike, so it plays no part in the choice.
        scores = self._forward(inputs)[:, : len(self._actions)]
        if rng is not None:
            random = rng.random(len(scores)) < self._epsilon
            if count := np.count_nonzero(random):
                scores[random] = rng.random((count, scores.shape[1]))
        allowed = None if mask is None else mask[:, self._mask_columns].min(2)
        return Decision(self._actions.take(masked(scores, allowed).argmax(1), 0))
