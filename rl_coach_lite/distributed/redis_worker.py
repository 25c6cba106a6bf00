"""A rollout worker's side of Redis: it joins a run by name, and works until that run ends."""

import logging
import secrets
import signal
import threading
import time
from contextlib import closing, suppress
from multiprocessing.connection import Connection
from typing import NamedTuple

from rl_coach_lite.config.lookup import EnvSource, NamedPreset
from rl_coach_lite.core.errors import AbandonedError, FormatError, InputError, NewerFormatError
from rl_coach_lite.core.interrupts import Interrupted, StopRequest
from rl_coach_lite.distributed import redis_v1
from rl_coach_lite.distributed.pool import NOTICE_EVERY, Outgoing
from rl_coach_lite.distributed.redis_connection import RedisConnection, RedisFailedError
from rl_coach_lite.distributed.redis_keys import (
    DISMISSED,
    HEARTBEAT_EVERY,
    SILENCE,
    TTL,
    Heartbeat,
    Keys,
    to_seconds,
)
from rl_coach_lite.distributed.redis_streams import Inbox, Outbox
from rl_coach_lite.distributed.worker import Worker
from rl_coach_lite.networks.devices import keep_off_gpus

log = logging.getLogger(__name__)
# Seconds. An end marker may be an earlier run's, which a trainer is about to remove.
END_GRACE = 5.0
WAITING_PAUSE = 0.1  # seconds between heartbeats while there is no trainer


class RedisWorker:
    """Connects a `Worker` to its trainer through Redis.

    The main thread does the jobs. Another sends heartbeats, and decides when to leave.

    Args:
        url: The Redis server.
        run: The run's name.
        slot: The slot to ask for, or None for any.
        timeout: Seconds without Redis or a trainer, after which the worker gives up.
    """

    def __init__(self, url: str, run: str, slot: int | None, timeout: float) -> None:
        self._run = run
        self._slot = slot
        self._timeout = timeout
        self._keys = Keys(run)
        self._connection = RedisConnection(url, self._keys.session)
        self._connection.check_settings()
        self._outbox = Outbox(RedisConnection(url, self._keys.session))
        self._inbox = Inbox(RedisConnection(url, self._keys.session))
        self._name = secrets.token_hex(6)
        self._session = ""  # the last one that it has seen
        self._busy = False
        self._unread_requests = 0
        self._started: float | None = None  # by Redis's clock
        self._clock_offset = 0.0  # Redis's clock minus the monotonic one
        self._leaving = threading.Event()
        self._failure: str | None = None
        self._stop = StopRequest()

    def serve(self, worker: Worker) -> int:
        """Has `worker` do the run's jobs. Returns the signal that stopped it, or else 0."""
        watcher = threading.Thread(target=self._watch, args=[worker], daemon=True)
        with closing(worker), closing(self._inbox), closing(self._outbox), self._stop.listening():
            try:
                watcher.start()
                with self._stop.interruptible(0):
                    self._work(worker)
            except Interrupted:
                pass
            finally:
                left_by_itself = self._leaving.is_set()
                self._leaving.set()
                watcher.join(3)
        if self._failure:
            raise AbandonedError(self._failure)
        if left_by_itself or not self._stop.signal:
            return 0
        return self._stop.signal

    def _work(self, worker: Worker) -> None:
        dropped = 0
        while True:
            self._busy = False
            incoming = self._inbox.take(HEARTBEAT_EVERY)
            session = self._session
            if incoming is None or incoming.stream != self._keys.requests(session, self._name):
                continue
            self._busy = True
            if incoming.message == DISMISSED:
                log.info("Another worker has taken this one's place.")
                return
            try:
                reply = worker.handle(incoming.message)
            except NewerFormatError:
                raise
            except FormatError:
                reply = None
            if reply:
                self._outbox.put([Outgoing(self._keys.replies(session), reply)])
            else:
                dropped += 1
                log.warning("Dropped a malformed or repeated request (%d so far).", dropped)
            if worker.unfit:
                self._outbox.flush(SILENCE)
                raise InputError("This worker cannot build the run's environment.")

    # The other thread

    def _watch(self, worker: Worker) -> None:
        with closing(self._connection):
            try:
                self._beat_until_the_end(worker)
                self._leave(None)
            except AbandonedError as error:
                self._leave(str(error))
            # If this fails, the trainer notices the silence.
            with suppress(RedisFailedError), self._connection.client() as client:
                client.hdel(self._keys.heartbeats, self._name)

    def _beat_until_the_end(self, worker: Worker) -> None:
        """Returns when the run has ended well or the worker leaves, and raises otherwise."""
        last_contact = time.monotonic()
        end_counts_from = last_contact + min(END_GRACE, self._timeout / 2)
        last_notice = 0.0
        last_awaited = None
        while True:
            try:
                trainer = self._beat(worker)
                if trainer.session:
                    self._join(trainer.session)
                    awaited = self._outbox.problem or self._inbox.problem
                elif trainer.exit_status and (self._session or time.monotonic() > end_counts_from):
                    log.info("The run has ended.")
                    if trainer.exit_status != b"0":
                        raise AbandonedError("The trainer failed.")
                    return
                else:
                    awaited = self._missing_trainer()
            except RedisFailedError as error:
                awaited = error.problem

            now = time.monotonic()
            if not awaited:
                last_contact = now
            elif now - last_contact > self._timeout:
                raise AbandonedError(f"Gave up after {self._timeout:g} seconds without {awaited}.")
            elif awaited != last_awaited or now - last_notice > NOTICE_EVERY:
                log.info("Waiting for %s.", awaited)
                last_notice = now
            last_awaited = awaited
            if self._leaving.wait(WAITING_PAUSE if awaited else HEARTBEAT_EVERY):
                return

    def _beat(self, worker: Worker) -> "_Trainer":
        """In one round trip, sends a heartbeat and reads what has become of the trainer."""
        with self._connection.client() as client:
            if self._started is None:
                self._started = to_seconds(client.time())
                self._clock_offset = self._started - time.monotonic()
            has_traffic = self._unread_requests > 0 or not (
                self._inbox.empty and self._outbox.empty
            )
            heartbeat = Heartbeat(
                report=worker.report(),
                slot=self._slot,
                session=self._session or None,
                started=self._started,
                time=time.monotonic() + self._clock_offset,
                idle=not (self._busy or has_traffic),
                problem=self._outbox.problem or self._inbox.problem,
            )
            transaction = client.pipeline()
            transaction.hset(self._keys.heartbeats, self._name, heartbeat.model_dump_json())
            transaction.expire(self._keys.heartbeats, TTL)
            transaction.time()
            transaction.xlen(self._keys.requests(self._session, self._name))
            transaction.mget(self._keys.session, self._keys.end)
            _, _, clock, self._unread_requests, trainer = transaction.execute()
        self._clock_offset = to_seconds(clock) - time.monotonic()
        return _Trainer(*trainer)

    def _join(self, session: bytes) -> None:
        name = session.decode(errors="replace")
        if name != self._session:
            log.info("Working for the trainer of %r.", self._run)
            self._session = name
            self._inbox.listen_to(self._keys.requests(name, self._name))

    def _missing_trainer(self) -> str:
        """Says whom the worker waits for."""
        awaited = f"the trainer of {self._run!r}"
        if not self._connection.is_cluster:
            with suppress(RedisFailedError), self._connection.client() as client:
                if redis_v1.has_trainer(client, self._run):
                    return (
                        f"{awaited} (the one there is of an earlier release: it has to be upgraded)"
                    )
        return awaited

    def _leave(self, failure: str | None) -> None:
        """Stops the main thread by a signal, which also gets it out of a long job."""
        main_thread = threading.main_thread().ident
        if main_thread and not self._leaving.is_set():
            self._failure = failure
            self._leaving.set()
            signal.pthread_kill(main_thread, signal.SIGTERM)


class _Trainer(NamedTuple):
    """The values of the keys `session` and `end`."""

    session: bytes | None
    exit_status: bytes | None


class Served(NamedTuple):
    """How a worker's service ended."""

    jobs: int
    signal: int
    """The signal that stopped it, or else 0."""


def serve(
    url: str,
    run: str,
    slot: int | None,
    timeout: float,
    own: NamedPreset | None,
    env: EnvSource | None,
) -> Served:
    """Works for a run until it ends. The arguments are those of `RedisWorker` and `Worker`."""
    if not timeout > 0:
        raise InputError("--worker-timeout must be above 0.")
    keep_off_gpus()
    worker = Worker(own, env)
    stopped_by = RedisWorker(url, run, slot, timeout).serve(worker)
    return Served(worker.jobs, stopped_by)


def serve_as_child(
    connection: Connection, named_preset: NamedPreset, slot: int, url: str, run: str, timeout: float
) -> None:
    """`serve`, for a worker that the trainer has started itself."""
    with suppress(AbandonedError):  # the trainer reports it
        serve(url, run, slot, timeout, named_preset, None)
