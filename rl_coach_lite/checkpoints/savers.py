"""All state has a saver, under a stable path."""

from collections.abc import Mapping
from typing import NamedTuple

from rl_coach_lite.core import codec
from rl_coach_lite.core.chunks import Chunk
from rl_coach_lite.core.protocols import Saver, State


class Packed(NamedTuple):
    """One saver's state, fixed at a moment: its bytes, and the chunks that they refer to."""

    blob: bytes
    chunks: list[Chunk]


class SaverCollection(dict[str, Saver]):
    def pack(self) -> dict[str, Packed]:
        packed = {}
        for path, saver in self.items():
            chunks: list[Chunk] = []
            packed[path] = Packed(codec.pack("part", saver.state(), chunks), chunks)
        return packed

    def restore(self, states: Mapping[str, State]) -> None:
        """Savers that `states` lacks, such as a new slot's, stay as they are."""
        for path, saver in self.items():
            if path in states:
                saver.restore(states[path])


class Value:
    """The saver of plain data that is replaced whole, never changed in place."""

    def __init__(self, value: State | None = None) -> None:
        self.value = value or {}

    def state(self) -> State:
        return self.value

    def restore(self, state: State) -> None:
        self.value = state
