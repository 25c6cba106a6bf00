"""The facts that levels record. Pay, hindsight and returns are worked out from them later."""

from collections.abc import Sequence
from typing import Final, NamedTuple

import numpy as np

VOID = np.nan  # the reward of a step that only resets. It spreads up the levels; none records it.


class End:
    """Bit flags that say why a level handed back. Several can hold at once."""

    REACHED: Final = 1  # the level's own directive
    LIMIT: Final = 2  # it used its `steps_limit` decisions
    INTERRUPTED: Final = 4  # a level above handed back, or the task's goal changed
    TERMINATED: Final = 8
    TRUNCATED: Final = 16
    SUCCEEDED: Final = 32  # with TERMINATED or TRUNCATED: the episode solved its task
    TESTED: Final = 64  # the level acted without noise
    PENALTY: Final = 128  # set by a transform on a copy, which earns the worst return

    EPISODE: Final = TERMINATED | TRUNCATED
    ATTEMPT: Final = REACHED | LIMIT | INTERRUPTED | EPISODE


class Transitions(NamedTuple):
    """A block of one level's decisions: grouped by environment, and in order within each."""

    stream: np.ndarray  # the environment: its row in the batch, plus an offset per slot
    observation: np.ndarray
    directive: np.ndarray
    action: np.ndarray  # in the units of the space below, before clipping
    extras: np.ndarray  # the actor's own columns
    next_observation: np.ndarray
    reward: np.ndarray  # the environment's, summed over the decision
    duration: np.ndarray  # primitive steps
    span: np.ndarray  # transitions of the level below that this one covers
    end: np.ndarray  # `End` flags of this level; 0 if its attempt goes on
    below: np.ndarray  # `End` flags of the level below

    @property
    def size(self) -> int:
        return len(self.stream)

    def take(self, rows: np.ndarray | slice) -> "Transitions":
        if isinstance(rows, slice):
            return Transitions(*(column[rows] for column in self))
        return Transitions(*(column.take(rows, axis=0) for column in self))

    @staticmethod
    def join(blocks: Sequence["Transitions"]) -> "Transitions":
        """The blocks, which are given oldest first, as one."""
        if len(blocks) == 1:
            return blocks[0]
        joined = Transitions(*map(np.concatenate, zip(*blocks, strict=True)))
        return joined.take(np.argsort(joined.stream, kind="stable"))

    def breaks(self, flags: int) -> np.ndarray:
        """Where the next row does not continue this one.

        That is at `flags`, at a stream's last row, and where an inexact resume left a gap.
        """
        result = (self.end & flags != 0) | self.newest()
        result[:-1] |= (self.next_observation[:-1] != self.observation[1:]).any(1)
        return result

    def newest(self) -> np.ndarray:
        """True at each stream's last row."""
        return np.append(self.stream[1:] != self.stream[:-1], True)


class Handback(NamedTuple):
    """The rows of a batch whose last action has run its course."""

    rows: np.ndarray
    reward: np.ndarray
    duration: np.ndarray
    span: np.ndarray
    end: np.ndarray
    calm: bool = False  # `end` is all 0, which spares the level above looking
