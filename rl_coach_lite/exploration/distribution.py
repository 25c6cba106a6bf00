"""A stochastic policy's actions, in NumPy: Gaussian entries, then categorical ones."""

import math

import numpy as np

from rl_coach_lite.core.actions import ActionShape
from rl_coach_lite.exploration.sampling import masked, segments


def best(outputs: np.ndarray, shape: ActionShape, mask: np.ndarray | None) -> np.ndarray:
    """The action of a network's outputs: the means, then each entry's highest allowed logit."""
    action = outputs[:, : shape.width].copy()
    logits = masked(outputs[:, shape.continuous :], mask)
    for column, part in enumerate(segments(shape.choices), shape.continuous):
        action[:, column] = logits[:, part].argmax(1)
    return action


def draw_noise(shape: ActionShape, rows: int, rng: np.random.Generator) -> np.ndarray:
    """For `sample`. Each row is independent of the policy, so runs can share it."""
    normal = rng.standard_normal((rows, shape.continuous))
    return np.hstack([normal, rng.gumbel(size=(rows, sum(shape.choices)))]).astype(np.float32)


def sample(
    outputs: np.ndarray,
    log_std: np.ndarray,
    shape: ActionShape,
    mask: np.ndarray | None,
    noise: np.ndarray,
) -> np.ndarray:
    scale = np.ones(outputs.shape[1], np.float32)
    scale[: shape.continuous] = np.exp(log_std)
    return best(outputs + scale * noise, shape, mask)


class Distribution:
    def __init__(
        self, outputs: np.ndarray, log_std: np.ndarray, shape: ActionShape, mask: np.ndarray | None
    ) -> None:
        outputs, self._log_std = outputs.astype(float), log_std.astype(float)
        self._mean, logits = outputs[:, : shape.continuous], outputs[:, shape.continuous :]
        parts = [masked(logits, mask)[:, part] for part in segments(shape.choices)]
        self._log_p = [part - np.logaddexp.reduce(part, 1, keepdims=True) for part in parts]

    def log_prob(self, action: np.ndarray) -> np.ndarray:
        size = len(self._log_std)
        noise = (action[:, :size] - self._mean) * np.exp(-self._log_std)
        total = (-0.5 * noise**2 - self._log_std - 0.5 * math.log(2 * math.pi)).sum(1)
        for log_p, chosen in zip(self._log_p, action[:, size:].T.astype(int), strict=True):
            total += log_p[np.arange(len(chosen)), chosen]
        return total

    def kl(self, other: "Distribution") -> float:
        """The mean of KL(self || other) over the rows."""
        widening = other._log_std - self._log_std
        shift = (self._mean - other._mean) * np.exp(-other._log_std)
        total = (widening + 0.5 * (np.exp(-2 * widening) + shift**2 - 1)).sum(1)
        for ours, theirs in zip(self._log_p, other._log_p, strict=True):
            total += (np.exp(ours) * (ours - theirs)).sum(1)
        return float(total.mean())
