"""Optimisers over one flat vector, which can also step without learning from the gradient.

Each gives a direction, to be scaled by the learning rate and added. `solve(g)` is F^-1 g for the
policy's Fisher matrix F.
"""

from collections.abc import Callable

import numpy as np

from rl_coach_lite.core.protocols import State

Solve = Callable[[np.ndarray], np.ndarray]
Guess = np.ndarray | float


def _unchanged(gradient: np.ndarray) -> np.ndarray:
    return gradient


def conjugate_gradient(times: Solve, target: np.ndarray, iterations: int) -> np.ndarray:
    """Approaches the x for which times(x) = target, for a positive definite matrix."""
    x, residual, direction = np.zeros_like(target), target, target
    left = first = residual @ residual
    for _ in range(iterations):
        if left <= 1e-12 * first:
            break
        product = times(direction)
        length = left / (direction @ product)
        x, residual = x + length * direction, residual - length * product
        left, before = residual @ residual, left
        direction = residual + left / before * direction
    return x


class SGD:
    def __init__(self) -> None:
        self._count = 0
        self._first: np.ndarray | float = 0.0
        self._second: np.ndarray | float = 0.0

    def adapt(
        self, gradient: np.ndarray, guess: Guess = 0.0, solve: Solve = _unchanged
    ) -> np.ndarray:
        """Learns from, and steps along, what a `guess` that was followed already got wrong."""
        return gradient - guess

    def along(self, gradient: np.ndarray, solve: Solve) -> np.ndarray:
        """Changes nothing. It comes after at least one `adapt`."""
        return gradient

    def state(self) -> State:
        return {"count": self._count, "first": self._first, "second": self._second}

    def restore(self, state: State) -> None:
        self._count, self._first, self._second = state["count"], state["first"], state["second"]


class Adam(SGD):
    """Kingma and Ba (2015)."""

    MOMENTUM, MEMORY = 0.9, 0.999

    def __init__(self, floor: float = 0.0) -> None:
        """No entry's scale counts as less than `floor` times the mean one."""
        super().__init__()
        self._floor = floor

    def adapt(
        self, gradient: np.ndarray, guess: Guess = 0.0, solve: Solve = _unchanged
    ) -> np.ndarray:
        self._count += 1
        self._first = self.MOMENTUM * self._first + (1 - self.MOMENTUM) * gradient
        self._second = self.MEMORY * self._second + (1 - self.MEMORY) * (gradient - guess) ** 2
        # A guess stays out of the momentum, which would take it back only little by little.
        return self.along(self._first / (1 - self.MOMENTUM**self._count) - guess, solve)

    def along(self, gradient: np.ndarray, solve: Solve) -> np.ndarray:
        scale = np.sqrt(self._second / (1 - self.MEMORY**self._count))
        return gradient / (np.maximum(scale, self._floor * scale.mean()) + 1e-8)


class NaturalGradient(SGD):
    """F^-1 g / sqrt(G), where G is a running mean of g F^-1 g / 2 (Cheng et al. 2019).

    A step along a typical gradient then has a KL divergence of about the learning rate squared.
    """

    MEMORY = 0.9

    def adapt(
        self, gradient: np.ndarray, guess: Guess = 0.0, solve: Solve = _unchanged
    ) -> np.ndarray:
        error = gradient - guess
        natural = solve(error)
        self._count += 1
        size = max(float(error @ natural), 0) / 2
        self._second = self.MEMORY * self._second + (1 - self.MEMORY) * size
        return natural / self._scale()

    def along(self, gradient: np.ndarray, solve: Solve) -> np.ndarray:
        return solve(gradient) / self._scale()

    def _scale(self) -> float:
        return float(np.sqrt(self._second / (1 - self.MEMORY**self._count))) + 1e-8
