"""The record from which an episode is replayed, for environments that are not plain data."""

import hashlib
from typing import Any

import numpy as np

from rl_coach_lite.core.errors import SnapshotError
from rl_coach_lite.snapshots.inventory import Capture
from rl_coach_lite.snapshots.plain import Node, PlainWriter, is_opaque


class EpisodeRecord:
    """The state before a reset, the inputs since, and a hash of all that came back."""

    def __init__(self, before_reset: Capture, seed: int | None, options: Any) -> None:
        self._state_before_reset = before_reset.state
        self._writer = PlainWriter()
        self._writer.buffer = before_reset.buffer
        self._inputs = [self.copy_input((seed, options))]
        self.digest = b""

    def copy_input(self, value: Any) -> Node:
        """Copies an input at once, since the environment or the caller may change it."""
        self._writer.seen.clear()
        return self._writer.try_write(value)

    def add_outputs(self, *outputs: Any) -> None:
        """Takes what a reset or a step returned into the hash."""
        self.digest = _fingerprint((self.digest, *outputs))

    def add_step(self, action: Node, result: tuple[Any, ...]) -> None:
        """Records an action from `copy_input`, and all that its step returned but the info."""
        self._inputs.append(action)
        self.add_outputs(*result[:4])

    def save(self) -> tuple[dict[str, Any], bytearray]:
        """The record as JSON data, and the buffer that the data points into."""
        for node in self._inputs:
            if is_opaque(node):
                raise SnapshotError(f"An action or a reset option holds a {node[1]}.")
        data = {
            "state": self._state_before_reset,
            "inputs": self._inputs,
            "outputs": self.digest.hex(),
        }
        return data, self._writer.buffer


def _fingerprint(value: Any) -> bytes:
    writer = PlainWriter(_array_like_fingerprint)
    node = writer.try_write(value)
    return hashlib.sha256(repr(node).encode() + writer.buffer).digest()


def _array_like_fingerprint(value: Any) -> Node:
    """Lets the hash see into values that are not plain, such as lazy frames and named tuples."""
    if isinstance(value, tuple):
        return [_fingerprint(item).hex() for item in value]
    if not hasattr(value, "__array__"):
        return None
    array = np.asarray(value)
    if array.dtype.hasobject:
        return None
    return _fingerprint(array.tobytes()).hex()
