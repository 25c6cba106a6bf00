import numpy as np

from rl_coach_lite.agents.td3.config import TD3
from rl_coach_lite.core.jobs import Weights
from rl_coach_lite.core.protocols import Decision, Inputs, Task
from rl_coach_lite.core.schedules import value_at
from rl_coach_lite.networks.forward import Forward


class TD3Actor:
    extras = 0

    def __init__(self, config: TD3, task: Task) -> None:
        self._config = config
        self.network = config.network("policy", task, task.actions.continuous)
        self.state = task.actions.continuous if config.noise_correlation else 0

    def load(self, weights: Weights, steps: int) -> None:
        self._forward = Forward(self.network, weights)
        self._noise = value_at(self._config.noise, steps)
        self._epsilon = value_at(self._config.epsilon, steps)

    def act(
        self,
        inputs: Inputs,
        mask: np.ndarray | None,
        state: np.ndarray,
        rng: np.random.Generator | None,
    ) -> Decision:
        action = np.tanh(self._forward(inputs))
        if rng is None:
            return Decision(action)
        noise = rng.standard_normal(action.shape, np.float32)
        if correlation := self._config.noise_correlation:
            noise = correlation * state + (1 - correlation**2) ** 0.5 * noise
        action = np.minimum(np.maximum(action + self._noise * noise, -1), 1)
        if self._epsilon:
            random = rng.random(len(action)) < self._epsilon
            if count := np.count_nonzero(random):
                action[random] = rng.uniform(-1, 1, (count, action.shape[1]))
        return Decision(action, state=noise if correlation else None)
