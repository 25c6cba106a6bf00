"""PPO in its two forms (Schulman et al. 2017, "Proximal policy optimization algorithms")."""

from abc import abstractmethod
from typing import TypeVar

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat

from rl_coach_lite.extending import (
    Learner,
    OnPolicyAgent,
    OnPolicyLearner,
    PolicyBatch,
    Schedule,
    Settings,
    State,
    Task,
    Tensor,
    tf,
    value_at,
)

KL_TOLERANCE = 1.5  # the factor by which the KL may miss its target before the penalty changes
# Without bounds, the weight would be far off after a time in which the KL cannot meet its target.
LEAST_KL_WEIGHT = 2.0**-6
MOST_KL_WEIGHT = 2.0**10


class PPOAgent(OnPolicyAgent):
    """The settings that both forms of PPO have."""

    entropy_weight: NonNegativeFloat = 0
    """Of the bonus for the policy's entropy."""

    @property
    def minibatch_size(self) -> int:
        return min(self.batch_size, self.update_every.count)


class ClippedPPO(PPOAgent):
    """Proximal policy optimization (Schulman et al. 2017), with the clipped objective."""

    clip: PositiveFloat | Schedule = 0.2
    """How far from 1 an action's probability ratio may go before it earns nothing more."""

    def learner(self, task: Task, rng: np.random.Generator) -> Learner:
        return ClippedPPOLearner(self, task, rng)


class PenalizedPPO(PPOAgent):
    """Proximal policy optimization (Schulman et al. 2017), with an adaptive KL penalty."""

    target_kl: PositiveFloat = 0.01
    """The KL divergence from the policy that acted, as a mean over an update's gradient steps.
    The penalty's weight doubles after an update well above it, and halves after one well below."""

    def learner(self, task: Task, rng: np.random.Generator) -> Learner:
        return PenalizedPPOLearner(self, task, rng)


PPOConfig = TypeVar("PPOConfig", bound=PPOAgent)


class PPOLearner(OnPolicyLearner[PPOConfig]):
    """Minimizes equation 9 of the paper: a surrogate loss, the value loss and the entropy."""

    def step(self, batch: PolicyBatch, settings: Settings) -> dict[str, Tensor]:
        config = self.config
        advantage = batch.advantage
        if advantage.shape[0] > 1:
            mean, variance = tf.nn.moments(advantage, [0])
            advantage = (advantage - mean) / (tf.sqrt(variance) + 1e-8)

        with tf.GradientTape() as tape:
            log_prob, entropy = self.evaluate_actions(batch)
            log_ratio = batch.sampled * (log_prob - batch.log_prob)
            ratio = tf.exp(log_ratio)
            # Over the actions of the policy that acted, its mean is KL(that policy || this one).
            kl = ratio - 1 - log_ratio
            surrogate, measures = self.surrogate(ratio, kl, advantage, settings)
            policy_loss = tf.reduce_mean(batch.sampled * surrogate)
            value_loss = self.value_loss(batch)
            loss = policy_loss + config.value_weight * value_loss - config.entropy_weight * entropy
        self.optimizer.minimize(tape, loss, settings["learning_rate"])
        return {
            "value_loss": value_loss,
            "policy_loss": policy_loss,
            "entropy": entropy,
            "kl": tf.reduce_mean(kl),
            **measures,
        }

    @abstractmethod
    def surrogate(
        self, ratio: Tensor, kl: Tensor, advantage: Tensor, settings: Settings
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """Returns each row's loss, which keeps the policy near the one that acted, and measures."""


class ClippedPPOLearner(PPOLearner[ClippedPPO]):
    """Section 3 of the paper."""

    def settings(self, steps: int) -> dict[str, float]:
        return {**super().settings(steps), "clip": value_at(self.config.clip, steps)}

    def surrogate(
        self, ratio: Tensor, kl: Tensor, advantage: Tensor, settings: Settings
    ) -> tuple[Tensor, dict[str, Tensor]]:
        is_clipped = tf.cast(tf.abs(ratio - 1) > settings["clip"], tf.float32)
        measures = {"clip_fraction": tf.reduce_mean(is_clipped)}
        return clipped_surrogate(ratio, advantage, settings["clip"]), measures


class PenalizedPPOLearner(PPOLearner[PenalizedPPO]):
    """Section 4 of the paper."""

    kl_weight = 1.0

    def settings(self, steps: int) -> dict[str, float]:
        return {**super().settings(steps), "kl_weight": self.kl_weight}

    def surrogate(
        self, ratio: Tensor, kl: Tensor, advantage: Tensor, settings: Settings
    ) -> tuple[Tensor, dict[str, Tensor]]:
        return settings["kl_weight"] * kl - ratio * advantage, {}

    def update(self, steps: int, periods: int) -> dict[str, float]:
        measures = {**super().update(steps, periods), "kl_weight": self.kl_weight}
        if measures["kl"] > self.config.target_kl * KL_TOLERANCE:
            self.kl_weight = min(2 * self.kl_weight, MOST_KL_WEIGHT)
        elif measures["kl"] < self.config.target_kl / KL_TOLERANCE:
            self.kl_weight = max(self.kl_weight / 2, LEAST_KL_WEIGHT)
        return measures

    def state(self) -> State:
        return {**super().state(), "kl_weight": self.kl_weight}

    def restore(self, state: State) -> None:
        super().restore(state)
        self.kl_weight = state["kl_weight"]


def clipped_surrogate(ratio: Tensor, advantage: Tensor, clip: Tensor) -> Tensor:
    """Returns -min(r A, clip(r, 1 - c, 1 + c) A) for each row."""
    return -tf.minimum(ratio * advantage, tf.clip_by_value(ratio, 1 - clip, 1 + clip) * advantage)
