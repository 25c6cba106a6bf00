"""How TD3 and DDPG act."""

import numpy as np

from rl_coach_lite.extending import (
    Decision,
    Inputs,
    Network,
    NetworkActor,
    Schedule,
    Weights,
    value_at,
)


class TD3Actor(NetworkActor):
    """Takes tanh of the network's outputs, and explores with Gaussian noise and random actions.

    The arguments after `network` are `TD3`'s settings. If the noise is correlated, the last noise
    is the actor's state.
    """

    def __init__(
        self,
        network: Network,
        noise: float | Schedule,
        noise_correlation: float,
        epsilon: float | Schedule,
    ) -> None:
        super().__init__(network)
        self.state = network.outputs if noise_correlation else 0
        self._noise_schedule = noise
        self._correlation = noise_correlation
        self._epsilon_schedule = epsilon

    def load(self, weights: Weights, steps: int) -> None:
        super().load(weights, steps)
        self._noise_std = value_at(self._noise_schedule, steps)
        self._epsilon = value_at(self._epsilon_schedule, steps)

    def act(
        self,
        inputs: Inputs,
        mask: np.ndarray | None,
        state: np.ndarray,
        rng: np.random.Generator | None,
    ) -> Decision:
        action = np.tanh(self.forward(inputs))
        if rng is None:
            return Decision(action)
        noise = rng.standard_normal(action.shape, np.float32)
        if self._correlation:
            noise = self._correlation * state + (1 - self._correlation**2) ** 0.5 * noise
        action = np.minimum(np.maximum(action + self._noise_std * noise, -1), 1)
        if self._epsilon:
            explores = rng.random(len(action)) < self._epsilon
            if count := np.count_nonzero(explores):
                action[explores] = rng.uniform(-1, 1, (count, action.shape[1]))
        return Decision(action, state=noise if self._correlation else None)
