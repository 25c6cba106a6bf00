"""What both sides of a run know about Redis: the connection, the keys and the timings."""

import ssl
from typing import Any
from urllib.parse import quote

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from rl_coach_lite.core.errors import InputError, without_secrets

BEAT = 0.5  # seconds between signs of life
SILENCE = 5.0  # seconds without one, after which a worker is away
SESSION_TTL, TTL = 15, 600  # seconds; every key expires
DISMISSED = b"dismissed"


def connect(url: str) -> Any:
    """It never retries, since a retry can repeat a message. The trainer asks again instead."""
    try:
        client = redis.Redis.from_url(
            url,
            socket_connect_timeout=3,
            socket_timeout=10,
            retry=Retry(NoBackoff(), 0),
            legacy_responses=False,
        )
        client.ping()
    except (ValueError, TypeError):
        raise InputError(
            "The Redis URL is not valid. It looks like redis://:PASSWORD@HOST:6379/0, or rediss:// "
            "for TLS, with any special characters of the password percent-encoded."
        ) from None
    except redis.RedisError as error:
        refused = isinstance(error, redis.AuthenticationError | redis.ResponseError)
        if refused or isinstance(error.__context__, ssl.SSLError | FileNotFoundError):
            reason = without_secrets(f"Redis at {url} cannot be used: {error}")
            raise InputError(reason) from None
        # A server that is not up yet is waited for.
    return client


class Keys:
    """A session lasts from a trainer's start, or Redis's return, until the next."""

    def __init__(self, run: str) -> None:
        self._prefix = f"coach:{quote(run, safe='')}"
        self.session, self.end = f"{self._prefix}:session", f"{self._prefix}:end"

    def workers(self, session: str) -> str:
        return f"{self._prefix}:{session}:workers"

    def replies(self, session: str) -> str:
        return f"{self._prefix}:{session}:replies"

    def requests(self, session: str, worker: str) -> str:
        return f"{self._prefix}:{session}:requests:{worker}"


def put(client: Any, stream: str, message: bytes) -> None:
    client.pipeline().xadd(stream, {"data": message}).expire(stream, TTL).execute()


def take(client: Any, stream: str, seconds: float) -> list[bytes]:
    """Reads and deletes. A stream has one reader, which asks again for anything that is lost."""
    found = client.xread({stream: "0"}, count=64, block=int(seconds * 1000) or None)
    entries = [entry for entries in found.values() for entry in entries] if found else []
    if entries:
        client.xdel(stream, *(name for name, _ in entries))
    return [fields.get(b"data", b"") for _, fields in entries]
