import numpy as np

from rl_coach_lite.core.jobs import Weights
from rl_coach_lite.core.protocols import Decision, Inputs
from rl_coach_lite.networks.forward import Forward
from rl_coach_lite.networks.network import Network

LOG_STD_RANGE = (-20.0, 2.0)


class SACActor:
    extras = state = 0

    def __init__(self, network: Network) -> None:
        self.network, self._size = network, network.outputs // 2

    def load(self, weights: Weights, steps: int) -> None:
        self._forward = Forward(self.network, weights)

    def act(
        self,
        inputs: Inputs,
        mask: np.ndarray | None,
        state: np.ndarray,
        rng: np.random.Generator | None,
    ) -> Decision:
        outputs = self._forward(inputs)
        raw = outputs[:, : self._size]
        if rng is not None:
            low, high = LOG_STD_RANGE
            std = np.exp(np.minimum(np.maximum(outputs[:, self._size :], low), high))
            raw = raw + std * rng.standard_normal(raw.shape, np.float32)
        return Decision(np.tanh(raw))
