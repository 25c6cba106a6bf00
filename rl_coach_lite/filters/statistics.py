"""Running statistics that merge exactly, in any split of the data."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True)
class Statistics:
    """`table` has the rows count, mean, summed squared deviations, minimum and maximum."""

    table: np.ndarray

    @staticmethod
    def empty(size: int) -> "Statistics":
        return Statistics(np.zeros((5, size)))

    @staticmethod
    def of(values: np.ndarray) -> "Statistics":
        values = values.astype(float)
        mean = values.mean(0)
        count, squares = np.full_like(mean, len(values)), np.square(values - mean).sum(0)
        return Statistics(np.stack([count, mean, squares, values.min(0), values.max(0)]))

    def merged(self, other: "Statistics") -> "Statistics":
        """The pairwise update of Chan, Golub and LeVeque."""
        if not self.count:
            return other
        (n, mean, squares, low, high), (m, mean2, squares2, low2, high2) = self.table, other.table
        shift, total = mean2 - mean, n + m
        squares = squares + squares2 + shift**2 * n * m / total
        extremes = np.minimum(low, low2), np.maximum(high, high2)
        return Statistics(np.stack([total, mean + shift * m / total, squares, *extremes]))

    @property
    def count(self) -> int:
        return int(self.table[0].max(initial=0))

    @cached_property
    def mean(self) -> np.ndarray:
        return self.table[1].astype(np.float32)

    @cached_property
    def std(self) -> np.ndarray:
        """1 for an entry that has not varied yet, which leaves it unscaled."""
        std = np.sqrt(self.table[2] / max(self.count, 1))
        return np.where(std > 1e-7 * np.abs(self.table[1]) + 1e-12, std, 1).astype(np.float32)

    @property
    def low(self) -> np.ndarray:
        return self.table[3]

    @property
    def high(self) -> np.ndarray:
        return self.table[4]
