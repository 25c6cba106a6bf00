"""Proportional prioritised replay (Schaul et al. 2016)."""

import numpy as np

FAN = 32


class Priorities:
    """A sum tree with wide nodes, since NumPy pays per level and hardly per child.

    Each sum is recomputed from its children, so the leaves alone determine the tree.
    """

    def __init__(self, size: int) -> None:
        self._levels: list[np.ndarray] = []
        while not self._levels or size > 1:
            size = -(-size // FAN)
            self._levels.append(np.zeros((size, FAN)))
        self.leaves = self._levels[0].reshape(-1)

    @property
    def total(self) -> float:
        return float(self._levels[-1].sum())

    def set(self, positions: np.ndarray, values: np.ndarray | float) -> None:
        self.leaves[positions] = np.float32(values)
        for level, above in zip(self._levels, self._levels[1:], strict=False):
            positions = np.unique(positions // FAN)
            above.reshape(-1)[positions] = level[positions].sum(1)

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        positions = np.zeros(count, int)
        for level in reversed(self._levels):
            sums = level[positions].cumsum(1)
            # A fresh draw per level: rounding can then never land on an empty child.
            positions = positions * FAN + (sums <= rng.random((count, 1)) * sums[:, -1:]).sum(1)
        return positions
