"""A ring buffer of rows, which checkpoints save in pieces that never change."""

import math

import numpy as np

from rl_coach_lite.core.chunks import Chunk
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.protocols import State

CHUNK_BYTES = 2**19
# Without a given capacity, a ring holds the smaller of these.
DEFAULT_ROWS = 1_000_000
DEFAULT_BYTES = 2**32


class Ring:
    """The newest rows of some named columns. It is its own saver.

    Rows are numbered from the first ever added, and `position` says where one lies. The arrays hold
    a chunk more than `capacity`, so that a chunk stays whole while any row of it counts.

    Args:
        capacity: The rows to keep. Without it, the size of the first rows settles it.
        bytes_elsewhere: What each row takes up at most outside the ring, such as its images.
    """

    def __init__(self, capacity: int | None, bytes_elsewhere: int = 0) -> None:
        self.capacity = capacity or 0
        self.added = 0  # rows, ever
        self.length = 0  # of the arrays
        self.columns: dict[str, np.ndarray] = {}
        self._bytes_elsewhere = bytes_elsewhere
        self._chunk_rows = 0
        self._chunks: dict[int, Chunk] = {}  # the full ones that have been saved, by number

    @property
    def size(self) -> int:
        """The number of rows that count."""
        return min(self.added, self.capacity)

    @property
    def oldest(self) -> int:
        """The number of the oldest row that counts."""
        return self.added - self.size

    def position(self, numbers: np.ndarray) -> np.ndarray:
        """Returns where the rows with these numbers lie in `columns`."""
        return numbers % self.length

    def add(self, rows: dict[str, np.ndarray]) -> None:
        """Appends rows, given by column, and overwrites the oldest if there is no room."""
        if not self.columns:
            self._allocate(rows)
        count = len(next(iter(rows.values())))
        done = 0
        while done < count:
            chunk, offset = divmod(self.added, self._chunk_rows)
            overwritten = self._chunks.pop(chunk - self.length // self._chunk_rows, None)
            if overwritten:
                overwritten.detach()
            start = self.added % self.length
            size = min(count - done, self._chunk_rows - offset)
            for name, column in self.columns.items():
                column[start : start + size] = rows[name][done : done + size]
            self.added += size
            done += size

    def state(self) -> State:
        """Returns the rows as chunks: views of the full ones, and a copy of the last."""
        if not self.added:
            return {"first": 0, "chunks": []}
        first = self.oldest // self._chunk_rows
        full, rest = divmod(self.added, self._chunk_rows)
        for number in range(first, full):
            if number not in self._chunks:
                self._chunks[number] = Chunk(self._view(number, self._chunk_rows))
        chunks = [self._chunks[number] for number in range(first, full)]
        if rest:
            view = self._view(full, rest)
            chunks.append(Chunk({name: column.copy() for name, column in view.items()}))
        return {"first": first * self._chunk_rows, "chunks": chunks}

    def restore(self, state: State) -> None:
        """Goes back to what `state` returned."""
        self.added = state["first"]
        self._chunks = {}
        for chunk in state["chunks"]:
            self.add(chunk.data)
            if self.added % self._chunk_rows == 0:
                # Keeping the object tells the store that it holds this chunk already.
                number = self.added // self._chunk_rows - 1
                self._chunks[number] = chunk
                chunk.data = self._view(number, self._chunk_rows)

    def _view(self, chunk: int, rows: int) -> dict[str, np.ndarray]:
        start = chunk * self._chunk_rows % self.length
        return {name: column[start : start + rows] for name, column in self.columns.items()}

    def _allocate(self, rows: dict[str, np.ndarray]) -> None:
        row_bytes = sum(column[:1].nbytes for column in rows.values())
        if not self.capacity:
            self.capacity = min(DEFAULT_ROWS, DEFAULT_BYTES // (row_bytes + self._bytes_elsewhere))
        self._chunk_rows = min(max(CHUNK_BYTES // row_bytes, 32), self.capacity)
        self.length = (math.ceil(self.capacity / self._chunk_rows) + 1) * self._chunk_rows
        try:
            self.columns = {
                name: np.zeros((self.length, *column.shape[1:]), column.dtype)
                for name, column in rows.items()
            }
        except MemoryError:
            raise InputError(
                f"A replay memory of {self.capacity} transitions needs "
                f"{self.length * row_bytes / 2**30:.0f} GB. Lower agent.memory.capacity."
            ) from None
