"""The trainer's records of the work that it wants done, and of whom it has asked to do it."""

import time
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from rl_coach_lite.core.jobs import EVALUATION, Job
from rl_coach_lite.distributed.status import WorkerReport


class SlotState(NamedTuple):
    """The state that a slot's next job starts from."""

    ticket: int
    """Of the request that ended in this state; 0 if it is fresh or comes from a checkpoint."""
    state: bytes | None
    """None while that request is unanswered: only its worker will have the state."""


@dataclass(eq=False)
class WorkItem:
    """Something that the trainer needs done once. It may take several requests."""

    kind: Literal["describe", "job", "release"]
    slot: int
    job: Job | None = None
    policy_version: int | None = None
    done: bool = False
    losses: int = 0
    """How many workers were lost while they were at it."""
    hangs: int = 0
    """How many of those took too long."""
    outage: str | None = None
    """The transport's last failure while the task was open."""

    @property
    def timeouts_allowed(self) -> int:
        """How many times `--worker-timeout` it may take: an evaluation gets one per episode."""
        if self.job and self.slot == EVALUATION:
            return self.job.amount
        return 1


@dataclass(eq=False)
class WorkerRecord:
    """What the trainer knows of one worker."""

    name: str
    label: str
    cache: dict[str, Any] = field(default_factory=dict)
    """The settings and weights that it has been sent."""
    built: set[int] = field(default_factory=set)
    """The slots whose environments it holds."""
    requests: list["Request"] = field(default_factory=list)
    """Those that it has not answered, oldest first."""
    last_ticket: int | None = None
    """Of the last request that it was sent."""
    busy_since: float = field(default_factory=time.monotonic)
    """When it could begin the oldest of `requests`."""
    report: WorkerReport | None = None
    """From its last reply."""
    replied_at: float = 0.0


@dataclass(eq=False)
class Request:
    """One message that asks one worker to do a task. Its ticket comes back with the reply."""

    ticket: int
    task: WorkItem
    worker: WorkerRecord
    after: int | None
    """For a training job, the ticket of the `SlotState` that it starts from."""
    counted_as_lost: bool = False
