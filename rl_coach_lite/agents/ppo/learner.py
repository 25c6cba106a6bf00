import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from rl_coach_lite.agents.common import losses
from rl_coach_lite.agents.common.learners import KerasLearner, mean_losses, steps_per_call
from rl_coach_lite.agents.ppo.config import ClippedPPO, StochasticAgent
from rl_coach_lite.agents.ppo.rollouts import Rollout, make_rollout, shuffled
from rl_coach_lite.core.protocols import State, Task
from rl_coach_lite.core.schedules import value_at
from rl_coach_lite.core.transitions import Transitions
from rl_coach_lite.exploration.sampling import segments
from rl_coach_lite.networks.forward import Forward
from rl_coach_lite.networks.model import Model, Optimiser, Tensor
from rl_coach_lite.networks.runtime import keras, tf


class StochasticLearner(KerasLearner):
    learns_std = True
    descends_policy = True  # or else its optimiser serves the critic alone

    def __init__(self, config: StochasticAgent, task: Task, rng: np.random.Generator) -> None:
        policy, value = config.policy_network(task), config.value_network(task)
        self._config, self._task = config, task
        self.policy = Model(policy, policy.initial(rng))
        self.value = Model(value, value.initial(rng))
        self.log_std = keras.Variable(
            np.full(task.actions.continuous, config.log_std, np.float32), trainable=self.learns_std
        )
        # The critic is published too, which spares reading it back for the advantages.
        variables = {**self.policy.variables, "policy/log_std": self.log_std}
        variables |= self.value.variables
        descended = variables if self.descends_policy else self.value.variables
        self.optimiser = Optimiser(list(descended.values()), config.max_gradient_norm, 1e-5)
        super().__init__(rng, variables, {}, [self.optimiser])

    def fit(
        self, rollout: Rollout, per_period: int, periods: int, settings: Mapping[str, float]
    ) -> dict[str, float]:
        """The number of updates is fixed, though an upper level's rollouts vary in size."""
        config, calls = self._config, []
        count = steps_per_call(per_period, self._task, config.rows)
        needed = periods * per_period * config.rows
        order = shuffled(len(rollout.action), needed, config.sequence, self.rng)
        for rows in order.reshape(-1, count * config.rows):
            calls.append(self.run(rollout.take(rows), count, settings))
            self.updates += count
        return mean_losses(calls)

    def judge(self, batch: Rollout) -> tuple[Tensor, Tensor]:
        outputs = self.policy(batch.inputs, batch.policy_state, batch.restart)
        return self.log_prob_and_entropy(outputs, batch.mask, batch.action)

    def log_prob_and_entropy(
        self, outputs: Tensor, mask: Tensor, action: Tensor
    ) -> tuple[Tensor, Tensor]:
        size, log_std = self._task.actions.continuous, self.log_std.value
        noise = (action[:, :size] - outputs[:, :size]) * tf.exp(-log_std)
        log_prob = losses.gaussian_log_prob(noise, log_std)
        entropy = tf.reduce_sum(log_std + 0.5 * math.log(2 * math.pi * math.e))
        logits = losses.masked(outputs[:, size:], mask)
        for column, part in enumerate(segments(self._task.actions.choices), size):
            log_p = tf.nn.log_softmax(logits[:, part])
            log_prob += losses.pick(log_p, action[:, column])
            entropy -= tf.reduce_mean(tf.reduce_sum(tf.exp(log_p) * log_p, 1))
        return log_prob, entropy

    def value_loss(self, batch: Rollout) -> Tensor:
        values = self.value(batch.inputs, batch.value_state, batch.restart)[:, 0]
        return tf.reduce_mean(tf.square(values - batch.value_target))


class OnPolicyLearner(StochasticLearner):
    """Keeps the transitions since its last update."""

    def __init__(self, config: StochasticAgent, task: Task, rng: np.random.Generator) -> None:
        super().__init__(config, task, rng)
        self._blocks: list[Transitions] = []
        self._carried: dict[int, np.ndarray] = {}

    def observe(self, block: Transitions) -> None:
        self._blocks.append(block)

    def latest(self) -> Transitions:
        block, self._blocks = Transitions.join(self._blocks), []
        return block

    def rollout(self, block: Transitions) -> Rollout:
        value = Forward(self.value.network, self.weights)
        return make_rollout(self._config, self._task, value, block, self._carried)

    def state(self) -> State:
        carried = sorted(self._carried.items())
        return {**super().state(), "blocks": list(self._blocks), "carried": carried}

    def restore(self, state: State) -> None:
        super().restore(state)
        self._blocks = [Transitions(*block) for block in state["blocks"]]
        self._carried = dict(state.get("carried", ()))


class PPOLearner(OnPolicyLearner):
    _config: ClippedPPO

    def update(self, steps: int, periods: int) -> dict[str, float]:
        config = self._config
        rollout = self.rollout(self.latest())
        per_period = config.epochs * math.ceil(config.update_every.count / config.rows)
        settings = {
            "learning_rate": value_at(config.learning_rate, steps),
            "clip": value_at(config.clip, steps),
        }
        return self.fit(rollout, per_period, periods, settings)

    def step(self, batch: Any, settings: Mapping[str, Tensor]) -> dict[str, Tensor]:
        config, advantage = self._config, batch.advantage
        if advantage.shape[0] > 1:
            mean, variance = tf.nn.moments(advantage, [0])
            advantage = (advantage - mean) / (tf.sqrt(variance) + 1e-8)
        with tf.GradientTape() as tape:
            log_prob, entropy = self.judge(batch)
            ratio = tf.exp(batch.sampled * (log_prob - batch.log_prob))
            surrogate = losses.clipped_surrogate(ratio, advantage, settings["clip"])
            policy_loss = tf.reduce_mean(batch.sampled * surrogate)
            value_loss = self.value_loss(batch)
            loss = policy_loss + config.value_weight * value_loss - config.entropy_weight * entropy
        self.optimiser.descend(tape, loss, settings["learning_rate"])
        return {"value_loss": value_loss, "policy_loss": policy_loss, "entropy": entropy}
