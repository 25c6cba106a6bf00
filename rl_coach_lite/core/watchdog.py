"""A small process that ends its parent at a second Ctrl-C, if the parent cannot end itself.

While native code holds Python's lock, no signal handler and no thread of that process runs. Only
the signal's number is written, to the wakeup pipe. This program reads that pipe as its input, and
passes the numbers on as its output. It is run by its path, and imports nothing of the package.
"""

import os
import select
import signal
import sys
import time
from contextlib import suppress

ECHO_SECONDS = 0.2  # wrappers such as `timeout` deliver one Ctrl-C twice, within this time
PATIENCE = 3.0  # seconds that the parent gets to end itself
QUIT_MESSAGE = "Quit at a second Ctrl-C, without saving anything more."
SHOW_CURSOR = "\x1b[?25h"  # the progress bar hides it


class CtrlCCounter:
    """Tells a second Ctrl-C from the first, and from the first one's echo."""

    def __init__(self) -> None:
        self._first_at: float | None = None

    def is_second(self, number: int) -> bool:
        """Notes that the signal `number` has just come."""
        if number != signal.SIGINT:
            return False
        if self._first_at is None:
            self._first_at = time.monotonic()
        return time.monotonic() - self._first_at > ECHO_SECONDS


def say_last_words(message: str) -> None:
    """Writes to standard error without a lock or a buffer, before a process ends abruptly."""
    prefix = f"{SHOW_CURSOR}\n" if os.isatty(2) else ""
    with suppress(OSError):
        os.write(2, f"{prefix}{message}\n".encode(errors="replace"))


def _watch(parent: int) -> None:
    counter = CtrlCCounter()
    deadline = None
    while deadline is None or select.select([0], [], [], max(deadline - time.monotonic(), 0))[0]:
        numbers = os.read(0, 1)
        if not numbers:
            return
        os.write(1, numbers)
        if counter.is_second(numbers[0]) and deadline is None:
            deadline = time.monotonic() + PATIENCE
    if os.getppid() == parent:
        say_last_words(QUIT_MESSAGE)
        os.kill(parent, signal.SIGKILL)


if __name__ == "__main__":
    # A scheduler may signal every process of a job. This one ends when its input does.
    for ignored in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ignored, signal.SIG_IGN)
    with suppress(BrokenPipeError):
        _watch(int(sys.argv[1]))
