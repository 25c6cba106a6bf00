"""Keeps each image once, though it is part of several stacks and of two transitions."""

import itertools
from collections.abc import Sequence

import numpy as np

from rl_coach_lite.core.chunks import Chunk
from rl_coach_lite.core.protocols import State
from rl_coach_lite.memories.ring import CHUNK_BYTES

RECENT = 1024  # a frame is shared if it is among this many newest ones


class _FrameBuffer:
    """Frames of one size, numbered from the first ever stored, in chunks that never change."""

    def __init__(self, size: int) -> None:
        self._size, self._per_chunk = size, max(CHUNK_BYTES // size, 1)
        self._chunks: dict[int, Chunk] = {}
        self._open: list[bytes] = []
        self._recent: dict[bytes, int] = {}  # oldest first
        self._added = 0

    def put(self, frame: bytes) -> int:
        if (number := self._recent.get(frame)) is not None:
            return number
        self._recent[frame] = number = self._added
        if len(self._recent) > RECENT:
            del self._recent[next(iter(self._recent))]
        self._added += 1
        self._open.append(frame)
        if len(self._open) == self._per_chunk:
            self._chunks[number // self._per_chunk], self._open = self._sealed(), []
        return number

    def get(self, number: int) -> np.ndarray:
        index, row = divmod(number, self._per_chunk)
        chunk = self._chunks.get(index)
        return chunk.data["frames"][row] if chunk else np.frombuffer(self._open[row], np.uint8)

    def forget_before(self, number: int) -> None:
        """Given a frame of the oldest row. Neither it nor a later one uses a much older frame."""
        first = (number - 2 * RECENT) // self._per_chunk
        for index in list(itertools.takewhile(first.__gt__, self._chunks)):
            del self._chunks[index]

    def state(self) -> State:
        return {"added": self._added, "chunks": [*self._chunks.values(), self._sealed()]}

    def restore(self, state: State) -> None:
        *whole, last = state["chunks"]
        self._added = added = state["added"]
        self._chunks = dict(enumerate(whole, added // self._per_chunk - len(whole)))
        self._open = [frame.tobytes() for frame in last.data["frames"]]
        self._recent = {self.get(n).tobytes(): n for n in range(max(added - RECENT, 0), added)}

    def _sealed(self) -> Chunk:
        frames = np.frombuffer(b"".join(self._open), np.uint8)
        return Chunk({"frames": frames.reshape(-1, self._size)})


class Frames:
    """Swaps the frames of observation rows for their numbers, and back. Also its own saver.

    `spans` are the frames, which fill the end of a row.
    """

    def __init__(self, spans: Sequence[slice]) -> None:
        self._spans, self._head = spans, spans[0].start
        sizes = [span.stop - span.start for span in spans]
        shelves = {size: _FrameBuffer(size) for size in sizes}
        self._shelves, self._shelf_of = list(shelves.values()), [shelves[size] for size in sizes]
        self.bytes = sum(sizes)

    def pack(self, before: np.ndarray, after: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A transition's two rows go in together, while their common frames are recent."""
        places = list(zip(self._shelf_of, self._spans, strict=True))
        numbers = [
            [[shelf.put(row[span].tobytes()) for shelf, span in places] for row in pair]
            for pair in zip(before, after, strict=True)
        ]
        first, second = np.array(numbers, np.int64).view(np.uint8).swapaxes(0, 1)
        head = self._head
        return np.hstack([before[:, :head], first]), np.hstack([after[:, :head], second])

    def unpack(self, packed: np.ndarray) -> np.ndarray:
        rows = np.empty((len(packed), self._head + self.bytes), np.uint8)
        rows[:, : self._head] = packed[:, : self._head]
        for row, numbers in zip(rows, self._numbers(packed), strict=True):
            for shelf, span, number in zip(self._shelf_of, self._spans, numbers, strict=True):
                row[span] = shelf.get(number)
        return rows

    def forget_before(self, oldest: np.ndarray) -> None:
        """`oldest` is the packed observation of the oldest transition that is still needed."""
        for shelf, number in zip(self._shelf_of, self._numbers(oldest[None])[0], strict=True):
            shelf.forget_before(number)

    def state(self) -> State:
        return {"shelves": [shelf.state() for shelf in self._shelves]}

    def restore(self, state: State) -> None:
        for shelf, part in zip(self._shelves, state["shelves"], strict=True):
            shelf.restore(part)

    def _numbers(self, packed: np.ndarray) -> list[list[int]]:
        return np.ascontiguousarray(packed[:, self._head :]).view(np.int64).tolist()
