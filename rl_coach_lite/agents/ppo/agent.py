"""Clipped PPO (Schulman et al. 2017, "Proximal policy optimization algorithms")."""

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat

from rl_coach_lite.extending import (
    Learner,
    OnPolicyAgent,
    OnPolicyLearner,
    PolicyBatch,
    Schedule,
    Settings,
    Task,
    Tensor,
    tf,
    value_at,
)


class ClippedPPO(OnPolicyAgent):
    """Proximal policy optimization (Schulman et al. 2017), with the clipped objective."""

    clip: PositiveFloat | Schedule = 0.2
    """How far from 1 an action's probability ratio may go before it earns nothing more."""
    entropy_weight: NonNegativeFloat = 0
    """Of the bonus for the policy's entropy."""

    @property
    def minibatch_size(self) -> int:
        return min(self.batch_size, self.update_every.count)

    def learner(self, task: Task, rng: np.random.Generator) -> Learner:
        return PPOLearner(self, task, rng)


class PPOLearner(OnPolicyLearner[ClippedPPO]):
    """Minimizes equation 9 of the paper: the clipped surrogate, the value loss and the entropy."""

    def settings(self, steps: int) -> dict[str, float]:
        return {**super().settings(steps), "clip": value_at(self.config.clip, steps)}

    def step(self, batch: PolicyBatch, settings: Settings) -> dict[str, Tensor]:
        config = self.config
        advantage = batch.advantage
        if advantage.shape[0] > 1:
            mean, variance = tf.nn.moments(advantage, [0])
            advantage = (advantage - mean) / (tf.sqrt(variance) + 1e-8)

        with tf.GradientTape() as tape:
            log_prob, entropy = self.evaluate_actions(batch)
            ratio = tf.exp(batch.sampled * (log_prob - batch.log_prob))
            surrogate = clipped_surrogate(ratio, advantage, settings["clip"])
            policy_loss = tf.reduce_mean(batch.sampled * surrogate)
            value_loss = self.value_loss(batch)
            loss = policy_loss + config.value_weight * value_loss - config.entropy_weight * entropy
        self.optimizer.minimize(tape, loss, settings["learning_rate"])
        return {"value_loss": value_loss, "policy_loss": policy_loss, "entropy": entropy}


def clipped_surrogate(ratio: Tensor, advantage: Tensor, clip: Tensor) -> Tensor:
    """Returns -min(r A, clip(r, 1 - c, 1 + c) A) for each row."""
    return -tf.minimum(ratio * advantage, tf.clip_by_value(ratio, 1 - clip, 1 + clip) * advantage)
