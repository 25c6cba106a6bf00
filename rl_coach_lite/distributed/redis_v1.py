"""Tells processes that speak message format 1 from those that speak today's.

Format 1 has keys without a hash tag, so the two would wait for each other without ever meeting.
It never worked on a cluster, where these functions must not be used.
"""

from typing import Any
from urllib.parse import quote

from rl_coach_lite.core import codec

_SESSION = "upgrade"
_TTL = 15  # seconds


def turn_away_workers(client: Any, run: str) -> int:
    """Offers format 1's workers a session, and sends those that joined it a message of today's.

    Such a worker exits, and says that it needs an upgrade.

    Returns:
        How many workers were sent the message.
    """
    prefix = _prefix(run)
    heartbeats = f"{prefix}:{_SESSION}:workers"
    pipeline = client.pipeline(transaction=False)
    pipeline.set(f"{prefix}:session", _SESSION, ex=_TTL)
    pipeline.hkeys(heartbeats)
    pipeline.delete(heartbeats)
    _, workers, _ = pipeline.execute()
    for worker in workers:
        stream = f"{prefix}:{_SESSION}:requests:".encode() + worker
        pipeline.xadd(stream, {"data": codec.pack("message", None)})
        pipeline.expire(stream, _TTL)
    pipeline.execute()
    return len(workers)


def has_trainer(client: Any, run: str) -> bool:
    """Whether a trainer that speaks format 1 has a session open for `run`."""
    return client.get(f"{_prefix(run)}:session") not in (None, _SESSION.encode())


def _prefix(run: str) -> str:
    return f"coach:{quote(run, safe='')}"
