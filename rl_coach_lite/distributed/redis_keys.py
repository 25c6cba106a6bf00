"""What a run keeps in Redis: the names of its keys, how long they last, and the heartbeats."""

from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import quote

from pydantic import BaseModel, NonNegativeInt, ValidationError

from rl_coach_lite.distributed.status import WorkerReport, WorkerStatus

HEARTBEAT_EVERY = 0.5  # seconds
SILENCE = 5.0  # seconds without a heartbeat, after which a worker is away
SESSION_TTL = 15  # seconds that a session outlives its trainer
TTL = 600  # seconds that any other key outlives its last use
DISMISSED = b"dismissed"  # the message that tells a worker to leave


class Keys:
    """The names of one run's keys.

    A session lasts from a trainer's start until that trainer ends or Redis loses its keys.
    Messages belong to a session, so none from an earlier one can be taken for a new one.
    """

    def __init__(self, run: str) -> None:
        # The braces make a hash tag, which puts all these keys on one node of a cluster.
        self._prefix = f"coach:{{{quote(run, safe='')}}}"
        self.session = f"{self._prefix}:session"  # the present session's name
        self.end = f"{self._prefix}:end"  # the exit status of a run that has ended
        self.status = f"{self._prefix}:status"  # the trainer's `RunStatus`
        self.heartbeats = f"{self._prefix}:heartbeats"  # a hash, by worker

    def replies(self, session: str) -> str:
        """The stream from all workers to the trainer."""
        return f"{self._prefix}:{session}:replies"

    def requests(self, session: str, worker: str) -> str:
        """The stream from the trainer to one worker."""
        return f"{self._prefix}:{session}:requests:{worker}"


class Heartbeat(BaseModel):
    """A worker's sign of life. Its times are by Redis's clock, since hosts' clocks differ."""

    report: WorkerReport
    slot: NonNegativeInt | None
    session: str | None
    """The session that it works in."""
    started: float
    time: float
    idle: bool
    """It has no request to read or to do, and no reply to send."""
    problem: str | None
    """Why it cannot read its requests or deliver its replies."""

    def status(self, now: float) -> WorkerStatus:
        """The worker's status when Redis's clock shows `now`."""
        return WorkerStatus.of(self.report, self.slot, now - self.time)


def parse_heartbeats(fields: Mapping[bytes, bytes]) -> dict[str, Heartbeat]:
    """The valid heartbeats in the hash `Keys.heartbeats`, by the worker's name."""
    heartbeats = {}
    for name, text in fields.items():
        with suppress(ValidationError):
            heartbeats[name.decode(errors="replace")] = Heartbeat.model_validate_json(text)
    return heartbeats


def to_seconds(time: tuple[int, int]) -> float:
    """The reply to Redis's TIME command as one number."""
    seconds, microseconds = time
    return seconds + microseconds / 1e6
