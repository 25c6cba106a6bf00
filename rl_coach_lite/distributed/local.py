"""Rollout workers that are child processes of the trainer."""

import logging
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from multiprocessing.connection import Connection, wait
from typing import Any

from rl_coach_lite.config.lookup import NamedPreset
from rl_coach_lite.core.errors import AbandonedError
from rl_coach_lite.core.processes import Child, Code
from rl_coach_lite.distributed.pool import Outgoing, WorkerHandle
from rl_coach_lite.distributed.worker import Worker
from rl_coach_lite.networks.devices import keep_off_gpus

log = logging.getLogger(__name__)
EARLY = 3.0  # seconds after its start
MOST_EARLY_DEATHS = 8  # in a row, of one slot's worker
CLOSING_SECONDS = 2.0  # for all workers together to end by themselves


@dataclass
class _Life:
    """When a slot's present worker started, and how many before it died early."""

    early_deaths: int = 0
    started: float = field(default_factory=time.monotonic)


class WorkerProcesses:
    """One child process for each slot, which is replaced if it dies.

    Args:
        serve: What a child runs, as `serve(connection, named_preset, slot, *arguments)`.
        named_preset: The run's preset.
        count: How many children.
        arguments: Further arguments of `serve`.
    """

    def __init__(
        self, serve: Callable[..., None], named_preset: NamedPreset, count: int, *arguments: Any
    ) -> None:
        self._serve = serve
        self._named_preset = named_preset
        self._arguments = arguments
        self.running = [self._start(slot) for slot in range(count)]
        self._lives = [_Life() for _ in range(count)]

    def replace_dead(self) -> None:
        """Starts a new child for each that has exited."""
        for slot, child in enumerate(self.running):
            if child.process.poll() is None:
                continue
            child.stop()
            early_deaths = 0
            if time.monotonic() - self._lives[slot].started < EARLY:
                early_deaths = self._lives[slot].early_deaths + 1
            if early_deaths >= MOST_EARLY_DEATHS:
                raise AbandonedError(f"Worker {slot} keeps dying as soon as it starts.")
            log.warning("Worker %d exited (%d): starting another.", slot, child.process.returncode)
            self.running[slot] = self._start(slot)
            self._lives[slot] = _Life(early_deaths)

    def close(self) -> None:
        """Ends all children."""
        deadline = time.monotonic() + CLOSING_SECONDS
        for child in self.running:
            child.connection.close()
        for child in self.running:
            child.stop(max(deadline - time.monotonic(), 0))

    def _start(self, slot: int) -> Child:
        code = Code(
            self._named_preset.preset.env.source, self._named_preset, slot, *self._arguments
        )
        return Child(self._serve, code)


class PipePool:
    """A `WorkerPool` of child processes that needs no server: each has a pipe to the trainer."""

    # With a second request, both ends of a pipe could wait for the other to read.
    capacity = 1
    outage: str | None = None

    def __init__(self, named_preset: NamedPreset, count: int) -> None:
        self.workers: dict[str, WorkerHandle] = {}
        self._processes = WorkerProcesses(_serve, named_preset, count)
        self._children: dict[str, Child] = {}
        self._refresh()

    def send(self, messages: Sequence[Outgoing]) -> None:
        """Writes each message to its worker's pipe."""
        for name, message in messages:
            with suppress(ConnectionError):  # the next `poll` finds the worker dead
                self._children[name].connection.send_bytes(message)

    def poll(self, seconds: float) -> list[bytes]:
        """Waits up to `seconds` for replies, and replaces workers that have died."""
        by_connection = {child.connection: child for child in self._processes.running}
        ready: Any = wait(by_connection, seconds)
        replies = []
        for connection in ready:
            try:
                replies.append(connection.recv_bytes())
            except (EOFError, OSError):
                by_connection[connection].stop()
        self._refresh()
        return replies

    def dismiss(self, name: str) -> None:
        """Kills a worker, and starts another."""
        self._children[name].stop(0)
        self._refresh()

    def close(self, exit_status: int | None) -> None:
        """Ends all workers."""
        self._processes.close()

    def _refresh(self) -> None:
        self._processes.replace_dead()
        self._children = {str(child.process.pid): child for child in self._processes.running}
        if self._children.keys() != self.workers.keys():
            self.workers.clear()
            for slot, pid in enumerate(self._children):
                self.workers[pid] = WorkerHandle(f"worker {slot} (process {pid})", slot)


def _serve(connection: Connection, named_preset: NamedPreset, slot: int) -> None:
    keep_off_gpus()
    with closing(Worker(named_preset)) as worker:
        while True:
            reply = worker.handle(connection.recv_bytes())
            if reply:
                connection.send_bytes(reply)
