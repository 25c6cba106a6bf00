"""The actions of a stochastic policy, in NumPy: Gaussian entries, then categorical ones.

A policy network's outputs are the means of the continuous entries, then every choice's logit.
"""

import math

import numpy as np

from rl_coach_lite.core.actions import ActionShape
from rl_coach_lite.exploration.sampling import masked, segments


def greedy_actions(outputs: np.ndarray, shape: ActionShape, mask: np.ndarray | None) -> np.ndarray:
    """Returns a stochastic policy's likeliest actions: the means, then the best allowed choices.

    Args:
        outputs: The policy network's, a row for each state.
        shape: As in `task.actions`.
        mask: 1 for each allowed choice, if there is a mask.
    """
    action = outputs[:, : shape.width].copy()
    logits = masked(outputs[:, shape.continuous :], mask)
    for column, part in enumerate(segments(shape.choices), shape.continuous):
        action[:, column] = logits[:, part].argmax(1)
    return action


def draw_action_noise(shape: ActionShape, rows: int, rng: np.random.Generator) -> np.ndarray:
    """Returns noise for `sample_actions`. It does not depend on the policy, so it can be shared.

    Args:
        shape: As in `task.actions`.
        rows: The number of actions that it is for.
        rng: Draws it.
    """
    normal = rng.standard_normal((rows, shape.continuous))
    gumbel = rng.gumbel(size=(rows, sum(shape.choices)))
    return np.hstack([normal, gumbel]).astype(np.float32)


def sample_actions(
    outputs: np.ndarray,
    log_std: np.ndarray,
    shape: ActionShape,
    mask: np.ndarray | None,
    noise: np.ndarray,
) -> np.ndarray:
    """Returns the actions that a stochastic policy samples with some given noise.

    Args:
        outputs: The policy network's, a row for each state.
        log_std: The log standard deviation of each continuous entry.
        shape: As in `task.actions`.
        mask: 1 for each allowed choice, if there is a mask.
        noise: From `draw_action_noise`.
    """
    scale = np.ones(outputs.shape[1], np.float32)
    scale[: shape.continuous] = np.exp(log_std)
    return greedy_actions(outputs + scale * noise, shape, mask)


class ActionDistribution:
    """A stochastic policy's distribution over actions in each of some states, in float64.

    Args:
        outputs: The policy network's, a row for each state.
        log_std: The log standard deviation of each continuous entry.
        shape: As in `task.actions`.
        mask: 1 for each allowed choice, if there is a mask.
    """

    def __init__(
        self, outputs: np.ndarray, log_std: np.ndarray, shape: ActionShape, mask: np.ndarray | None
    ) -> None:
        outputs = outputs.astype(float)
        self._mean = outputs[:, : shape.continuous]
        self._log_std = log_std.astype(float)
        all_logits = masked(outputs[:, shape.continuous :], mask)
        self._log_probs = []  # for each discrete entry, of shape [states, choices]
        for part in segments(shape.choices):
            logits = all_logits[:, part]
            self._log_probs.append(logits - np.logaddexp.reduce(logits, 1, keepdims=True))

    def log_prob(self, action: np.ndarray) -> np.ndarray:
        """Returns the log probability of an action in each state.

        Args:
            action: A row for each state.
        """
        continuous = len(self._log_std)
        noise = (action[:, :continuous] - self._mean) * np.exp(-self._log_std)
        total = (-0.5 * noise**2 - self._log_std - 0.5 * math.log(2 * math.pi)).sum(1)
        choices = action[:, continuous:].T.astype(int)
        for log_probs, chosen in zip(self._log_probs, choices, strict=True):
            total += log_probs[np.arange(len(chosen)), chosen]
        return total

    def kl(self, other: "ActionDistribution") -> float:
        """Returns the mean of KL(self || other) over the states.

        Args:
            other: Another policy's distribution in the same states.
        """
        log_std_ratio = other._log_std - self._log_std
        shift = (self._mean - other._mean) * np.exp(-other._log_std)
        total = (log_std_ratio + 0.5 * (np.exp(-2 * log_std_ratio) + shift**2 - 1)).sum(1)
        for ours, theirs in zip(self._log_probs, other._log_probs, strict=True):
            total += (np.exp(ours) * (ours - theirs)).sum(1)
        return float(total.mean())
