"""QR-DQN (Dabney et al. 2018, "Distributional reinforcement learning with quantile regression")."""

from typing import Annotated

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from rl_coach_lite.extending import (
    FixedOnResume,
    Learner,
    QAgent,
    QLearner,
    ReplayAgent,
    ReplayBatch,
    ReplayLearner,
    Task,
    Tensor,
    huber_loss,
    td_target,
    tf,
)


class QRDQN(QAgent, ReplayAgent):
    """Quantile regression DQN (Dabney et al. 2018), which learns quantiles of the return.

    Unlike `C51`, it needs no range of returns.
    """

    quantiles: Annotated[PositiveInt, FixedOnResume("it shapes the stored networks")] = 50
    """How many it learns for each action. A gradient step compares every pair of them."""
    huber_threshold: NonNegativeFloat = 1
    """The loss is quadratic for errors below this. That draws together quantiles that are nearer
    than it, so only 0 learns the true ones."""
    double: bool = False
    """The online network chooses the next action, and the target network values it."""
    max_gradient_norm: PositiveFloat | None = None
    """Longer gradients are scaled down to this norm."""

    @property
    def output_shape(self) -> tuple[int, ...]:
        """The quantiles, from the lowest."""
        return (self.quantiles,)

    def learner(self, task: Task, rng: np.random.Generator) -> Learner:
        return QRDQNLearner(self, task, rng)


class QRDQNLearner(QLearner[QRDQN], ReplayLearner[QRDQN]):
    """Regresses each quantile of Z(s, a) on those of r + d Z_target(s', a'), taken as samples."""

    def errors(
        self, output: Tensor, next_output: Tensor, batch: ReplayBatch
    ) -> tuple[Tensor, dict[str, Tensor]]:
        count = self.config.quantiles
        fractions = (np.arange(count, dtype=np.float32)[:, None] + 0.5) / count
        target = td_target(batch.reward[:, None], batch.discount[:, None], next_output, self.bounds)
        error = target[:, None, :] - output[:, :, None]  # of each quantile, against each sample
        threshold = self.config.huber_threshold
        size = threshold * huber_loss(error / threshold) if threshold else tf.abs(error)
        asymmetry = tf.where(error < 0, 1 - fractions, fractions)
        loss = tf.reduce_sum(tf.reduce_mean(asymmetry * size, 2), 1)
        return loss, {"td_error": self.q_values(output - target)}
