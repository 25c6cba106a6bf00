"""Returns and advantages, as pure functions. A discount of 0 marks a terminal state."""

import numpy as np


def n_step_returns(
    rewards: np.ndarray, discounts: np.ndarray, steps: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Sums several consecutive decisions into one: R = r0 + d0 r1 + d0 d1 r2 + ...

    Args:
        rewards: Of shape [n, batch].
        discounts: Of the same shape.
        steps: How many of its n decisions each column uses.

    Returns:
        Each column's R, and the discount on the value that follows it: d0 d1 d2 ...
    """
    used = np.arange(len(rewards))[:, None] < steps
    products = np.cumprod(np.where(used, discounts, 1), 0)
    weights = np.concatenate([np.ones_like(products[:1]), products[:-1]]) * used
    return (weights * rewards).sum(0), products[-1]


def generalized_advantages(td_errors: np.ndarray, decay: np.ndarray) -> np.ndarray:
    """Returns A[t] = td_errors[t] + decay[t] A[t + 1] (Schulman et al. 2016).

    Args:
        td_errors: r + d V(s') - V(s), for consecutive decisions.
        decay: The discount times lambda, and 0 where the next row does not continue this one.
    """
    advantages = []
    advantage = 0.0
    for td_error, share in zip(td_errors[::-1].tolist(), decay[::-1].tolist(), strict=True):
        advantage = td_error + share * advantage
        advantages.append(advantage)
    return np.array(advantages[::-1], np.float32)
