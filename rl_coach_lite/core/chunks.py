"""Large state as immutable pieces, so that a checkpoint sends only the new ones."""

import threading
from typing import Any


class Chunk:
    """A piece of a saver's state that never changes, so a store is sent it only once.

    Another thread reads it when the checkpoint is written. Its arrays can be views of a buffer,
    if the buffer's owner calls `detach` before it overwrites them.

    Args:
        data: Arrays or bytes, by name.
    """

    def __init__(self, data: dict[str, Any]) -> None:
        self.data = data
        self.lock = threading.Lock()
        self.readers = 0  # checkpoints that hold it and have yet to be written

    def detach(self) -> None:
        """Lets go of the owner's buffer. The arrays are copied if a checkpoint still needs them."""
        with self.lock:
            if self.readers:
                self.data = {name: array.copy() for name, array in self.data.items()}
            else:
                self.data = {}
