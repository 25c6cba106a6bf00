"""Forks: snapshots of running episodes, from which rollouts can be played later."""

import numpy as np

from rl_coach_lite.core.protocols import State
from rl_coach_lite.environments.batch import Batch


class ForkSampler:
    """Takes one fork among each `every` decisions of the top level, at a random one of them.

    The levels below have just handed back, so a fork needs nothing of their position.
    """

    def __init__(self, every: int, seed: int) -> None:
        self.taken: list[State] = []
        self._every = every
        self._rng = np.random.default_rng(seed)
        self._decisions = 0
        self._next_fork = self._rng.integers(every)

    def offer(self, batch: Batch, deciding: np.ndarray) -> None:
        """Counts the decisions that the rows `deciding` are about to make, and forks any due."""
        first = self._decisions
        self._decisions += len(deciding)
        while self._next_fork < self._decisions:
            self.taken.append(batch.fork(deciding[self._next_fork - first]))
            self._next_fork = len(self.taken) * self._every + self._rng.integers(self._every)
