"""A connection to the Redis server that holds a run's keys: plain or TLS, alone or in a cluster."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import redis
from redis.backoff import NoBackoff
from redis.connection import parse_url
from redis.crc import key_slot
from redis.exceptions import AuthorizationError, NoPermissionError
from redis.retry import Retry

from rl_coach_lite.core.errors import CoachError, InputError, without_secrets

# Seconds without a byte, after which a connection counts as dead and a new one is made.
SOCKET_TIMEOUT = 3.0
_FILE_OPTIONS = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile")
_REFUSED_LOGIN = (redis.AuthenticationError, AuthorizationError, NoPermissionError)
_REFUSED_URL = ("DB index is out of range", "SELECT is not allowed")
_WRONG_TLS = ("WRONG_VERSION_NUMBER", "CERTIFICATE", "UNKNOWN_CA", "PEM", "KEY_VALUES_MISMATCH")


class RedisFailedError(CoachError):
    """A request to Redis failed, and may succeed later."""

    def __init__(self, problem: str, is_bad_input: bool = False) -> None:
        super().__init__(f"{problem} cannot be used.")
        self.problem = problem  # reads "Redis at ADDRESS (its reason)"
        self.is_bad_input = is_bad_input


class _Node(NamedTuple):
    """The address of one server of a cluster."""

    host: str
    port: int


class RedisConnection:
    """One thread's way to Redis. After any failure it looks for the run's server again.

    All keys of a run are on one node of a cluster, so a plain client of that node serves. Thus
    pipelines and blocking reads behave alike with and without a cluster.

    Args:
        url: The server, or any node of a cluster.
        key: Any key of the run.
    """

    def __init__(self, url: str, key: str) -> None:
        self.address = without_secrets(url)
        self.is_cluster = False
        self._key = key
        self._client: Any = None
        self._nodes: list[_Node | None] = [None]  # whom to ask, in turn; None is the URL's server
        try:
            self._options = parse_url(url)
            self._new_client(None).connection_pool.make_connection()
        except (ValueError, TypeError, redis.RedisError):
            raise InputError(
                "The Redis URL is not valid. It looks like redis://:PASSWORD@HOST:6379/0, or "
                "rediss:// for TLS, with any special characters of the password percent-encoded."
            ) from None
        for option in _FILE_OPTIONS:
            if option in self._options and not Path(self._options[option]).is_file():
                raise InputError(f"The Redis URL's {option} is no file: {self._options[option]}")

    def check_settings(self) -> None:
        """Raises `InputError` if the server refuses the URL's settings. An outage passes."""
        try:
            with self.client() as client:
                client.exists(self._key)
        except RedisFailedError as error:
            if error.is_bad_input:
                raise InputError(str(error)) from None

    @contextmanager
    def client(self) -> Iterator[Any]:
        """Lends a `redis.Redis`. Its errors leave the block as `RedisFailedError`."""
        try:
            if self._client is None:
                self._connect()
            yield self._client
        except redis.RedisError as error:
            self.close()
            problem = self.describe(_reason(error))
            raise RedisFailedError(problem, _is_bad_input(error)) from None

    def describe(self, reason: str) -> str:
        """Names the server and what is wrong with it, for a message."""
        return f"Redis at {self.address} ({without_secrets(reason)})"

    def close(self) -> None:
        """Hangs up. The next request connects again."""
        if self._client is not None:
            self._client.connection_pool.disconnect()
        self._client = None

    def _connect(self) -> None:
        asked = self._nodes.pop(0)
        self._nodes.append(asked)
        self._client = self._new_client(asked)
        self._client.ping()
        try:
            slot_ranges = self._client.execute_command("CLUSTER", "SLOTS")
        except redis.ResponseError:
            return  # not a cluster
        self.is_cluster = True
        asked_host = asked.host if asked else self._options.get("host", "localhost")
        slot = key_slot(self._key.encode())
        for first, last, *servers in slot_ranges:
            # An empty host stands for the one that was asked. The primary comes first.
            nodes = [
                _Node(host.decode() if host else asked_host, port) for host, port, *_ in servers
            ]
            self._nodes = [node for node in nodes if node not in self._nodes] + self._nodes
            if first <= slot <= last:
                self.close()
                self._client = self._new_client(nodes[0])

    def _new_client(self, node: _Node | None) -> Any:
        options = {
            "socket_connect_timeout": SOCKET_TIMEOUT,
            "socket_timeout": SOCKET_TIMEOUT,
            "socket_read_size": 2**18,
            "retry": Retry(NoBackoff(), 0),  # callers retry, and know what may be repeated
            "legacy_responses": False,
            **self._options,
        }
        if node:
            options |= node._asdict()
        return redis.Redis(connection_pool=redis.ConnectionPool(**options))


def _reason(error: redis.RedisError) -> str:
    """Redis's own words, without the quoted command that a pipeline puts before them."""
    reason = str(error).rpartition("of pipeline caused error: ")[2]
    return reason.strip().rstrip(".") or type(error).__name__


def _is_bad_input(error: redis.RedisError) -> bool:
    """Whether the URL is at fault. All else, such as a cut TLS handshake, counts as an outage."""
    if isinstance(error, _REFUSED_LOGIN):
        return True
    if isinstance(error, redis.ResponseError):
        return any(words in str(error) for words in _REFUSED_URL)
    cause = error.__context__
    return isinstance(cause, ssl.SSLError) and any(words in str(cause) for words in _WRONG_TLS)
