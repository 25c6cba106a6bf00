"""Holds an episode back from a replay memory until it ends, so that its rows are adjacent."""

from collections import Counter

import numpy as np

from rl_coach_lite.core.transitions import End, Transitions

LONGEST_HOLD = 1000  # decisions of an unfinished episode that may wait outside the memory


class UnfinishedEpisodes:
    """The transitions of the episode that is running in each environment.

    Their blocks are joined only when an episode is released, since copying images takes long.
    """

    def __init__(self, held: Transitions | None = None) -> None:
        self._blocks: list[Transitions] = []
        self._lengths: Counter[int] = Counter()  # by environment
        self._newest: Transitions | None = None  # each environment's last row
        self._hold_only(held)

    def held(self) -> Transitions | None:
        """All that it holds, grouped by environment."""
        return Transitions.join(self._blocks) if self._blocks else None

    def add(self, block: Transitions) -> tuple[Transitions, np.ndarray]:
        """Takes in a block, and releases the episodes that have ended or waited long enough.

        Returns their transitions, and for each the number of rows that continue it.
        """
        self._blocks.append(block)
        self._lengths.update(block.stream.tolist())
        recent = Transitions.join([self._newest, block]) if self._newest else block
        is_newest = recent.newest()
        has_gap = (recent.breaks(End.EPISODE) != is_newest).any()
        has_end = (block.end & End.EPISODE).any()
        if has_gap or has_end or max(self._lengths.values()) >= LONGEST_HOLD:
            return self._release()
        self._newest = recent.take(np.flatnonzero(is_newest))
        return block.take(slice(0)), np.zeros(0, int)

    def _release(self) -> tuple[Transitions, np.ndarray]:
        block = Transitions.join(self._blocks)
        lasts = np.flatnonzero(block.breaks(End.EPISODE))
        lengths = np.diff(lasts, prepend=-1)
        running = block.newest()[lasts] & (block.end[lasts] & End.EPISODE == 0)
        ready = np.repeat(~running | (lengths >= LONGEST_HOLD), lengths)
        ahead = np.repeat(lasts, lengths) - np.arange(block.size)
        self._hold_only(block.take(np.flatnonzero(~ready)))
        return block.take(np.flatnonzero(ready)), ahead[ready]

    def _hold_only(self, block: Transitions | None) -> None:
        self._blocks = []
        self._lengths.clear()
        self._newest = None
        if block and block.size:
            self._blocks.append(block)
            self._lengths.update(block.stream.tolist())
            self._newest = block.take(np.flatnonzero(block.newest()))
