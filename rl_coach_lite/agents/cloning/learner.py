from collections.abc import Mapping
from typing import Any

import numpy as np

from rl_coach_lite.agents.cloning.config import BehaviorCloning
from rl_coach_lite.agents.ppo.learner import StochasticLearner
from rl_coach_lite.agents.ppo.rollouts import make_rollout, unroll
from rl_coach_lite.core.chunks import Chunk
from rl_coach_lite.core.protocols import State, Task
from rl_coach_lite.core.schedules import value_at
from rl_coach_lite.core.transitions import Transitions
from rl_coach_lite.networks.forward import Forward
from rl_coach_lite.networks.model import Tensor
from rl_coach_lite.networks.runtime import tf


class CloningLearner(StochasticLearner):
    learns_std = False

    def __init__(self, config: BehaviorCloning, task: Task, rng: np.random.Generator) -> None:
        super().__init__(config, task, rng)
        self.config = config
        self._episodes: list[Chunk] = []

    def observe(self, block: Transitions) -> None:
        pass

    def observe_demonstration(self, block: Transitions) -> None:
        self._episodes.append(Chunk(block._asdict()))

    def update(self, steps: int, periods: int) -> dict[str, float]:
        config = self.config
        block = Transitions.join([Transitions(**chunk.data) for chunk in self._episodes])
        policy, value = (Forward(m.network, self.weights) for m in (self.policy, self.value))
        rollout = make_rollout(config, self._task, value, block, {})
        if config.recurrence:
            states = unroll(policy, rollout.inputs, rollout.restart, rollout.policy_state)[1]
            rollout = rollout._replace(policy_state=states)
        settings = {"learning_rate": value_at(config.learning_rate, steps)}
        return self.fit(rollout, config.updates, periods, settings)

    def step(self, batch: Any, settings: Mapping[str, Tensor]) -> dict[str, Tensor]:
        with tf.GradientTape() as tape:
            log_prob, entropy = self.judge(batch)
            policy_loss, value_loss = -tf.reduce_mean(log_prob), self.value_loss(batch)
            loss = policy_loss + self.config.value_weight * value_loss
        self.optimiser.descend(tape, loss, settings["learning_rate"])
        return {"value_loss": value_loss, "policy_loss": policy_loss, "entropy": entropy}

    def state(self) -> State:
        return {**super().state(), "episodes": list(self._episodes)}

    def restore(self, state: State) -> None:
        super().restore(state)
        self._episodes = state["episodes"]
