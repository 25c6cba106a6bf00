"""Standard streams that can no longer be written, as on a full disk or a closed terminal."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, suppress
from typing import Any, TextIO, cast


class _ForgivingStream:
    """A text stream that drops what it cannot write, in place of raising."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        with suppress(OSError):
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with suppress(OSError):
            self._stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextmanager
def forgiving_stderr() -> Iterator[None]:
    """Within the block, a message that standard error cannot take does not end the work."""
    stream = sys.stderr
    if stream is None:  # it was closed when the process started
        yield
        return
    try:
        with redirect_stderr(cast(TextIO, _ForgivingStream(stream))):
            yield
    finally:
        try:
            stream.flush()
        except OSError:
            discard(stream)


def discard(stream: TextIO) -> None:
    """Sends a failing stream to nowhere. Python would flush it at exit, and then exit with 120."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    stream.flush()
