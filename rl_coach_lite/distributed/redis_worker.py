"""The worker's side of Redis."""

import itertools
import logging
import os
import secrets
import signal
import socket
import threading
import time
from contextlib import closing, suppress
from multiprocessing.connection import Connection

from redis import RedisError

from rl_coach_lite.config.lookup import EnvSource, Found
from rl_coach_lite.core.errors import (
    AbandonedError,
    FormatError,
    InputError,
    NewerFormatError,
    without_secrets,
)
from rl_coach_lite.core.interrupts import Interrupted, StopRequest
from rl_coach_lite.distributed import redis_keys as shared
from rl_coach_lite.distributed.pool import NOTICE_EVERY
from rl_coach_lite.distributed.redis_keys import BEAT, TTL, Keys
from rl_coach_lite.distributed.redis_pool import Heartbeat
from rl_coach_lite.distributed.worker import Worker

log = logging.getLogger(__name__)
# An end marker may be an earlier run's, whose successor's trainer is about to remove it.
END_GRACE = 5.0


class RedisWorker:
    """The main thread does jobs. Another sends signs of life, and decides when to leave."""

    def __init__(self, url: str, run: str, slot: int | None, timeout: float) -> None:
        self._client, self._keys = shared.connect(url), Keys(run)
        self._run, self._slot, self._timeout = run, slot, timeout
        self._address = without_secrets(url)
        self._name, self._session, self._idle = secrets.token_hex(6), "", True
        self._born = 0.0
        self._leaving = threading.Event()
        self._failure: str | None = None
        self._stop = StopRequest()

    def serve(self, worker: Worker) -> int:
        """Returns the signal that stopped it, or 0 when the run has ended."""
        watcher = threading.Thread(target=self._watch, daemon=True)
        with closing(worker), self._stop.listening():
            try:
                watcher.start()
                with self._stop.interruptible(0):
                    self._work(worker)
            except Interrupted:
                pass
            finally:
                ended = self._leaving.is_set()
                self._leaving.set()
                watcher.join(3)
                with suppress(RedisError):
                    self._client.hdel(self._keys.workers(self._session), self._name)
        if self._failure:
            raise AbandonedError(self._failure)
        return 0 if ended else self._stop.signal or 0

    def _work(self, worker: Worker) -> None:
        dropped = 0
        while True:
            session, name = self._session, self._name
            if not session:
                time.sleep(0.05)
                continue
            try:
                for message in shared.take(self._client, self._keys.requests(session, name), BEAT):
                    if message == shared.DISMISSED:
                        log.info("Another worker has taken this one's place.")
                        return
                    self._idle, reply = False, None
                    try:
                        reply = worker.handle(message)
                    except NewerFormatError:
                        raise
                    except FormatError:
                        pass
                    if reply:
                        shared.put(self._client, self._keys.replies(session), reply)
                    else:
                        dropped += 1
                        log.warning("Dropped a malformed or repeated request (%d so far).", dropped)
                    if worker.unfit:
                        raise InputError("This worker cannot build the run's environment.")
            except RedisError:
                time.sleep(BEAT)  # the trainer sees an idle worker, and asks again
            self._idle = True

    def _watch(self) -> None:
        started = attended = time.monotonic()
        noticed, awaited, met = 0.0, "", False
        for count in itertools.count():
            now, waiting_for = time.monotonic(), ""
            try:
                session, end = self._client.mget(self._keys.session, self._keys.end)
                if session:
                    self._beat(session.decode(errors="replace"), count)
                    attended, met = now, True
                elif end and (met or now - started > min(END_GRACE, self._timeout / 2)):
                    log.info("The run has ended.")
                    return self._leave(None if end == b"0" else "The trainer failed.")
                else:
                    waiting_for = f"the trainer of {self._run!r}"
            except RedisError as error:
                waiting_for = without_secrets(f"Redis at {self._address} ({error})")
            if waiting_for and now - attended > self._timeout:
                return self._leave(
                    f"Gave up after {self._timeout:g} seconds without {waiting_for}."
                )
            if waiting_for and (waiting_for != awaited or now - noticed > NOTICE_EVERY):
                log.info("Waiting for %s.", waiting_for)
                noticed = now
            awaited = waiting_for
            if self._leaving.wait(BEAT / 5 if waiting_for else BEAT):
                return None

    def _beat(self, session: str, count: int) -> None:
        if not self._born:
            seconds, microseconds = self._client.time()
            self._born = seconds + microseconds / 1e6
        host = f"{socket.gethostname()}, process {os.getpid()}"
        beat = Heartbeat(host=host, slot=self._slot, born=self._born, count=count, idle=self._idle)
        key = self._keys.workers(session)
        self._client.pipeline().hset(key, self._name, beat.model_dump_json()).expire(
            key, TTL
        ).execute()
        if session != self._session:
            log.info("Working for the trainer of %r.", self._run)
        self._session = session

    def _leave(self, failure: str | None) -> None:
        """By a signal, which also gets the main thread out of a long job."""
        if not self._leaving.is_set():
            self._failure = failure
            self._leaving.set()
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)


def serve(
    url: str, run: str, slot: int | None, timeout: float, own: Found | None, env: EnvSource | None
) -> tuple[int, int]:
    """Works for a run until it ends. Returns the jobs done, and any signal that stopped it."""
    if not timeout > 0:
        raise InputError("--worker-timeout must be above 0.")
    worker = Worker(own, env)
    stopped_by = RedisWorker(url, run, slot, timeout).serve(worker)
    return worker.jobs, stopped_by


def serve_as_child(
    connection: Connection, found: Found, slot: int, url: str, run: str, timeout: float
) -> None:
    with suppress(AbandonedError):  # the parent reports it
        serve(url, run, slot, timeout, found, None)
