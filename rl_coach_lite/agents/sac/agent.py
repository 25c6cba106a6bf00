"""Soft actor-critic (Haarnoja et al. 2018, "Soft actor-critic algorithms and applications")."""

import math
from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import PositiveFloat

from rl_coach_lite.agents.sac.actor import MAX_LOG_STD, MIN_LOG_STD, SACActor
from rl_coach_lite.extending import (
    Actor,
    ActorCriticAgent,
    Critics,
    FixedOnResume,
    Learner,
    Network,
    ReplayBatch,
    ReplayLearner,
    Settings,
    Task,
    Tensor,
    squashed_gaussian,
    td_target,
    tf,
)


class SAC(ActorCriticAgent):
    """Soft actor-critic (Haarnoja et al. 2018): it maximizes return plus entropy."""

    temperature: PositiveFloat = 1
    """The weight of entropy, or its first value if it is learned."""
    learn_temperature: Annotated[bool, FixedOnResume("it decides which optimizers are stored")] = (
        True
    )
    """The temperature is adjusted until the entropy is `target_entropy`."""
    target_entropy: float = -1
    """Per entry of the action."""

    def policy_network(self, task: Task) -> Network:
        """Describes the policy. It gives the means, then the log standard deviations."""
        return self.network("policy", task, 2 * task.actions.continuous)

    def actor(self, task: Task) -> Actor:
        return SACActor(self.policy_network(task))

    def learner(self, task: Task, rng: np.random.Generator) -> Learner:
        return SACLearner(self, task, rng)


class SACLearner(ReplayLearner[SAC]):
    """Algorithm 1 of the paper: the critics, the policy and the temperature, then the targets."""

    def __init__(self, config: SAC, task: Task, rng: np.random.Generator) -> None:
        super().__init__(config, task, rng)
        self.policy = self.add_network(config.policy_network(task), publish=True)
        self.log_temperature = self.add_variable(
            "log_temperature",
            math.log(config.temperature),
            publish=False,
            trainable=config.learn_temperature,
        )
        self.optimizer = self.add_optimizer(self.policy, self.log_temperature)
        self.critics = Critics(self, count=2)
        self.target_entropy = config.target_entropy * task.actions.continuous
        self.noise_columns = 2 * task.actions.continuous  # for an action at s, and one at s'

    def step(self, batch: ReplayBatch, settings: Settings) -> dict[str, Tensor]:
        learning_rate = settings["learning_rate"]
        noise, next_noise = tf.split(batch.noise, 2, 1)
        temperature = tf.exp(self.log_temperature.value)

        # The critics learn the soft value: Q(s', a') - temperature log p(a' | s').
        next_action, next_log_prob = self.sample_action(batch.next_inputs, next_noise)
        next_q = self.critics.target_q_value(batch.next_inputs, next_action)
        target = td_target(batch.reward, batch.discount, next_q - temperature * next_log_prob)
        value_loss, td_error = self.critics.fit(batch, target, learning_rate)

        # The policy raises that value. The temperature falls while the entropy is above its target.
        with tf.GradientTape() as tape:
            action, log_prob = self.sample_action(batch.inputs, noise)
            q_value = self.critics.q_value(batch.inputs, action)
            policy_loss = tf.reduce_mean(temperature * log_prob - q_value)
            entropy = -tf.stop_gradient(tf.reduce_mean(log_prob))
            temperature_loss = self.log_temperature.value * (entropy - self.target_entropy)
            loss = policy_loss + temperature_loss
        self.optimizer.minimize(tape, loss, learning_rate)

        self.critics.soft_update(self.config.target_rate)
        return {
            "value_loss": value_loss,
            "policy_loss": policy_loss,
            "entropy": entropy,
            "q_value": tf.reduce_mean(td_error + target),
            "td_error": td_error,
        }

    def sample_action(self, inputs: Sequence[Tensor], noise: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the policy's action for some standard normal noise, and its log probability."""
        mean, log_std = tf.split(self.policy(inputs), 2, 1)
        return squashed_gaussian(mean, tf.clip_by_value(log_std, MIN_LOG_STD, MAX_LOG_STD), noise)
