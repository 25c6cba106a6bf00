"""What acting code needs beside NumPy, so that export can trace it."""

from collections.abc import Callable
from typing import Any

import numpy as np


class LazyTable:
    """A table for `look_up`, each of whose rows is computed when it is first needed.

    Export computes all the rows, and stores them in the graph. So `make_row` may be any Python,
    such as a search, and the actor can still be exported.

    Args:
        length: The number of rows.
        make_row: Gives the row of an index. All rows have one shape and one dtype.

    Example:
        successors = LazyTable(len(nodes), search_towards)
        next_node = look_up(successors, destination)[node]
    """

    def __init__(self, length: int, make_row: Callable[[int], np.ndarray]) -> None:
        self._length = length
        self._make_row = make_row
        self._rows: dict[int, np.ndarray] = {}

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: int) -> np.ndarray:
        if not 0 <= index < self._length:
            raise IndexError(f"A table of {self._length} rows has no row {index}.")
        if index not in self._rows:
            self._rows[index] = self._make_row(index)
        return self._rows[index]


def look_up(table: np.ndarray | LazyTable, indices: Any) -> np.ndarray:
    """`table[indices]`, in a form that can be exported to ONNX.

    Export runs acting code on stand-ins for arrays. NumPy lets a stand-in take over most
    operations, but not the indexing of a real array.

    Args:
        table: The entries, along its first axis.
        indices: An array of integers that were computed from the observation or the directive.

    Example:
        scores = look_up(q_table, inputs[0].argmax(1))
    """
    if not isinstance(indices, np.ndarray | np.integer | int):
        return indices.look_up_in(table)
    if not isinstance(table, LazyTable):
        return table.take(indices, 0)
    if not np.ndim(indices):
        return table[int(indices)]
    return np.stack([look_up(table, index) for index in np.asarray(indices)])
