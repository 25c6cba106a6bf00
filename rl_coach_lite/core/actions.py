"""Lays out any action as one float32 row: its continuous entries, then the index of each choice."""

from typing import Any, NamedTuple

import numpy as np
from gymnasium import Space, spaces

from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.spaces import Leaf, assemble, choices, leaves, value_at_path


class ActionShape(NamedTuple):
    """What an agent emits: continuous entries in [-1, 1], then an index for each discrete one."""

    continuous: int
    """How many continuous entries there are."""
    choices: tuple[int, ...]
    """How many values each discrete entry has."""

    @property
    def width(self) -> int:
        """The number of entries in a row."""
        return self.continuous + len(self.choices)


class ActionLeaf(NamedTuple):
    """One leaf of the action space, and where it lies in a row."""

    space: Leaf
    span: slice
    first: np.ndarray
    """The value that index 0 stands for, in each entry. 0 for a Box."""

    def decode(self, rows: np.ndarray) -> np.ndarray:
        """Its value in one row, or its values in a batch of rows. They lie within the space."""
        space = self.space
        entries = rows[..., self.span]
        if isinstance(space, spaces.Box):
            if space.low.dtype.kind != "f":
                entries = np.rint(entries)
            values = np.minimum(np.maximum(entries, space.low.ravel()), space.high.ravel())
        else:
            values = entries.astype(int) + self.first
        return values.astype(space.dtype).reshape((*entries.shape[:-1], *(space.shape or ())))


class ActionLayout:
    """Turns the actions of one space into rows, and rows into actions."""

    def __init__(self, space: Space[Any]) -> None:
        self.space = space
        self.paths, leaf_spaces = zip(*leaves(space), strict=True)
        boxes = [leaf for leaf in leaf_spaces if isinstance(leaf, spaces.Box)]
        self.low = np.concatenate([[], *(box.low.ravel() for box in boxes)])
        """The lower bound of each continuous entry."""
        self.high = np.concatenate([[], *(box.high.ravel() for box in boxes)])
        """The upper bound of each continuous entry."""

        self.leaves: list[ActionLeaf] = []
        continuous = 0
        counts: list[int] = []
        for leaf in leaf_spaces:
            if isinstance(leaf, spaces.Box):
                start = continuous
                first = np.zeros(leaf.low.size, int)
                continuous += first.size
            else:
                start = len(self.low) + len(counts)
                first, count = choices(leaf)
                counts += count.tolist()
            self.leaves.append(ActionLeaf(leaf, slice(start, start + first.size), first))
        self.shape = ActionShape(continuous, tuple(counts))

        self.columns: np.ndarray | slice = slice(None)
        """For a `part`, where it lies in a row of the layout that it was taken from."""
        self.choice_columns: np.ndarray | slice = slice(None)
        """For a `part`, where its choices lie in the environment's action mask."""

        # `decode` has a short way for the two commonest spaces.
        self._discrete_start = int(space.start) if isinstance(space, spaces.Discrete) else None
        is_flat_box = isinstance(space, spaces.Box) and space.low.ndim == 1
        self._flat_box = boxes[0] if is_flat_box and space.dtype == np.float32 else None

    def part(self, key: str) -> "ActionLayout":
        """The layout of one key of a Dict space."""
        assert isinstance(self.space, spaces.Dict)
        is_owned = np.zeros(self.shape.width, bool)
        for path, leaf in zip(self.paths, self.leaves, strict=True):
            is_owned[leaf.span] = path[0] == key
        is_owned_choice = np.repeat(is_owned[self.shape.continuous :], self.shape.choices)

        part = ActionLayout(self.space[key])
        part.columns = np.flatnonzero(is_owned)
        part.choice_columns = np.flatnonzero(is_owned_choice)
        if isinstance(self.choice_columns, np.ndarray):  # this layout is a part itself
            part.choice_columns = self.choice_columns[part.choice_columns]
        return part

    def encode(self, action: Any, clip: bool = True) -> np.ndarray:
        """The row of an action that a user gave. With `clip`, continuous entries are clipped."""
        row = np.empty(self.shape.width, np.float32)
        continuous = self.shape.continuous
        try:
            for path, leaf in zip(self.paths, self.leaves, strict=True):
                values = np.asarray(value_at_path(action, path), float)
                row[leaf.span] = values.reshape(leaf.first.shape) - leaf.first
            indices = row[continuous:]
            fits = ((indices >= 0) & (indices < self.shape.choices) & (indices % 1 == 0)).all()
        except (LookupError, TypeError, ValueError):
            fits = False
        if not (fits and np.isfinite(row).all()):
            raise InputError(f"{action!r:.80}, which is not an action of {self.space}.")
        if clip:
            row[:continuous] = row[:continuous].clip(self.low, self.high)
        return row

    def decode(self, row: np.ndarray) -> Any:
        """A fresh value that the space contains, which the environment may change in place."""
        if self._discrete_start is not None:
            return int(row.item(0)) + self._discrete_start
        box = self._flat_box
        if box is not None:
            return np.minimum(np.maximum(row, box.low), box.high, dtype=np.float32)
        values = []
        for leaf in self.leaves:
            if isinstance(leaf.space, spaces.Discrete):
                values.append(int(row.item(leaf.span.start)) + leaf.first.item())
            else:
                values.append(leaf.decode(row))
        return assemble(self.space, iter(values).__next__)

    def decode_leaves(self, rows: np.ndarray) -> list[np.ndarray]:
        """The value of each leaf of the space, from one row or from a batch of rows."""
        return [leaf.decode(rows) for leaf in self.leaves]
