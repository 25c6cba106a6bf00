"""Ctrl-C and SIGTERM: a request to stop between rounds, which can cut a slow round short."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType


class Interrupted(BaseException):
    """Leaves a job that is no longer wanted. A user's `except Exception` does not catch it."""


class StopRequest:
    def __init__(self) -> None:
        self.signal: int | None = None
        self.time = 0.0  # of the first request, on the monotonic clock
        self._patience: float | None = None

    @contextmanager
    def listening(self) -> Iterator[None]:
        if threading.current_thread() is not threading.main_thread():
            yield
            return
        numbers = (signal.SIGINT, signal.SIGTERM)
        before = {number: signal.signal(number, self._request) for number in numbers}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    def check(self) -> None:
        if self.signal:
            raise Interrupted

    @contextmanager
    def interruptible(self, patience: float) -> Iterator[None]:
        """Raises `Interrupted` in the block if it still runs `patience` seconds after a request."""
        self.check()
        self._patience = patience
        try:
            yield
        finally:
            self._patience = None
            if self.signal:
                signal.setitimer(signal.ITIMER_REAL, 0)

    def _request(self, number: int, frame: FrameType | None) -> None:
        if self.signal:
            return
        self.signal, self.time = number, time.monotonic()
        if self._patience is not None:
            signal.signal(signal.SIGALRM, self._expire)
            signal.setitimer(signal.ITIMER_REAL, max(self._patience, 1e-3))

    def _expire(self, number: int, frame: FrameType | None) -> None:
        if self._patience is not None:
            raise Interrupted
