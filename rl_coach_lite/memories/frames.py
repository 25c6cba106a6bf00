"""Keeps each image of a replay memory once, though it is in several stacks and two transitions."""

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
        self._size = size  # in bytes
        self._per_chunk = max(CHUNK_BYTES // size, 1)
        self._chunks: dict[int, Chunk] = {}  # the full ones, by number
        self._newest: list[bytes] = []  # the frames that do not fill a chunk yet
        self._recent: dict[bytes, int] = {}  # each frame's number, oldest first
        self._added = 0

    def put(self, frame: bytes) -> int:
        """Returns the frame's number, and stores it unless it is a recent one."""
        if (number := self._recent.get(frame)) is not None:
            return number
        number = self._added
        self._added += 1
        self._recent[frame] = number
        if len(self._recent) > RECENT:
            del self._recent[next(iter(self._recent))]
        self._newest.append(frame)
        if len(self._newest) == self._per_chunk:
            self._chunks[number // self._per_chunk] = self._newest_as_chunk()
            self._newest = []
        return number

    def get(self, number: int) -> np.ndarray:
        index, row = divmod(number, self._per_chunk)
        chunk = self._chunks.get(index)
        if chunk:
            return chunk.data["frames"][row]
        return np.frombuffer(self._newest[row], np.uint8)

    def forget_before(self, number: int) -> None:
        """Takes a frame of the oldest row. Neither it nor a later row uses a much older frame."""
        first_needed = (number - 2 * RECENT) // self._per_chunk
        for index in list(itertools.takewhile(lambda index: index < first_needed, self._chunks)):
            del self._chunks[index]

    def state(self) -> State:
        return {"added": self._added, "chunks": [*self._chunks.values(), self._newest_as_chunk()]}

    def restore(self, state: State) -> None:
        *full, last = state["chunks"]
        self._added = state["added"]
        self._chunks = dict(enumerate(full, self._added // self._per_chunk - len(full)))
        self._newest = [frame.tobytes() for frame in last.data["frames"]]
        recent = range(max(self._added - RECENT, 0), self._added)
        self._recent = {self.get(number).tobytes(): number for number in recent}

    def _newest_as_chunk(self) -> Chunk:
        frames = np.frombuffer(b"".join(self._newest), np.uint8)
        return Chunk({"frames": frames.reshape(-1, self._size)})


class Frames:
    """Stores the frames of observation rows, and leaves their numbers in the rows. It is a saver.

    Args:
        places: Where a row has each of its frames. Together they fill the end of the row.

    Attributes:
        bytes: The size of all the frames of one row.
    """

    def __init__(self, places: Sequence[slice]) -> None:
        sizes = [place.stop - place.start for place in places]
        by_size = {size: _FrameBuffer(size) for size in sizes}
        self.bytes = sum(sizes)
        self._buffers = list(by_size.values())
        self._places = [(by_size[size], place) for size, place in zip(sizes, places, strict=True)]
        self._start = places[0].start

    def pack(self, before: np.ndarray, after: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns the observations before and after some transitions, with numbers for frames."""
        # A transition's two rows go in together, while their common frames are recent.
        numbers = [
            [self._put(first), self._put(second)]
            for first, second in zip(before, after, strict=True)
        ]
        as_bytes = np.array(numbers, np.int64).view(np.uint8)
        packed_before = np.hstack([before[:, : self._start], as_bytes[:, 0]])
        packed_after = np.hstack([after[:, : self._start], as_bytes[:, 1]])
        return packed_before, packed_after

    def unpack(self, packed: np.ndarray) -> np.ndarray:
        """Returns the observation rows that `pack` was given."""
        rows = np.empty((len(packed), self._start + self.bytes), np.uint8)
        if not len(packed):
            return rows
        columns = zip(self._places, zip(*self._numbers(packed), strict=True), strict=True)
        frames = [map(buffer.get, numbers) for (buffer, _), numbers in columns]
        pieces = itertools.chain.from_iterable(zip(packed[:, : self._start], *frames, strict=True))
        np.concatenate(list(pieces), out=rows.reshape(-1))
        return rows

    def forget_before(self, oldest: np.ndarray) -> None:
        """Frees old frames, given the packed observation of the oldest transition that counts."""
        (numbers,) = self._numbers(oldest[None])
        for (buffer, _), number in zip(self._places, numbers, strict=True):
            buffer.forget_before(number)

    def state(self) -> State:
        """Returns all the frames, as chunks."""
        return {"shelves": [buffer.state() for buffer in self._buffers]}

    def restore(self, state: State) -> None:
        """Goes back to what `state` returned."""
        for buffer, stored in zip(self._buffers, state["shelves"], strict=True):
            buffer.restore(stored)

    def _put(self, row: np.ndarray) -> list[int]:
        return [buffer.put(row[place].tobytes()) for buffer, place in self._places]

    def _numbers(self, packed: np.ndarray) -> list[list[int]]:
        return np.ascontiguousarray(packed[:, self._start :]).view(np.int64).tolist()
