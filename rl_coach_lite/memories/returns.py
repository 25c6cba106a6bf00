"""Returns and advantages. A discount of 0 marks a terminal."""

import numpy as np


def n_step(
    rewards: np.ndarray, discounts: np.ndarray, steps: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Folds [n, batch] decisions into one each, using the first `steps` of every column.

    R = r0 + d0 r1 + d0 d1 r2 + ..., and the bootstrap's discount is d0 d1 d2 ...
    """
    used = np.arange(len(rewards))[:, None] < steps
    products = np.cumprod(np.where(used, discounts, 1), 0)
    weights = np.concatenate([np.ones_like(products[:1]), products[:-1]]) * used
    return (weights * rewards).sum(0), products[-1]


def advantages(errors: np.ndarray, carry: np.ndarray) -> np.ndarray:
    """Generalised advantage estimation (Schulman et al. 2016): A[t] = e[t] + carry[t] A[t + 1].

    `errors` are one-step TD errors. `carry` is discount * lambda, and 0 where a trajectory breaks.
    """
    result, following = [], 0.0
    for error, share in zip(errors[::-1].tolist(), carry[::-1].tolist(), strict=True):
        following = error + share * following
        result.append(following)
    return np.array(result[::-1], np.float32)
