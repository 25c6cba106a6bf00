"""Any action as one float32 row: its continuous entries, then the index of each choice."""

import functools
import operator
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Space, spaces

from rl_coach_lite.core.errors import InputError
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
        self.paths, found = zip(*leaves(space), strict=True)
        boxes = [leaf for leaf in found if isinstance(leaf, spaces.Box)]
        self.low = np.concatenate([[], *(box.low.ravel() for box in boxes)])
        self.high = np.concatenate([[], *(box.high.ravel() for box in boxes)])
        counts: list[int] = []
        self.leaves: list[tuple[Leaf, slice, np.ndarray]] = []
        continuous = 0
        for leaf in found:
            if isinstance(leaf, spaces.Box):
                start, first = continuous, np.zeros(leaf.low.size, int)
                continuous += first.size
            else:
                start = len(self.low) + len(counts)
                first, count = choices(leaf)
                counts += count.tolist()
            self.leaves.append((leaf, slice(start, start + first.size), first))
        self.shape = ActionShape(continuous, tuple(counts))
        self._start = int(space.start) if isinstance(space, spaces.Discrete) else None
        is_vector = isinstance(space, spaces.Box) and space.low.ndim == 1
        self._vector = boxes[0] if is_vector and space.dtype == np.float32 else None
        # Where a `part` lies in the row and in the mask of the layout that it was taken from.
        self.columns: np.ndarray | slice = slice(None)
        self.choice_columns: np.ndarray | slice = slice(None)

    def part(self, key: str) -> "ActionLayout":
        """The layout of one key of a Dict."""
        assert isinstance(self.space, spaces.Dict)
        part, owned = ActionLayout(self.space[key]), np.zeros(self.shape.width, bool)
        for path, (_, span, _) in zip(self.paths, self.leaves, strict=True):
            owned[span] = path[0] == key
        part.columns = np.flatnonzero(owned)
        choices = np.flatnonzero(np.repeat(owned[self.shape.continuous :], self.shape.choices))
        nested = isinstance(self.choice_columns, np.ndarray)
        part.choice_columns = self.choice_columns[choices] if nested else choices  # type: ignore[index]
        return part

    def encode(self, action: Any, clip: bool = True) -> np.ndarray:
        """The row of an action that a user gave. With `clip`, continuous entries are clipped."""
        row, size = np.empty(self.shape.width, np.float32), self.shape.continuous
        try:
            for path, (_, span, first) in zip(self.paths, self.leaves, strict=True):
                leaf = np.asarray(functools.reduce(operator.getitem, path, action), float)
                row[span] = leaf.reshape(first.shape) - first
            picked = row[size:]
            fits = ((picked >= 0) & (picked < self.shape.choices) & (picked % 1 == 0)).all()
        except (LookupError, TypeError, ValueError):
            fits = False
        if not (fits and np.isfinite(row).all()):
            raise InputError(f"{action!r:.80}, which is not an action of {self.space}.")
        if clip:
            row[:size] = row[:size].clip(self.low, self.high)
        return row

    def decode(self, row: np.ndarray) -> Any:
        """A fresh value that the space contains, which the environment may change in place."""
        if self._start is not None:
            return int(row.item(0)) + self._start
        if (box := self._vector) is not None:
            return np.minimum(np.maximum(row, box.low), box.high, dtype=np.float32)
        values = (
            int(value) if isinstance(leaf, spaces.Discrete) else np.asarray(value)
            for (leaf, _, _), value in zip(self.leaves, self.decode_leaves(row), strict=True)
        )
        return assemble(self.space, values.__next__)

    def decode_leaves(self, rows: np.ndarray) -> list[np.ndarray]:
        """The value of each leaf of the space, from one row or from a batch of rows."""
        return [_decode(leaf, rows[..., span], first) for leaf, span, first in self.leaves]


def _decode(leaf: Leaf, entries: np.ndarray, first: np.ndarray) -> np.ndarray:
    if isinstance(leaf, spaces.Box):
        if leaf.low.dtype.kind != "f":
            entries = np.rint(entries)
        values = np.minimum(np.maximum(entries, leaf.low.ravel()), leaf.high.ravel())
    else:
        values = entries.astype(int) + first
    return values.astype(leaf.dtype).reshape((*entries.shape[:-1], *(leaf.shape or ())))
