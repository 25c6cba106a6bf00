"""Reads a run's status from Redis, on any host that reaches the server."""

from contextlib import closing

from rl_coach_lite.core.errors import InputError
from rl_coach_lite.distributed.redis_connection import RedisConnection, RedisFailedError
from rl_coach_lite.distributed.redis_keys import TTL, Keys, parse_heartbeats, to_seconds
from rl_coach_lite.distributed.status import RunStatus


def read_from_redis(url: str, run: str) -> RunStatus:
    """The trainer's last status, with the workers as their own heartbeats show them.

    Raises:
        InputError: The URL is wrong, or Redis knows no run of that name.
        RedisFailedError: Redis has an outage.
    """
    keys = Keys(run)
    connection = RedisConnection(url, keys.session)
    try:
        with closing(connection), connection.client() as client:
            transaction = client.pipeline()
            transaction.time()
            transaction.mget(keys.status, keys.session, keys.end)
            transaction.pttl(keys.status)
            transaction.hgetall(keys.heartbeats)
            clock, (published, session, end), milliseconds_left, fields = transaction.execute()
    except RedisFailedError as error:
        if error.is_bad_input:
            raise InputError(str(error)) from None
        raise
    if not (published or session or end or fields):
        raise InputError(
            f"Redis at {connection.address} knows of no run named {run!r} in the last "
            f"{TTL // 60} minutes."
        )

    if published:
        # The key's remaining life gives its age without comparing two hosts' clocks.
        status = RunStatus.from_bytes(published, age=TTL - milliseconds_left / 1000)
    else:
        status = RunStatus(trainer="running")
    if end:
        status.trainer = "finished" if end == b"0" else "failed"
    elif not session:
        status.trainer = "absent"
    now = to_seconds(clock)
    status.workers = [heartbeat.status(now) for heartbeat in parse_heartbeats(fields).values()]
    return status
