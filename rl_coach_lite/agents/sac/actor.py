"""How soft actor-critic acts."""

import numpy as np

from rl_coach_lite.extending import Decision, Inputs, Network, NetworkActor

MIN_LOG_STD = -20.0
MAX_LOG_STD = 2.0


class SACActor(NetworkActor):
    """Takes tanh of a Gaussian sample, or of its mean when it is greedy."""

    def __init__(self, network: Network) -> None:
        super().__init__(network)
        self._entries = network.outputs // 2

    def act(
        self,
        inputs: Inputs,
        mask: np.ndarray | None,
        state: np.ndarray,
        rng: np.random.Generator | None,
    ) -> Decision:
        outputs = self.forward(inputs)
        mean = outputs[:, : self._entries]
        if rng is None:
            return Decision(np.tanh(mean))
        log_std = np.minimum(np.maximum(outputs[:, self._entries :], MIN_LOG_STD), MAX_LOG_STD)
        noise = rng.standard_normal(mean.shape, np.float32)
        return Decision(np.tanh(mean + np.exp(log_std) * noise))
