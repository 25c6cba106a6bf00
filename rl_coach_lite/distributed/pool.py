"""A crew is some workers and a way to reach them. It moves bytes and knows nothing of jobs."""

from typing import NamedTuple, Protocol

LARGEST_MESSAGE = 2**28
NOTICE_EVERY = 30.0  # seconds between reminders of whom a side is waiting for


class WorkerHandle(NamedTuple):
    label: str
    slot: int | None  # the slot that it asks for
    idle: bool = False  # it is known to have answered all that it received


class WorkerPool(Protocol):
    members: dict[str, WorkerHandle]
    """By a name that changes whenever a worker may have lost its memory or a message."""

    def send(self, member: str, message: bytes) -> None:
        """May lose the message, but then the member leaves or shows as idle."""

    def poll(self, seconds: float) -> list[bytes]:
        """Waits up to `seconds` for replies, and brings `members` up to date."""

    def dismiss(self, member: str) -> None:
        """Gives up on a worker that hangs."""

    def close(self, status: int | None) -> None:
        """`status` is the run's exit status, or None if another trainer may go on with it."""
