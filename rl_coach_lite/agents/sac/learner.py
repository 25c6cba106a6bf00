import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from rl_coach_lite.agents.common import losses
from rl_coach_lite.agents.common.learners import Critics, ReplayLearner
from rl_coach_lite.agents.sac.actor import LOG_STD_RANGE
from rl_coach_lite.agents.sac.config import SAC
from rl_coach_lite.core.protocols import Task
from rl_coach_lite.networks.model import Model, Optimiser, Tensor
from rl_coach_lite.networks.runtime import keras, tf


class SACLearner(ReplayLearner):
    def __init__(self, config: SAC, task: Task, rng: np.random.Generator) -> None:
        network = config.policy_network(task)
        self.config = config
        self.policy = Model(network, network.initial(rng))
        self.log_temperature = keras.Variable(math.log(config.temperature), dtype="float32")
        self.critics = Critics(config, task, rng, 2)
        learned = [self.log_temperature] if config.learn_temperature else []
        self.optimiser = Optimiser([*self.policy.variables.values(), *learned])
        self.noise_columns = 2 * task.actions.continuous
        self._target_entropy = config.target_entropy * task.actions.continuous
        others = {"log_temperature": self.log_temperature, **self.critics.variables}
        optimisers = [self.optimiser, self.critics.optimiser]
        super().__init__(config, task, rng, self.policy.variables, others, optimisers)

    def draw(self, inputs: Any, noise: Tensor) -> tuple[Tensor, Tensor]:
        mean, log_std = tf.split(self.policy(inputs), 2, 1)
        return losses.squashed_gaussian(mean, tf.clip_by_value(log_std, *LOG_STD_RANGE), noise)

    def step(self, batch: Any, settings: Mapping[str, Tensor]) -> dict[str, Tensor]:
        (batch, noise), critics, rate = batch, self.critics, settings["learning_rate"]
        noise, next_noise = tf.split(noise, 2, 1)
        temperature = tf.exp(self.log_temperature.value)

        action, log_prob = self.draw(batch.next_inputs, next_noise)
        value = critics.lowest(critics.targets, batch.next_inputs, action) - temperature * log_prob
        target = losses.td_target(batch.reward, batch.discount, value)
        value_loss, errors = critics.regress(batch, target, rate)

        with tf.GradientTape() as tape:
            action, log_prob = self.draw(batch.inputs, noise)
            value = critics.lowest(critics.online, batch.inputs, action)
            policy_loss = tf.reduce_mean(temperature * log_prob - value)
            entropy = -tf.stop_gradient(tf.reduce_mean(log_prob))
            loss = policy_loss + self.log_temperature.value * (entropy - self._target_entropy)
        self.optimiser.descend(tape, loss, rate)

        critics.follow(self.config.target_rate)
        return {
            "value_loss": value_loss,
            "policy_loss": policy_loss,
            "entropy": entropy,
            "errors": errors,
        }
