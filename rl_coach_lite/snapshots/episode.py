"""The record from which an episode is replayed."""

import hashlib
from typing import Any

import numpy as np

from rl_coach_lite.core.errors import SnapshotError
from rl_coach_lite.snapshots.inventory import Capture
from rl_coach_lite.snapshots.plain import Node, PlainWriter


def _as_array(value: Any) -> Node:
    """Lets the hash see into array-likes, such as lazy frames and named tuples."""
    if isinstance(value, tuple):
        return [_fingerprint(item).hex() for item in value]
    array = np.asarray(value) if hasattr(value, "__array__") else np.array(None)
    return None if array.dtype.hasobject else _fingerprint(array.tobytes()).hex()


def _fingerprint(value: Any) -> bytes:
    writer = PlainWriter(_as_array)
    node = writer.attempt(value)
    return hashlib.sha256(repr(node).encode() + writer.buffer).digest()


class EpisodeRecord:
    """The state before a reset, the inputs since, and a hash of all that came back."""

    def __init__(self, before: Capture, seed: int | None, options: Any) -> None:
        self._before = before.state
        self._writer = PlainWriter()
        self._writer.buffer = before.buffer
        self._inputs = [self.freeze((seed, options))]
        self.digest = b""

    def freeze(self, value: Any) -> Node:
        """Copies an input now, since the environment or the caller may change it."""
        self._writer.seen.clear()
        return self._writer.attempt(value)

    def note(self, *outputs: Any) -> None:
        self.digest = _fingerprint((self.digest, *outputs))

    def note_step(self, action: Node, result: tuple[Any, ...]) -> None:
        self._inputs.append(action)
        self.note(*result[:4])

    def save(self) -> tuple[dict[str, Any], bytearray]:
        for node in self._inputs:
            if type(node) is list and node[0] == "opaque":
                raise SnapshotError(f"An action or a reset option holds a {node[1]}.")
        data = {"state": self._before, "inputs": self._inputs, "outputs": self.digest.hex()}
        return data, self._writer.buffer
