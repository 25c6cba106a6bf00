"""Draws positions in proportion to their priorities, for prioritized replay."""

import itertools
import math

import numpy as np

CHILDREN = 32  # of each node


class Priorities:
    """A sum tree (Schaul et al. 2016). Its nodes are wide, since NumPy's cost is in the levels.

    Each sum is recomputed from its children, so the leaves alone determine the tree.

    Args:
        size: The number of positions. All start with a priority of 0.
    """

    def __init__(self, size: int) -> None:
        # From the leaves up. Each row holds the children of one entry of the next level.
        self._levels = [np.zeros((math.ceil(size / CHILDREN), CHILDREN))]
        while (nodes := len(self._levels[-1])) > 1:
            self._levels.append(np.zeros((math.ceil(nodes / CHILDREN), CHILDREN)))
        self.leaves = self._levels[0].reshape(-1)

    @property
    def total(self) -> float:
        """The sum of all the priorities."""
        return float(self._levels[-1].sum())

    def set(self, positions: np.ndarray, priorities: np.ndarray | float) -> None:
        """Sets the priorities of some positions, rounded to float32 as checkpoints store them."""
        self.leaves[positions] = np.float32(priorities)
        for level, above in itertools.pairwise(self._levels):
            positions = np.unique(positions // CHILDREN)
            above.reshape(-1)[positions] = level[positions].sum(1)

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Returns `count` positions, drawn with replacement."""
        positions = np.zeros(count, int)
        for level in reversed(self._levels):
            sums = level[positions].cumsum(1)
            # A fresh draw per level: rounding can then never land on an empty child.
            child = (sums <= rng.random((count, 1)) * sums[:, -1:]).sum(1)
            positions = positions * CHILDREN + child
        return positions
