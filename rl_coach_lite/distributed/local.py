"""Workers as child processes of the trainer."""

import logging
import time
from collections.abc import Callable
from contextlib import closing, suppress
from multiprocessing.connection import Connection, wait
from typing import Any

from rl_coach_lite.config.lookup import Found
from rl_coach_lite.core.errors import AbandonedError
from rl_coach_lite.core.processes import Child, Code
from rl_coach_lite.distributed.pool import WorkerHandle
from rl_coach_lite.distributed.worker import Worker

log = logging.getLogger(__name__)
MOST_EARLY_DEATHS = 8  # in a row, of one slot's worker


class Children:
    """A process per slot that runs `serve(connection, found, slot, *more)`, replaced if it dies."""

    def __init__(self, serve: Callable[..., None], found: Found, count: int, *more: Any) -> None:
        self._start = lambda slot: Child(serve, Code(found.preset.env.source, found, slot, *more))
        self.running = [self._start(slot) for slot in range(count)]
        self._born, self._deaths = [time.monotonic()] * count, [0] * count

    def replace_dead(self) -> None:
        for slot, child in enumerate(self.running):
            if child.process.poll() is None:
                continue
            child.stop()
            early = time.monotonic() - self._born[slot] < 3
            self._deaths[slot] = self._deaths[slot] + 1 if early else 0
            if self._deaths[slot] >= MOST_EARLY_DEATHS:
                raise AbandonedError(f"Worker {slot} keeps dying as soon as it starts.")
            log.warning("Worker %d exited (%d): starting another.", slot, child.process.returncode)
            self.running[slot], self._born[slot] = self._start(slot), time.monotonic()

    def close(self) -> None:
        deadline = time.monotonic() + 2
        for child in self.running:
            child.connection.close()
        for child in self.running:
            child.stop(max(deadline - time.monotonic(), 0))


class PipePool:
    """Implements `WorkerPool` without a server."""

    def __init__(self, found: Found, count: int) -> None:
        self._children = Children(_serve, found, count)
        self.members: dict[str, WorkerHandle] = {}
        self._refresh()

    def send(self, member: str, message: bytes) -> None:
        with suppress(ConnectionError):
            self._by_name[member].connection.send_bytes(message)

    def poll(self, seconds: float) -> list[bytes]:
        replies = []
        by_connection = {child.connection: child for child in self._children.running}
        ready: Any = wait(by_connection, seconds)
        for connection in ready:
            try:
                replies.append(connection.recv_bytes())
            except (EOFError, OSError):
                by_connection[connection].stop()
        self._refresh()
        return replies

    def dismiss(self, member: str) -> None:
        self._by_name[member].stop(0)
        self._refresh()

    def close(self, status: int | None) -> None:
        self._children.close()

    def _refresh(self) -> None:
        self._children.replace_dead()
        self._by_name = {str(child.process.pid): child for child in self._children.running}
        if self._by_name.keys() != self.members.keys():
            self.members.clear()
            for slot, pid in enumerate(self._by_name):
                self.members[pid] = WorkerHandle(f"worker {slot} (process {pid})", slot)


def _serve(connection: Connection, found: Found, slot: int) -> None:
    with closing(Worker(found)) as worker:
        while True:
            if reply := worker.handle(connection.recv_bytes()):
                connection.send_bytes(reply)
