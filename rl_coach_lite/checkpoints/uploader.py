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
SHORTEST_PAUSE = 0.5  # seconds before the first retry; it doubles with each further one
LONGEST_PAUSE = 5.0
POLL_SECONDS = 0.1  # how often a caller that waits is asked whether it still wants to


class Upload(NamedTuple):
    """A checkpoint in memory, ready to be written."""

    summary: Summary
    savers: dict[str, Packed]

    def hold(self) -> None:
        """Until `release`, the owners of its chunks copy them before they overwrite them."""
        self._add_readers(1)

    def release(self) -> None:
        """Undoes one `hold`."""
        self._add_readers(-1)

    def _add_readers(self, count: int) -> None:
        for packed in self.savers.values():
            for chunk in packed.chunks:
                with chunk.lock:
                    chunk.readers += count


class Stored(NamedTuple):
    """A checkpoint's step, and when it was whole in the store, on the monotonic clock."""

    steps: int
    time: float


class Uploader:
    """A thread that writes checkpoints. It holds at most two: the one being sent, and the next.

    Attributes:
        writer: What it writes with.
        outage: The store's error, for as long as a checkpoint is being retried.
        last_stored: The newest checkpoint that it has written.
    """

    def __init__(self, writer: CheckpointWriter) -> None:
        self.writer = writer
        self.outage: StoreError | None = None
        self.last_stored: Stored | None = None
        self._changed = threading.Condition()
        self._queue: list[Upload] = []
        self._fatal: Exception | None = None  # an error that no retry can mend
        self._closed = False
        self._outage_began = 0.0
        threading.Thread(target=self._work, daemon=True).start()

    @property
    def busy(self) -> bool:
        """Whether a checkpoint has yet to be stored."""
        return bool(self._queue)

    def check(self) -> None:
        """Raises the error that ended the thread, if one did."""
        if self._fatal:
            raise self._fatal

    def submit(self, upload: Upload, hurry: Callable[[], bool]) -> None:
        """Queues a checkpoint, once there is room.

        In an outage, or once `hurry()` is true, it takes the place of the waiting one instead.
        """
        with self._changed:
            while len(self._queue) > 1 and not (self.outage or self._fatal or hurry()):
                self._changed.wait(POLL_SECONDS)
            upload.hold()
            if len(self._queue) > 1:
                self._queue.pop().release()
            self._queue.append(upload)
            self._changed.notify_all()

    def flush(self, give_up: Callable[[float], bool]) -> bool:
        """Waits until all is stored. False if `give_up(seconds of outage so far)` comes first."""
        began = time.monotonic()
        with self._changed:
            while self._queue and not self._fatal:
                outage_seconds = 0.0
                if self.outage:
                    outage_seconds = time.monotonic() - max(began, self._outage_began)
                if give_up(outage_seconds):
                    return False
                self._changed.wait(POLL_SECONDS)
        self.check()
        return True

    def close(self) -> None:
        """Ends the thread. What has not been flushed is dropped."""
        with self._changed:
            self._closed = True
            self.writer.cancelled = True
            self._changed.notify_all()

    def _work(self) -> None:
        pause = SHORTEST_PAUSE
        while upload := self._next_upload():
            began = time.monotonic()
            try:
                self.writer.write(upload.summary, upload.savers)
                self.last_stored = Stored(upload.summary.steps, time.monotonic())
            except StoreError as error:
                self._wait_to_retry(error, began, pause)
                pause = min(2 * pause, LONGEST_PAUSE)
            except Exception as error:
                self._fatal = error
                return
            else:
                self._mark_stored()
                pause = SHORTEST_PAUSE

    def _next_upload(self) -> Upload | None:
        """Waits for one. None once the uploader is closed."""
        with self._changed:
            self._changed.wait_for(lambda: self._queue or self._closed)
            return None if self._closed else self._queue[0]

    def _wait_to_retry(self, error: StoreError, began: float, pause: float) -> None:
        with self._changed:
            if self.outage is None:
                self._outage_began = began
                log.warning("%s Training goes on, and the checkpoint is retried.", error)
            self.outage = error
            if len(self._queue) > 1:  # a newer one makes it needless
                self._queue.pop(0).release()
            self._changed.notify_all()
            self._changed.wait(pause)

    def _mark_stored(self) -> None:
        with self._changed:
            if self.outage:
                log.info("%s works again.", self.writer.store.url)
            self.outage = None
            self._queue.pop(0).release()
            self._changed.notify_all()
