"""Targets and losses as pure functions of tensors."""

import math

from rl_coach_lite.exploration.sampling import FORBIDDEN
from rl_coach_lite.networks.model import Tensor
from rl_coach_lite.networks.runtime import tf


def td_target(
    reward: Tensor, discount: Tensor, value: Tensor, bounds: tuple[float, float] | None = None
) -> Tensor:
    """r + d V(s'), within the bounds that any return has."""
    target = reward + discount * value
    return tf.clip_by_value(target, *bounds) if bounds else target


def critic_loss(score: Tensor, target: Tensor, bounds: tuple[float, float] | None) -> Tensor:
    """The squared error, or for a critic that a sigmoid bounds, the cross-entropy.

    Both are least at the mean target. A squared error through the sigmoid would stop learning
    wherever the critic is sure and wrong.
    """
    if bounds is None:
        return tf.square(score - target)
    low, high = bounds
    return tf.nn.softplus(score) - score * (target - low) / (high - low)


def masked(scores: Tensor, mask: Tensor) -> Tensor:
    return tf.where(mask > 0, scores, FORBIDDEN) if mask.shape[-1] else scores


def pick(scores: Tensor, index: Tensor) -> Tensor:
    """scores[i, index[i]]."""
    return tf.reduce_sum(scores * tf.one_hot(tf.cast(index, tf.int32), scores.shape[-1]), -1)


def greedy_value(chooser: Tensor, judge: Tensor, mask: Tensor) -> Tensor:
    """judge(s', argmax chooser(s', a)) over allowed a: double Q-learning (van Hasselt 2016)."""
    return pick(judge, tf.argmax(masked(chooser, mask), -1))


def huber(error: Tensor) -> Tensor:
    """e^2 / 2 within 1 of zero, and |e| - 1/2 beyond."""
    inner = tf.minimum(tf.abs(error), 1.0)
    return inner * (tf.abs(error) - inner / 2)


def gaussian_log_prob(noise: Tensor, log_std: Tensor) -> Tensor:
    """The log density of mean + exp(log_std) noise."""
    return tf.reduce_sum(-0.5 * tf.square(noise) - log_std - 0.5 * math.log(2 * math.pi), -1)


def squashed_gaussian(mean: Tensor, log_std: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
    """a = tanh(u) for Gaussian u, and log p(a) = log p(u) - log(1 - a^2) (Haarnoja et al. 2018)."""
    raw = mean + tf.exp(log_std) * noise
    log_slope = 2 * (math.log(2) - raw - tf.nn.softplus(-2 * raw))
    return tf.tanh(raw), gaussian_log_prob(noise, log_std) - tf.reduce_sum(log_slope, -1)


def clipped_surrogate(ratio: Tensor, advantage: Tensor, clip: Tensor) -> Tensor:
    """-min(r A, clip(r, 1 - c, 1 + c) A) (Schulman et al. 2017)."""
    return -tf.minimum(ratio * advantage, tf.clip_by_value(ratio, 1 - clip, 1 + clip) * advantage)


def imitation(action: Tensor, stored: Tensor, advantage: Tensor) -> Tensor:
    """mean(max(A, 0) |a - stored|^2), after self-imitation (Oh et al. 2018)."""
    return tf.reduce_mean(tf.nn.relu(advantage) * tf.reduce_sum(tf.square(action - stored), 1))
