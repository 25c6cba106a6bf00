"""Any action as one float32 row: its continuous entries, then the index of each choice."""

from typing import Any, NamedTuple

import numpy as np
from gymnasium import Space, spaces

from rl_coach_lite.core.spaces import Leaf, assemble, choices, leaves


class ActionShape(NamedTuple):
    """What an agent emits: entries in [-1, 1], then one index per entry of `choices`."""

    continuous: int
    choices: tuple[int, ...]

    @property
    def width(self) -> int:
        return self.continuous + len(self.choices)


class ActionLayout:
    def __init__(self, space: Space[Any]) -> None:
        self.space = space
        found = [leaf for _, leaf in leaves(space)]
        boxes = [leaf for leaf in found if isinstance(leaf, spaces.Box)]
        self.low = np.concatenate([[], *(box.low.ravel() for box in boxes)])
        self.high = np.concatenate([[], *(box.high.ravel() for box in boxes)])
        counts: list[int] = []
        self._leaves: list[tuple[Leaf, slice, np.ndarray]] = []
        continuous = 0
        for leaf in found:
            if isinstance(leaf, spaces.Box):
                start, first = continuous, np.zeros(leaf.low.size, int)
                continuous += first.size
            else:
                start = len(self.low) + len(counts)
                first, count = choices(leaf)
                counts += count.tolist()
            self._leaves.append((leaf, slice(start, start + first.size), first))
        self.shape = ActionShape(continuous, tuple(counts))

    def decode(self, row: np.ndarray) -> Any:
        """A fresh value that the space contains, which the environment may change in place."""
        if isinstance(self.space, spaces.Discrete):
            return int(row[0]) + int(self.space.start)
        values = (_decode(leaf, row[span], first) for leaf, span, first in self._leaves)
        return assemble(self.space, values.__next__)


def _decode(leaf: Leaf, entries: np.ndarray, first: np.ndarray) -> Any:
    if isinstance(leaf, spaces.Discrete):
        return int(entries[0]) + int(leaf.start)
    if not isinstance(leaf, spaces.Box):
        return (entries.astype(int) + first).astype(leaf.dtype).reshape(leaf.shape)
    if leaf.low.dtype.kind != "f":
        entries = np.rint(entries)
    clipped = np.minimum(np.maximum(entries.reshape(leaf.shape), leaf.low), leaf.high)
    return np.asarray(clipped, leaf.dtype)
