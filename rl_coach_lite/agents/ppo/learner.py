import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from rl_coach_lite.agents import losses
from rl_coach_lite.agents.learning import KerasLearner, mean_losses, steps_per_call
from rl_coach_lite.agents.ppo.config import ClippedPPO
from rl_coach_lite.core.protocols import Inputs, State, Task
from rl_coach_lite.core.schedules import value_at
from rl_coach_lite.core.transitions import End, Transitions
from rl_coach_lite.exploration.sampling import segments
from rl_coach_lite.memories.returns import advantages
from rl_coach_lite.networks.model import Model, Optimiser, Tensor
from rl_coach_lite.networks.runtime import keras, tf


class Rollout(NamedTuple):
    inputs: Inputs
    mask: np.ndarray
    action: np.ndarray
    log_prob: np.ndarray
    sampled: np.ndarray  # 0 for heat-up and noise-free actions, which only the critic learns from
    advantage: np.ndarray
    value_target: np.ndarray


class PPOLearner(KerasLearner):
    def __init__(self, config: ClippedPPO, task: Task, rng: np.random.Generator) -> None:
        policy, value = config.policy_network(task), config.network("value", task, 1, gain=1)
        self.config, self._task = config, task
        self.policy = Model(policy, policy.initial(rng))
        self.value = Model(value, value.initial(rng))
        self.log_std = keras.Variable(np.full(task.actions.continuous, config.log_std, np.float32))
        # The critic is published too, which spares reading it back for the advantages.
        variables = {**self.policy.variables, "policy/log_std": self.log_std}
        variables |= self.value.variables
        self.optimiser = Optimiser(list(variables.values()), config.max_gradient_norm, 1e-5)
        self._blocks: list[Transitions] = []
        super().__init__(rng, variables, {}, [self.optimiser])

    def observe(self, block: Transitions) -> None:
        self._blocks.append(block)

    def rollout(self, block: Transitions) -> Rollout:
        task, value = self._task, self.value.network.bind(self.weights)
        inputs = task.encode(block.observation, block.directive)
        values = value(inputs)[:, 0]
        next_values = value(task.encode(block.next_observation, block.directive))[:, 0]
        reward, discount = task.pay(block, self.config.discount)
        carry = np.where(block.breaks(End.ATTEMPT), 0, discount * self.config.gae_lambda)
        advantage = advantages(reward + discount * next_values - values, carry)
        mask, log_prob = task.mask(block.observation), block.extras[:, 0]
        return Rollout(
            inputs,
            np.empty((block.size, 0), np.float32) if mask is None else mask,
            task.to_agent(block.action),
            np.nan_to_num(log_prob),
            np.isfinite(log_prob).astype(np.float32),
            advantage,
            advantage + values,
        )

    def update(self, steps: int, periods: int) -> dict[str, float]:
        config, block = self.config, Transitions.join(self._blocks)
        rollout, self._blocks = self.rollout(block), []
        batch_size = min(config.batch_size, config.update_every.count)
        per_period = config.epochs * math.ceil(config.update_every.count / batch_size)
        count = steps_per_call(per_period, self._task, batch_size)
        # Whole epochs, cut to a fixed length: an upper level's rollouts vary in size.
        needed = periods * per_period * batch_size
        epochs = np.tile(np.arange(block.size), (math.ceil(needed / block.size), 1))
        order = self.rng.permuted(epochs, axis=1).ravel()[:needed]
        settings = {
            "learning_rate": value_at(config.learning_rate, steps),
            "clip": value_at(config.clip, steps),
        }
        calls = []
        for rows in order.reshape(-1, count * batch_size):
            batches = tf.nest.map_structure(lambda array, rows=rows: array.take(rows, 0), rollout)
            calls.append(self.run(batches, count, settings))
            self.updates += count
        return mean_losses(calls)

    def log_prob_and_entropy(self, batch: Rollout) -> tuple[Tensor, Tensor]:
        outputs, shape = self.policy(batch.inputs), self._task.actions
        size, log_std = shape.continuous, self.log_std.value
        noise = (batch.action[:, :size] - outputs[:, :size]) * tf.exp(-log_std)
        log_prob = losses.gaussian_log_prob(noise, log_std)
        entropy = tf.reduce_sum(log_std + 0.5 * math.log(2 * math.pi * math.e))
        logits = losses.masked(outputs[:, size:], batch.mask)
        for column, part in enumerate(segments(shape.choices), size):
            log_p = tf.nn.log_softmax(logits[:, part])
            log_prob += losses.pick(log_p, batch.action[:, column])
            entropy -= tf.reduce_mean(tf.reduce_sum(tf.exp(log_p) * log_p, 1))
        return log_prob, entropy

    def step(self, batch: Any, settings: Mapping[str, Tensor]) -> dict[str, Tensor]:
        config, advantage = self.config, batch.advantage
        if advantage.shape[0] > 1:
            mean, variance = tf.nn.moments(advantage, [0])
            advantage = (advantage - mean) / (tf.sqrt(variance) + 1e-8)
        with tf.GradientTape() as tape:
            log_prob, entropy = self.log_prob_and_entropy(batch)
            ratio = tf.exp(batch.sampled * (log_prob - batch.log_prob))
            surrogate = losses.clipped_surrogate(ratio, advantage, settings["clip"])
            policy_loss = tf.reduce_mean(batch.sampled * surrogate)
            errors = self.value(batch.inputs)[:, 0] - batch.value_target
            value_loss = tf.reduce_mean(tf.square(errors))
            loss = policy_loss + config.value_weight * value_loss - config.entropy_weight * entropy
        self.optimiser.descend(tape, loss, settings["learning_rate"])
        return {"value_loss": value_loss, "policy_loss": policy_loss, "entropy": entropy}

    def state(self) -> State:
        return {**super().state(), "blocks": list(self._blocks)}

    def restore(self, state: State) -> None:
        super().restore(state)
        self._blocks = [Transitions(*block) for block in state["blocks"]]
