"""Large state as immutable pieces, so that a checkpoint sends only the new ones."""

import threading
from typing import Any


class Chunk:
    """Arrays that a store may read later, from another thread.

    They can be views of a buffer. Its owner calls `detach` before it overwrites them.
    """

    def __init__(self, data: dict[str, Any]) -> None:
        self.data = data
        self.lock = threading.Lock()
        self.readers = 0  # checkpoints that have yet to be written

    def detach(self) -> None:
        with self.lock:
            self.data = {k: v.copy() for k, v in self.data.items()} if self.readers else {}
