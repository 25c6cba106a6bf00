"""Advantage actor-critic (Mnih et al. 2016, "Asynchronous methods for deep RL")."""

from typing import TypeVar

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from rl_coach_lite.extending import (
    Decisions,
    Learner,
    OnPolicyAgent,
    OnPolicyLearner,
    PolicyBatch,
    Schedule,
    Settings,
    Share,
    Task,
    Tensor,
    tf,
)

MOST_RATIO = 2.0  # of an action's probability now to that when it was taken


class A2C(OnPolicyAgent):
    """Advantage actor-critic: A3C (Mnih et al. 2016) made synchronous, so that a run repeats.

    All workers act with the same weights. The learner then takes one gradient step for each
    `update_every` decisions that they made, and weights each by its importance ratio.
    """

    update_every: Decisions = Decisions(128)
    """The decisions that are collected for each update."""
    batch_size: PositiveInt = 4096
    """The most transitions in a gradient step. A longer `update_every` takes several steps."""
    epochs: PositiveInt = 1
    """Passes over those decisions. Nothing bounds how far further ones move the policy."""
    learning_rate: PositiveFloat | Schedule = 1e-3
    """Adam's step size."""
    gae_lambda: Share = 1
    """From 0, for one-step advantages, to 1, for the paper's returns up to the update."""
    entropy_weight: NonNegativeFloat = 0
    """Of the bonus for the policy's entropy."""

    @property
    def minibatch_size(self) -> int:
        return min(self.batch_size, self.update_every.count)

    def learner(self, task: Task, rng: np.random.Generator) -> Learner:
        return A2CLearner(self, task, rng)


A2CConfig = TypeVar("A2CConfig", bound=A2C)


class A2CLearner(OnPolicyLearner[A2CConfig]):
    """Algorithm S3 of the paper: it raises A log p(a | s) and the entropy, and fits the critic."""

    def step(self, batch: PolicyBatch, settings: Settings) -> dict[str, Tensor]:
        config = self.config
        with tf.GradientTape() as tape:
            log_prob, entropy = self.evaluate_actions(batch)
            # With several workers, all but a round's first step learn from an older policy.
            # Unweighted, negative advantages would then drive probabilities down without end.
            ratio = tf.exp(tf.stop_gradient(log_prob) - batch.log_prob)
            # The likelihood of an action that the policy did not draw says nothing about it.
            weight = batch.sampled * tf.minimum(ratio, MOST_RATIO)
            policy_loss = -tf.reduce_mean(weight * batch.advantage * log_prob)
            value_loss = self.value_loss(batch)
            loss = policy_loss + config.value_weight * value_loss - config.entropy_weight * entropy
        self.optimizer.minimize(tape, loss, settings["learning_rate"])
        return {"value_loss": value_loss, "policy_loss": policy_loss, "entropy": entropy}
