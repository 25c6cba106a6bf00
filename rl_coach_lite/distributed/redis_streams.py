"""Messages over Redis Streams, sent and received by threads so that nobody waits for the network.

A message travels in parts of a bounded size. So no single request takes long on a slow link, a
short timeout can tell a dead link, and a transfer that is cut goes on where it stopped.
A retry may deliver a message twice; the receivers drop repeats.
"""

import itertools
import queue
import secrets
import threading
import time
from collections import deque
from collections.abc import Iterable, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from rl_coach_lite.distributed.pool import Outgoing
from rl_coach_lite.distributed.redis_connection import RedisConnection, RedisFailedError
from rl_coach_lite.distributed.redis_keys import TTL

PART_BYTES = 2**18
MOST_PARTS = 64  # in one request or response
QUICK_TRIP = 0.5  # seconds; a sender makes its requests larger while they take less than this
BLOCK_MILLISECONDS = 500  # that a read waits at the server for a message
RETRY_PAUSE = 0.2  # seconds


class _Part(NamedTuple):
    """One entry of a stream: piece `number` of the `total` that make up a message."""

    stream: str
    message_id: str
    number: int
    total: int
    data: memoryview


class Outbox:
    """Sends messages in order, and keeps trying through an outage."""

    def __init__(self, connection: RedisConnection) -> None:
        self.problem: str | None = None  # why the last attempt failed
        self._connection = connection
        self._parts: deque[_Part] = deque()
        self._changed = threading.Condition()
        self._closed = False
        threading.Thread(target=self._keep_sending, daemon=True).start()

    @property
    def empty(self) -> bool:
        """Whether Redis has confirmed all messages."""
        return not self._parts

    def put(self, messages: Iterable[Outgoing]) -> None:
        """Queues messages for their streams. Small ones that come together share a round trip."""
        with self._changed:
            for stream, message in messages:
                message_id = secrets.token_hex(8)
                starts = range(0, len(message), PART_BYTES)
                for number, start in enumerate(starts):
                    data = memoryview(message)[start : start + PART_BYTES]
                    self._parts.append(_Part(stream, message_id, number, len(starts), data))
            if self._parts:
                self._changed.notify_all()

    def flush(self, seconds: float) -> None:
        """Waits up to `seconds` until all messages are sent."""
        with self._changed:
            self._changed.wait_for(lambda: self.empty, seconds)

    def close(self) -> None:
        """Stops sending. What is still queued is lost."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def _keep_sending(self) -> None:
        most_bytes = 4 * PART_BYTES
        with closing(self._connection):
            while batch := self._next_batch(most_bytes):
                began = time.monotonic()
                try:
                    self._send(batch)
                except RedisFailedError as error:
                    self.problem = error.problem
                    most_bytes = PART_BYTES
                    time.sleep(RETRY_PAUSE)
                    continue
                self.problem = None
                if time.monotonic() - began > QUICK_TRIP:
                    most_bytes = max(most_bytes // 2, PART_BYTES)
                elif 2 * sum(len(part.data) for part in batch) > most_bytes:
                    most_bytes = min(most_bytes * 2, MOST_PARTS * PART_BYTES)
                with self._changed:
                    for _ in batch:
                        self._parts.popleft()
                    self._changed.notify_all()

    def _next_batch(self, most_bytes: int) -> list[_Part]:
        """Waits for parts to send. Returns none once the outbox is closed."""
        with self._changed:
            self._changed.wait_for(lambda: self._parts or self._closed)
            if self._closed:
                return []
            sizes = itertools.accumulate(len(part.data) for part in self._parts)
            return [
                part for part, size in zip(self._parts, sizes, strict=True) if size <= most_bytes
            ]

    def _send(self, batch: list[_Part]) -> None:
        with self._connection.client() as client:
            transaction = client.pipeline()
            for part in batch:
                fields = {"id": part.message_id, "number": part.number, "total": part.total}
                transaction.xadd(part.stream, {**fields, "data": part.data})
            for stream in {part.stream for part in batch}:
                transaction.expire(stream, TTL)
            transaction.execute()


class Incoming(NamedTuple):
    """A whole message, and the stream that it came from."""

    stream: str
    message: bytes


@dataclass
class _Unfinished:
    """The parts of one message that have arrived, by their numbers."""

    parts: dict[int, bytes] = field(default_factory=dict)
    last_arrival: float = 0.0


class Inbox:
    """Reads the messages of the stream `stream`, which has no other reader, and deletes them."""

    def __init__(self, connection: RedisConnection) -> None:
        self.problem: str | None = None  # why the last attempt failed
        self._stream = ""
        self._connection = connection
        self._messages: queue.SimpleQueue[Incoming] = queue.SimpleQueue()
        self._unfinished: dict[bytes, _Unfinished] = {}  # by message id
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._keep_reading, daemon=True)

    @property
    def empty(self) -> bool:
        """Whether no whole message waits to be taken."""
        return self._messages.empty()

    def listen_to(self, stream: str) -> None:
        """Reads `stream` from now on, in place of any other."""
        is_first = not self._stream
        self._stream = stream
        if is_first:
            self._thread.start()

    def take(self, seconds: float) -> Incoming | None:
        """The next message, or None if none comes within `seconds`."""
        with suppress(queue.Empty):
            return self._messages.get(timeout=seconds)
        return None

    def close(self) -> None:
        """Stops reading."""
        self._closed.set()

    def _keep_reading(self) -> None:
        stream = self._stream
        read_ids: list[bytes] = []
        with closing(self._connection):
            while not self._closed.is_set():
                if stream != self._stream:
                    stream = self._stream
                    read_ids = []
                try:
                    read_ids = self._read(stream, read_ids)
                    self.problem = None
                except RedisFailedError as error:
                    self.problem = error.problem
                    self._closed.wait(RETRY_PAUSE)

    def _read(self, stream: str, read_ids: list[bytes]) -> list[bytes]:
        """In one round trip, deletes the entries `read_ids` and reads more. Returns their ids."""
        with self._connection.client() as client:
            pipeline = client.pipeline(transaction=False)
            if read_ids:
                pipeline.xdel(stream, *read_ids)
            pipeline.xread({stream: "0"}, count=MOST_PARTS, block=BLOCK_MILLISECONDS)
            by_stream = pipeline.execute()[-1] or {}
        ids = []
        for entries in by_stream.values():
            for entry_id, fields in entries:
                ids.append(entry_id)
                message = self._assemble(fields)
                if message is not None:
                    self._messages.put(Incoming(stream, message))
        self._forget_abandoned()
        return ids

    def _assemble(self, fields: Mapping[bytes, bytes]) -> bytes | None:
        """Takes in one entry. Returns the message that it completes, if it does."""
        try:
            message_id = fields[b"id"]
            number = int(fields[b"number"])
            total = int(fields[b"total"])
            data = fields[b"data"]
        except (KeyError, ValueError):
            return b""  # which its receiver counts as malformed
        unfinished = self._unfinished.setdefault(message_id, _Unfinished())
        unfinished.parts[number] = data
        unfinished.last_arrival = time.monotonic()
        if len(unfinished.parts) < total:
            return None
        del self._unfinished[message_id]
        return b"".join(data for _, data in sorted(unfinished.parts.items()))

    def _forget_abandoned(self) -> None:
        """Frees the parts of messages whose senders died halfway."""
        for message_id, unfinished in list(self._unfinished.items()):
            if time.monotonic() - unfinished.last_arrival > TTL:
                del self._unfinished[message_id]
