"""`Statistics`: a running mean, deviation and range that merge exactly, however data is split."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

# The rows of `Statistics.table`. Checkpoints store them in this order.
_COUNT, _MEAN, _SQUARES, _LOW, _HIGH = range(5)


@dataclass(frozen=True)
class Statistics:
    """The count, mean, standard deviation and range of each entry of some vectors.

    A filter gets those of its level's inputs. They never change: merging gives new ones.

    Args:
        table: A column for each entry, with the rows count, mean, sum of squared deviations from
            the mean, minimum and maximum. Make it with `empty` or `of`.

    Example:
        ```python
        seen = Statistics.of(first_batch).merged(Statistics.of(second_batch))
        standardised = (vector - seen.mean) / seen.std
        ```
    """

    table: np.ndarray

    @staticmethod
    def empty(size: int) -> "Statistics":
        """The statistics of no data: a count, mean and range of 0, and a deviation of 1.

        Args:
            size: The number of entries in a vector.
        """
        return Statistics(np.zeros((5, size)))

    @staticmethod
    def of(values: np.ndarray) -> "Statistics":
        """The statistics of a batch.

        Args:
            values: A vector in each row.
        """
        values = values.astype(float)
        mean = values.mean(0)
        count = np.full_like(mean, len(values))
        squares = np.square(values - mean).sum(0)
        return Statistics(np.stack([count, mean, squares, values.min(0), values.max(0)]))

    def merged(self, other: "Statistics") -> "Statistics":
        """The statistics of both sets of data, by the update of Chan, Golub and LeVeque (1979).

        Args:
            other: Those of the data to add.
        """
        if not self.count:
            return other
        ours = self.table
        theirs = other.table
        count = ours[_COUNT] + theirs[_COUNT]
        shift = theirs[_MEAN] - ours[_MEAN]
        mean = ours[_MEAN] + shift * theirs[_COUNT] / count
        between = shift**2 * ours[_COUNT] * theirs[_COUNT] / count
        squares = ours[_SQUARES] + theirs[_SQUARES] + between
        low = np.minimum(self.low, other.low)
        high = np.maximum(self.high, other.high)
        return Statistics(np.stack([count, mean, squares, low, high]))

    @property
    def count(self) -> int:
        """How many vectors there were."""
        return int(self.table[_COUNT].max(initial=0))

    @cached_property
    def mean(self) -> np.ndarray:
        """The mean of each entry, as float32."""
        return self.table[_MEAN].astype(np.float32)

    @cached_property
    def std(self) -> np.ndarray:
        """The standard deviation of each entry, as float32. 1 for one that has not varied yet."""
        std = np.sqrt(self.table[_SQUARES] / max(self.count, 1))
        has_varied = std > 1e-7 * np.abs(self.table[_MEAN]) + 1e-12  # by more than rounding
        return np.where(has_varied, std, 1).astype(np.float32)

    @property
    def low(self) -> np.ndarray:
        """The least value of each entry."""
        return self.table[_LOW]

    @property
    def high(self) -> np.ndarray:
        """The greatest value of each entry."""
        return self.table[_HIGH]
