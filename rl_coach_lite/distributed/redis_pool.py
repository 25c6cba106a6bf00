"""The trainer's side of Redis: a pool of the workers that have joined the run there."""

import logging
import secrets
import threading
import time
from collections.abc import Sequence
from contextlib import closing, suppress

from rl_coach_lite.core.errors import SupersededError
from rl_coach_lite.distributed import redis_v1
from rl_coach_lite.distributed.local import WorkerProcesses
from rl_coach_lite.distributed.pool import NOTICE_EVERY, Outgoing, WorkerHandle
from rl_coach_lite.distributed.redis_connection import RedisConnection, RedisFailedError
from rl_coach_lite.distributed.redis_keys import (
    DISMISSED,
    SESSION_TTL,
    SILENCE,
    TTL,
    Heartbeat,
    Keys,
    parse_heartbeats,
    to_seconds,
)
from rl_coach_lite.distributed.redis_streams import RETRY_PAUSE, Inbox, Outbox
from rl_coach_lite.distributed.status import WorkerStatus

log = logging.getLogger(__name__)
REVIEW_EVERY = 0.2  # seconds between looks at the heartbeats
IDLE_AFTER = 2.0  # seconds without any traffic; longer than a heartbeat takes to arrive
V1_EVERY = 3.0  # seconds between looks for workers of message format 1
CLOSING_SECONDS = 10.0  # of trying to tell the workers that the run has ended


class RedisPool:
    """A `WorkerPool` whose workers may be on any host that reaches the Redis server.

    A thread keeps the run's session open and reads the heartbeats, also while the trainer learns.
    An outage loses no message. If Redis loses its keys, a new session begins and all workers join
    it under new names.

    Args:
        url: The Redis server.
        run: The name that the workers know the run by.
    """

    capacity = 2  # the next job waits at the worker, which hides the network's delay

    def __init__(self, url: str, run: str) -> None:
        self.workers: dict[str, WorkerHandle] = {}
        self.outage: str | None = None
        self.processes: WorkerProcesses | None = None  # if the trainer starts the workers itself
        self._run = run
        self._keys = Keys(run)
        self._connection = RedisConnection(url, self._keys.session)
        self._connection.check_settings()
        self._outbox = Outbox(RedisConnection(url, self._keys.session))
        self._inbox = Inbox(RedisConnection(url, self._keys.session))
        self._id = secrets.token_hex(6)
        self._session = ""
        self._sessions = 0
        self._status: bytes | None = None
        self._dismissed: set[str] = set()
        self._exit_status: int | None = None
        # The thread writes these, each as a whole.
        self._present: dict[str, WorkerHandle] = {}
        self._heartbeats: dict[str, Heartbeat] = {}
        self._clock_offset = 0.0  # Redis's clock minus the monotonic one
        self._superseded = False
        # Only the thread uses these.
        self._quiet_since: dict[str, float] = {}
        self._last_failure = 0.0
        self._next_notice = 0.0
        self._next_v1_check = 0.0
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._keep_session, daemon=True)
        self._thread.start()

    def send(self, messages: Sequence[Outgoing]) -> None:
        """Queues messages for workers, and returns at once."""
        self._outbox.put(Outgoing(self._stream_of(name), message) for name, message in messages)

    def poll(self, seconds: float) -> list[bytes]:
        """Waits up to `seconds` for replies, and brings `workers` up to date."""
        if self._superseded:
            raise SupersededError("A newer trainer has taken over this run, so this one stops.")
        if self.processes:
            self.processes.replace_dead()
        replies = []
        incoming = self._inbox.take(seconds)
        while incoming:
            replies.append(incoming.message)
            incoming = self._inbox.take(0)
        present = self._present
        self.workers.clear()
        self.workers.update(
            {name: present[name] for name in present if name not in self._dismissed}
        )
        return replies

    def dismiss(self, name: str) -> None:
        """Tells a worker to leave. If the trainer started it, kills it and starts another."""
        slot = self.workers.pop(name).slot
        self._send_away(name)
        if self.processes and slot is not None and slot < len(self.processes.running):
            self.processes.running[slot].stop(0)

    def close(self, exit_status: int | None) -> None:
        """Ends the session. With an `exit_status`, tells the workers that the run has ended."""
        self._exit_status = exit_status
        self._closed.set()
        self._outbox.close()
        self._inbox.close()
        self._thread.join(CLOSING_SECONDS if exit_status is not None else 1)
        if self.processes:
            self.processes.close()

    def publish(self, status: bytes) -> None:
        """Stores the run's status where `coach status` finds it."""
        self._status = status

    def worker_statuses(self) -> list[WorkerStatus]:
        """What each worker said of itself in its last heartbeat."""
        now = time.monotonic() + self._clock_offset
        return [heartbeat.status(now) for heartbeat in self._heartbeats.values()]

    def _stream_of(self, name: str) -> str:
        session, _, worker = name.partition("/")
        return self._keys.requests(session, worker)

    def _send_away(self, name: str) -> None:
        self._dismissed.add(name)
        self.send([Outgoing(name, DISMISSED)])

    # The thread

    def _keep_session(self) -> None:
        with closing(self._connection):
            while not (self._closed.is_set() or self._superseded):
                try:
                    if not self._session:
                        self._open_session()
                    self._review()
                    self._turn_away_v1_workers()
                    self._report_outage(self._outbox.problem or self._inbox.problem)
                except RedisFailedError as error:
                    self._last_failure = time.monotonic()
                    self._quiet_since = {}
                    self._report_outage(error.problem)
                self._closed.wait(REVIEW_EVERY)
            if not self._superseded:
                self._end_session()

    def _report_outage(self, problem: str | None) -> None:
        if problem and (not self.outage or time.monotonic() > self._next_notice):
            log.warning("Waiting for %s.", problem)
            self._next_notice = time.monotonic() + NOTICE_EVERY
        elif self.outage and not problem:
            log.info("Redis at %s answers.", self._connection.address)
        self.outage = problem

    def _is_anothers(self, session: bytes | None) -> bool:
        return session is not None and not session.startswith(self._id.encode())

    def _open_session(self) -> None:
        session = f"{self._id}-{self._sessions + 1}"
        with self._connection.client() as client:
            # The first session takes the run over. A later one must not take it back.
            if self._sessions and self._is_anothers(client.get(self._keys.session)):
                self._superseded = True
                return
            transaction = client.pipeline()
            transaction.delete(self._keys.end)
            transaction.set(self._keys.session, session, ex=SESSION_TTL)
            transaction.execute()
        self._session = session
        self._sessions += 1
        self._inbox.listen_to(self._keys.replies(session))

    def _review(self) -> None:
        """In one round trip, renews the session, publishes the status and reads the heartbeats."""
        status = self._status
        with self._connection.client() as client:
            pipeline = client.pipeline(transaction=False)
            pipeline.get(self._keys.session)
            pipeline.time()
            pipeline.hgetall(self._keys.heartbeats)
            pipeline.xlen(self._keys.replies(self._session))
            pipeline.expire(self._keys.session, SESSION_TTL)
            if status:
                pipeline.set(self._keys.status, status, ex=TTL)
            session, clock, fields, unread_replies, *_ = pipeline.execute()
            now = to_seconds(clock)
            self._clock_offset = now - time.monotonic()
            heartbeats = parse_heartbeats(fields)
            long_gone = [
                name for name, heartbeat in heartbeats.items() if now - heartbeat.time > TTL
            ]
            if long_gone:
                client.hdel(self._keys.heartbeats, *long_gone)
        if self._status is status:
            self._status = None

        if self._is_anothers(session):
            self._superseded = True
        elif session != self._session.encode():
            self._session = ""
            raise RedisFailedError(self._connection.describe("it has lost this run's keys"))
        else:
            self._heartbeats = heartbeats
            in_transit = unread_replies > 0 or not (self._outbox.empty and self._inbox.empty)
            self._present = self._handles(now, in_transit)

    def _handles(self, now: float, in_transit: bool) -> dict[str, WorkerHandle]:
        """The workers that are alive in this session. Of two with one slot, the newer stays."""
        # After an outage, the workers need time to reach Redis again too.
        just_recovered = time.monotonic() - self._last_failure < SILENCE
        handles: dict[str, WorkerHandle] = {}
        taken_slots: set[int] = set()
        quiet_since = {}
        for worker, heartbeat in sorted(
            self._heartbeats.items(), key=lambda item: -item[1].started
        ):
            name = f"{self._session}/{worker}"
            known = self._present.get(name)
            silence = now - heartbeat.time
            is_alive = silence < SILENCE or (known is not None and just_recovered)
            if heartbeat.session != self._session or not is_alive or name in self._dismissed:
                continue
            if heartbeat.slot in taken_slots:
                self._send_away(name)
                continue
            if heartbeat.slot is not None:
                taken_slots.add(heartbeat.slot)
            if heartbeat.idle and silence < IDLE_AFTER and not in_transit:
                quiet_since[name] = self._quiet_since.get(name, now)
            idle = now - quiet_since.get(name, now) > IDLE_AFTER
            label = _label(heartbeat)
            handles[name] = WorkerHandle(label, heartbeat.slot, idle, heartbeat.problem)
            if known is None:
                log.info("Joined: %s.", label)
            elif heartbeat.problem and not known.problem:
                log.warning("%s cannot use %s.", label.capitalize(), heartbeat.problem)
        self._quiet_since = quiet_since
        return handles

    def _turn_away_v1_workers(self) -> None:
        if self._connection.is_cluster or time.monotonic() < self._next_v1_check:
            return
        self._next_v1_check = time.monotonic() + V1_EVERY
        # The run does not need these keys, and the server's access rules may not allow them.
        with suppress(RedisFailedError), self._connection.client() as client:
            if redis_v1.turn_away_workers(client, self._run):
                log.warning("A worker of an earlier release cannot join this run. Upgrade it.")

    def _end_session(self) -> None:
        deadline = time.monotonic() + CLOSING_SECONDS
        while True:
            try:
                self._remove_session()
                return
            except RedisFailedError as error:
                # Nobody is left waiting if there was no session, or the workers are children.
                if self._exit_status is None or self.processes or not self._sessions:
                    return
                if time.monotonic() + 2 * RETRY_PAUSE > deadline:
                    log.warning("The workers were not told that the run has ended. %s", error)
                    return
            time.sleep(RETRY_PAUSE)

    def _remove_session(self) -> None:
        with self._connection.client() as client:
            if self._is_anothers(client.get(self._keys.session)):
                return
            transaction = client.pipeline()
            transaction.delete(self._keys.session, self._keys.replies(self._session))
            if self._exit_status is not None:
                transaction.set(self._keys.end, self._exit_status, ex=TTL)
            transaction.execute()


def _label(heartbeat: Heartbeat) -> str:
    place = f"({heartbeat.report.host}, process {heartbeat.report.process})"
    if heartbeat.slot is None:
        return f"worker {place}"
    return f"worker {heartbeat.slot} {place}"
