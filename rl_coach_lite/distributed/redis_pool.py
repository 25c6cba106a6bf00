"""The trainer's side of Redis."""

import logging
import secrets
import threading
import time
from contextlib import suppress

from pydantic import BaseModel, NonNegativeInt, ValidationError
from redis import RedisError

from rl_coach_lite.core.errors import SupersededError, without_secrets
from rl_coach_lite.distributed import redis_keys as shared
from rl_coach_lite.distributed.local import Children
from rl_coach_lite.distributed.pool import WorkerHandle
from rl_coach_lite.distributed.redis_keys import BEAT, SESSION_TTL, SILENCE, TTL, Keys

log = logging.getLogger(__name__)


class Heartbeat(BaseModel):
    """A worker's sign of life."""

    host: str
    slot: NonNegativeInt | None
    born: float  # by Redis's clock, so that workers on different machines compare
    count: int
    idle: bool


class RedisPool:
    """Implements `WorkerPool`. After any failure it opens a new session, which all workers join."""

    def __init__(self, url: str, run: str) -> None:
        self._client, self._keys = shared.connect(url), Keys(run)
        self._address = without_secrets(url)
        self.children: Children | None = None
        self.members: dict[str, WorkerHandle] = {}
        self._id, self._session, self._sessions = secrets.token_hex(6), "", 0
        self._heard: dict[str, tuple[int, float]] = {}
        self._dismissed: set[str] = set()
        self._reviewed, self._down = 0.0, False
        self._closed = threading.Event()
        self.poll(0)
        threading.Thread(target=self._keep_session, daemon=True).start()

    def send(self, member: str, message: bytes) -> None:
        session, _, worker = member.partition("/")
        try:
            shared.put(self._client, self._keys.requests(session, worker), message)
        except RedisError as error:
            self._lose(error)

    def poll(self, seconds: float) -> list[bytes]:
        if self.children:
            self.children.replace_dead()
        try:
            if not self._session:
                self._open_session()
            beats = self._beats() if time.monotonic() - self._reviewed > BEAT / 5 else None
            replies = shared.take(self._client, self._keys.replies(self._session), seconds)
            if beats is not None:
                # A worker that was idle before an empty read has no reply on its way.
                self._review(beats, drained=not replies)
            return replies
        except RedisError as error:
            self._lose(error)
            self.members.clear()
            time.sleep(seconds)
            return []

    def dismiss(self, member: str) -> None:
        slot = self.members[member].slot
        self._send_away(member)
        if self.children and slot is not None and slot < len(self.children.running):
            self.children.running[slot].stop(0)

    def _send_away(self, member: str) -> None:
        self._dismissed.add(member)
        self.members.pop(member, None)
        self.send(member, shared.DISMISSED)

    def close(self, status: int | None) -> None:
        self._closed.set()
        keys, session = self._keys, self._session
        with suppress(RedisError):
            current = self._client.get(keys.session)
            if current is None or current.startswith(self._id.encode()):
                ending = self._client.pipeline()
                ending.delete(keys.session, keys.replies(session), keys.workers(session))
                if status is not None:
                    ending.set(keys.end, status, ex=TTL)
                ending.execute()
        if self.children:
            self.children.close()

    def _open_session(self) -> None:
        if self._sessions:
            self._check_ours(self._client.get(self._keys.session))
        session = f"{self._id}-{self._sessions + 1}"
        opening = self._client.pipeline().delete(self._keys.end)
        opening.set(self._keys.session, session, ex=SESSION_TTL).execute()
        self._session, self._sessions, self._heard = session, self._sessions + 1, {}
        self.members.clear()
        if self._down:
            log.info("Redis at %s answers.", self._address)
        self._down = False

    def _check_ours(self, current: bytes | None) -> None:
        if current is not None and not current.startswith(self._id.encode()):
            raise SupersededError("A newer trainer has taken over this run, so this one stops.")

    def _beats(self) -> dict[bytes, bytes]:
        self._reviewed = time.monotonic()
        reading = self._client.pipeline().get(self._keys.session)
        current, beats = reading.hgetall(self._keys.workers(self._session)).execute()
        self._check_ours(current)
        if current is None:
            raise RedisError("it has lost this run's keys")
        return beats

    def _review(self, beats: dict[bytes, bytes], drained: bool) -> None:
        now, alive, heard = time.monotonic(), [], {}
        for worker, text in beats.items():
            name = f"{self._session}/{worker.decode(errors='replace')}"
            with suppress(ValidationError):
                beat = Heartbeat.model_validate_json(text)
                count, when = self._heard.get(name, (-1, now))
                heard[name] = beat.count, (when if count == beat.count else now)
                if now - heard[name][1] < SILENCE and name not in self._dismissed:
                    alive.append((name, beat))
        self._heard = heard
        members: dict[str, WorkerHandle] = {}
        for name, beat in sorted(alive, key=lambda entry: -entry[1].born):
            if beat.slot is not None and any(m.slot == beat.slot for m in members.values()):
                self._send_away(name)  # a newer worker has its id
                continue
            label = f"worker {'' if beat.slot is None else f'{beat.slot} '}({beat.host})"
            members[name] = WorkerHandle(label, beat.slot, beat.idle and drained)
            if name not in self.members:
                log.info("Joined: %s.", label)
        self.members.clear()
        self.members.update(members)

    def _lose(self, error: RedisError) -> None:
        if not self._down:
            log.warning("Waiting for Redis at %s: %s", self._address, without_secrets(str(error)))
        self._session, self._down = "", True

    def _keep_session(self) -> None:
        """Tells the workers that the trainer lives while it learns."""
        while not self._closed.wait(BEAT):
            with suppress(RedisError):
                if self._client.get(self._keys.session) == self._session.encode():
                    self._client.expire(self._keys.session, SESSION_TTL)
