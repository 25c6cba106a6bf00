"""The newest rows of some columns, saved as immutable chunks."""

import numpy as np

from rl_coach_lite.core.chunks import Chunk
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.protocols import State

CHUNK_BYTES = 2**19
DEFAULT_ROWS, DEFAULT_BYTES = 1_000_000, 2**32


class Ring:
    """Rows are numbered from the first ever added; `position` says where one lies.

    The arrays hold a chunk more than `capacity`, so a chunk stays whole while any row of it counts.
    """

    def __init__(self, capacity: int | None, bytes_elsewhere: int = 0) -> None:
        self.capacity = capacity or 0  # settled by the first rows, if it is not given
        self._bytes_elsewhere = bytes_elsewhere  # for each row, at most
        self.added = 0
        self.columns: dict[str, np.ndarray] = {}
        self._chunk_rows = self.length = 0
        self._chunks: dict[int, Chunk] = {}

    @property
    def size(self) -> int:
        return min(self.added, self.capacity)

    def position(self, numbers: np.ndarray) -> np.ndarray:
        return numbers % self.length

    def add(self, rows: dict[str, np.ndarray]) -> None:
        if not self.columns:
            self._allocate(rows)
        count, done = len(next(iter(rows.values()))), 0
        while done < count:
            chunk, offset = divmod(self.added, self._chunk_rows)
            if old := self._chunks.pop(chunk - self.length // self._chunk_rows, None):
                old.detach()
            start, size = self.added % self.length, min(count - done, self._chunk_rows - offset)
            for name, column in self.columns.items():
                column[start : start + size] = rows[name][done : done + size]
            self.added, done = self.added + size, done + size

    def state(self) -> State:
        if not self.added:
            return {"first": 0, "chunks": []}
        first, (whole, rest) = self._first_chunk(), divmod(self.added, self._chunk_rows)
        for index in range(first, whole):
            if index not in self._chunks:
                self._chunks[index] = Chunk(self._view(index, self._chunk_rows))
        chunks = [self._chunks[index] for index in range(first, whole)]
        if rest:
            chunks.append(Chunk({k: v.copy() for k, v in self._view(whole, rest).items()}))
        return {"first": first * self._chunk_rows, "chunks": chunks}

    def restore(self, state: State) -> None:
        self.added, self._chunks = state["first"], {}
        for chunk in state["chunks"]:
            self.add(chunk.data)
            if self.added % self._chunk_rows == 0:
                # Keeping the object tells the store that it holds this chunk already.
                index = self.added // self._chunk_rows - 1
                self._chunks[index] = chunk
                chunk.data = self._view(index, self._chunk_rows)

    def _first_chunk(self) -> int:
        return (self.added - self.size) // self._chunk_rows

    def _view(self, chunk: int, rows: int) -> dict[str, np.ndarray]:
        start = chunk * self._chunk_rows % self.length
        return {name: column[start : start + rows] for name, column in self.columns.items()}

    def _allocate(self, rows: dict[str, np.ndarray]) -> None:
        row_bytes = sum(column[:1].nbytes for column in rows.values())
        fitting = DEFAULT_BYTES // (row_bytes + self._bytes_elsewhere)
        self.capacity = self.capacity or min(DEFAULT_ROWS, fitting)
        self._chunk_rows = min(max(CHUNK_BYTES // row_bytes, 32), self.capacity)
        self.length = (-(-self.capacity // self._chunk_rows) + 1) * self._chunk_rows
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
