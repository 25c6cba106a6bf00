"""The interface between the trainer and its rollout workers, whatever carries their messages."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

LARGEST_MESSAGE = 2**28  # bytes
NOTICE_EVERY = 30.0  # seconds between reminders of what a process is waiting for


class WorkerHandle(NamedTuple):
    """A worker that can be reached at present, as its pool describes it."""

    label: str
    """What the log calls it."""
    slot: int | None
    """The slot that it asks for, or None if it takes any."""
    idle: bool = False
    """It has nothing to do, and no message is on its way to it or from it."""
    problem: str | None = None
    """Why it cannot deliver its replies."""


class Outgoing(NamedTuple):
    """A message, and the name of the worker or the stream that it goes to."""

    to: str
    message: bytes


class WorkerPool(Protocol):
    """Some workers and a way to reach them. It moves bytes, and knows nothing of jobs."""

    workers: dict[str, WorkerHandle]
    """By a name that changes whenever a worker may have lost its memory."""
    capacity: int
    """How many unanswered requests a worker may have."""
    outage: str | None
    """Why no worker can be reached at present, if the fault lies with the transport."""

    def send(self, messages: Sequence[Outgoing]) -> None:
        """Sends messages in order. If one is lost, its worker leaves or shows as idle."""

    def poll(self, seconds: float) -> list[bytes]:
        """Waits up to `seconds` for replies, and brings `workers` and `outage` up to date."""

    def dismiss(self, name: str) -> None:
        """Gives up on a worker, and starts another if this pool starts its own."""

    def close(self, exit_status: int | None) -> None:
        """Ends the pool. `exit_status` is None if another trainer may go on with the run."""
