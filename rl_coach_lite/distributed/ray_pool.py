"""Rollout workers that are Ray actors, which Ray places on a cluster's nodes."""

import itertools
import logging
import os
import time
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

from rl_coach_lite.config.lookup import NamedPreset
from rl_coach_lite.core.errors import CoachError, InputError
from rl_coach_lite.core.processes import Code
from rl_coach_lite.distributed.pool import Outgoing, WorkerHandle
from rl_coach_lite.distributed.ray_cluster import open_cluster
from rl_coach_lite.distributed.worker import Worker
from rl_coach_lite.networks.devices import keep_off_gpus

log = logging.getLogger(__name__)


class _WorkerActor:
    """The class that Ray runs in each actor's process."""

    def __init__(self, code: Code, environment: dict[str, str]) -> None:
        os.environ.update(environment)
        keep_off_gpus()
        self._worker = Worker(*code.load())

    def ready(self) -> None:
        """Returns once the actor has started."""

    def handle(self, message: bytes) -> bytes | None:
        """Answers one request."""
        return self._worker.handle(message)


class _Actor(NamedTuple):
    """An actor that has been asked for, and the slot that it is for."""

    slot: int
    handle: Any


class RayPool:
    """A `WorkerPool` of Ray actors.

    An actor that fails is replaced, not restarted in place, so that no call can fall between two
    lives of one actor.

    Args:
        named_preset: The run's preset.
        count: How many actors.
        address: The cluster to join, or None for a private one.
    """

    capacity = 1
    outage: str | None = None

    def __init__(self, named_preset: NamedPreset, count: int, address: str | None) -> None:
        self.workers: dict[str, WorkerHandle] = {}
        self._code = Code(named_preset.preset.env.source, named_preset)
        self._numbers = itertools.count()
        self._actors: dict[str, _Actor] = {}
        self._calls: dict[Any, str] = {}  # the actor's name, by each unanswered call
        with ExitStack() as cleanup:
            self._cluster = cleanup.enter_context(open_cluster(address))
            self._ray = self._cluster.ray
            # A private cluster shares this machine's cores, however many workers there are.
            as_actor = self._ray.remote(num_cpus=1 if address else 0, scheduling_strategy="SPREAD")
            self._actor_class = as_actor(_WorkerActor)
            for slot in range(count):
                self._start(slot)
            self._cleanup = cleanup.pop_all()

    def send(self, messages: Sequence[Outgoing]) -> None:
        """Calls each message's actor."""
        for name, message in messages:
            call = self._actors[name].handle.handle.remote(message)
            self._calls[call] = name

    def poll(self, seconds: float) -> list[bytes]:
        """Waits up to `seconds` for a reply, and replaces an actor whose call has failed."""
        if not self._calls:
            time.sleep(seconds)
            return []
        finished, _ = self._ray.wait(list(self._calls), timeout=seconds)
        replies = []
        for call in finished:
            name = self._calls.pop(call)
            try:
                reply = self._ray.get(call)
            except self._ray.exceptions.RayError as error:
                self._replace(name, error)
                continue
            slot = self._actors[name].slot
            self.workers.setdefault(name, WorkerHandle(f"worker {slot} (a Ray actor)", slot))
            if reply is not None:
                replies.append(reply)
        return replies

    def dismiss(self, name: str) -> None:
        """Kills an actor, and starts another."""
        self.workers.pop(name, None)
        self._calls = {call: callee for call, callee in self._calls.items() if callee != name}
        actor = self._actors.pop(name)
        self._ray.kill(actor.handle)
        self._start(actor.slot)

    def close(self, exit_status: int | None) -> None:
        """Kills all actors, and leaves the cluster."""
        with self._cleanup:
            for actor in self._actors.values():
                self._ray.kill(actor.handle)

    def _replace(self, name: str, error: Exception) -> None:
        """Replaces an actor that died, ran out of memory, or lost its node or an object."""
        if getattr(error, "actor_init_failed", False):
            raise InputError(f"A Ray worker cannot start:\n{error}") from None
        cause = getattr(error, "cause", None)
        if isinstance(cause, CoachError):
            raise cause from None  # the worker cannot serve this run, and nor could another
        reason = str(error).strip().partition("\n")[0]
        slot = self._actors[name].slot
        log.warning("Ray reports %s for worker %d: %s", type(error).__name__, slot, reason)
        self.dismiss(name)

    def _start(self, slot: int) -> None:
        name = str(next(self._numbers))
        handle = self._actor_class.remote(self._code, self._cluster.actor_environment)
        self._actors[name] = _Actor(slot, handle)
        self._calls[handle.ready.remote()] = name
