"""Sends checkpoints in the background, and keeps trying through an outage."""

import logging
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from rl_coach_lite.checkpoints.manifest import Summary
from rl_coach_lite.checkpoints.savers import Packed
from rl_coach_lite.checkpoints.writer import CheckpointWriter
from rl_coach_lite.core.errors import StoreError

log = logging.getLogger(__name__)
LONGEST_PAUSE = 5.0


class Upload(NamedTuple):
    summary: Summary
    savers: dict[str, Packed]

    def hold(self, change: int) -> None:
        """While a chunk is held, its owner copies it before overwriting it."""
        for packed in self.savers.values():
            for chunk in packed.chunks:
                with chunk.lock:
                    chunk.readers += change


class Uploader:
    """Holds at most two checkpoints: the one that is being sent, and the next."""

    def __init__(self, writer: CheckpointWriter) -> None:
        self.writer = writer
        self.outage: StoreError | None = None
        self._changed = threading.Condition()
        self._queue: list[Upload] = []
        self._fatal: Exception | None = None
        self._closed = False
        self._outage_began = 0.0
        threading.Thread(target=self._work, daemon=True).start()

    @property
    def busy(self) -> bool:
        return bool(self._queue)

    def check(self) -> None:
        if self._fatal:
            raise self._fatal

    def submit(self, upload: Upload, hurry: Callable[[], bool]) -> None:
        """Waits for room. In an outage or a hurry it takes the place of the waiting one instead."""
        with self._changed:
            while len(self._queue) > 1 and not (self.outage or self._fatal or hurry()):
                self._changed.wait(0.1)
            self.check()
            upload.hold(+1)
            if len(self._queue) > 1:
                self._queue.pop().hold(-1)
            self._queue.append(upload)
            self._changed.notify_all()

    def flush(self, give_up: Callable[[float], bool]) -> bool:
        """Waits until all is stored. False if `give_up(seconds of outage so far)` comes first."""
        began = time.monotonic()
        with self._changed:
            while self._queue and not self._fatal:
                outage = time.monotonic() - max(began, self._outage_began) if self.outage else 0
                if give_up(outage):
                    return False
                self._changed.wait(0.1)
        self.check()
        return True

    def close(self) -> None:
        """After an error, a good checkpoint that is on its way is still worth the wait."""
        with self._changed:
            while self._queue and not (self.outage or self._fatal or self.writer.cancelled):
                self._changed.wait(0.1)
            self._closed = self.writer.cancelled = True
            self._changed.notify_all()

    def _work(self) -> None:
        pause = 0.25
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._queue or self._closed)
                if self._closed:
                    return
                upload = self._queue[0]
            began, outage = time.monotonic(), None
            try:
                self.writer.write(*upload)
            except StoreError as error:
                outage = error
            except Exception as error:
                self._fatal = error
                return
            with self._changed:
                if outage and not self.outage:
                    self._outage_began = began
                    log.warning("%s Training goes on, and the checkpoint is retried.", outage)
                elif self.outage and not outage:
                    log.info("%s works again.", self.writer.store.url)
                self.outage = outage
                if not outage or len(self._queue) > 1:
                    self._queue.pop(0).hold(-1)
                self._changed.notify_all()
                pause = min(2 * pause, LONGEST_PAUSE) if outage else 0.25
                if outage:
                    self._changed.wait(pause)
