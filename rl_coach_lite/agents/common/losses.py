"""Targets, losses and distributions that several algorithms use, as functions of tensors."""

import math

from rl_coach_lite.exploration.sampling import FORBIDDEN
from rl_coach_lite.networks.lazy import Tensor, tf


def td_target(
    reward: Tensor, discount: Tensor, next_value: Tensor, bounds: tuple[float, float] | None = None
) -> Tensor:
    """Returns the temporal-difference target r + d V(s').

    For several values in each row, such as quantiles, pass `reward[:, None]` and
    `discount[:, None]`.

    Args:
        reward: Each transition's r.
        discount: Its d, which is 0 at a terminal state.
        next_value: Its V(s').
        bounds: The lowest and the highest return, as from `task.value_range`, to clip it to.
    """
    target = reward + discount * next_value
    return tf.clip_by_value(target, *bounds) if bounds else target


def huber_loss(error: Tensor) -> Tensor:
    """Returns e^2 / 2 for each error e within 1 of zero, and |e| - 1/2 beyond.

    Args:
        error: Of any shape.
    """
    inner = tf.minimum(tf.abs(error), 1.0)
    return inner * (tf.abs(error) - inner / 2)


def mask_scores(scores: Tensor, mask: Tensor) -> Tensor:
    """Returns the scores, with one of -1e9 for each forbidden choice.

    Args:
        scores: Action values or logits, of shape [rows, choices], or [rows, choices, outputs].
        mask: 1 for each allowed choice. If it has no columns, all are allowed.
    """
    if not mask.shape[-1]:
        return scores
    if len(mask.shape) < len(scores.shape):
        mask = mask[:, :, None]
    return tf.where(mask > 0, scores, FORBIDDEN)


def pick(scores: Tensor, index: Tensor) -> Tensor:
    """Returns one entry of each row: scores[i, index[i]].

    Args:
        scores: Of shape [rows, choices], or [rows, choices, outputs].
        index: Of shape [rows], as integers or as floats. With [rows, outputs], each of the outputs
            has a choice of its own.
    """
    chosen = tf.one_hot(tf.cast(index, tf.int32), scores.shape[1], axis=1)
    if len(chosen.shape) < len(scores.shape):
        chosen = chosen[:, :, None]
    return tf.reduce_sum(scores * chosen, 1)


def gaussian_log_prob(noise: Tensor, log_std: Tensor) -> Tensor:
    """Returns each row's log density of x = mean + exp(log_std) noise, under that Gaussian.

    Args:
        noise: (x - mean) / std, of shape [rows, entries].
        log_std: The logarithm of each entry's standard deviation.
    """
    return tf.reduce_sum(-0.5 * tf.square(noise) - log_std - 0.5 * math.log(2 * math.pi), -1)


def squashed_gaussian(mean: Tensor, log_std: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
    """Draws actions a = tanh(u) for a Gaussian u (Haarnoja et al. 2018).

    Args:
        mean: Of u, of shape [rows, entries].
        log_std: The logarithm of u's standard deviation.
        noise: Standard normal numbers, as in `batch.noise`.

    Returns:
        The actions, and each row's log p(a) = log p(u) - sum(log(1 - a^2)).
    """
    unsquashed = mean + tf.exp(log_std) * noise
    log_slope = 2 * (math.log(2) - unsquashed - tf.nn.softplus(-2 * unsquashed))
    return tf.tanh(unsquashed), gaussian_log_prob(noise, log_std) - tf.reduce_sum(log_slope, -1)
