"""Savers: the objects that hold a run's state, each under a stable path in its checkpoints."""

from collections.abc import Mapping
from typing import NamedTuple

from rl_coach_lite.core import codec
from rl_coach_lite.core.chunks import Chunk
from rl_coach_lite.core.protocols import Saver, State


class Packed(NamedTuple):
    """One saver's state at one moment: its bytes, and the chunks that those refer to."""

    blob: bytes
    chunks: list[Chunk]


class SaverCollection(dict[str, Saver]):
    """Savers by their paths in a checkpoint."""

    def pack(self) -> dict[str, Packed]:
        """The present state of each saver. Later training does not change it."""
        packed = {}
        for path, saver in self.items():
            chunks: list[Chunk] = []
            blob = codec.pack("part", saver.state(), chunks)
            packed[path] = Packed(blob, chunks)
        return packed

    def restore(self, states: Mapping[str, State]) -> None:
        """Gives each saver its state. One without a state, such as a new slot's, is left alone."""
        for path, saver in self.items():
            if path in states:
                saver.restore(states[path])


class Value:
    """The saver of plain data that is replaced whole, and never changed in place.

    Args:
        value: The data to begin with, which stays in the attribute `value`. By default none.
    """

    def __init__(self, value: State | None = None) -> None:
        self.value = {} if value is None else value

    def state(self) -> State:
        """The data."""
        return self.value

    def restore(self, state: State) -> None:
        """Replaces the data with `state`."""
        self.value = state
