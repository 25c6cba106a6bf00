"""What `coach status` shows of a run with workers, and the trainer's part in publishing it."""

import json
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from rl_coach_lite.checkpoints.uploader import Uploader
from rl_coach_lite.core import codec
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.graph.events import Counters, Listener, RunStart

STATUS_FILE = "status.json"
PUBLISH_EVERY = 1.0  # seconds
SILENT_AFTER = 10.0  # seconds without a new status, after which the trainer counts as silent


class WorkerReport(BaseModel):
    """What a worker says of itself, in each reply and each heartbeat."""

    host: str
    process: int
    jobs: int
    policy_version: int | None
    """The first round that acted with the weights of its latest job."""
    steps_per_second: float
    """Over its recent jobs, with the waits between them."""


class WorkerStatus(WorkerReport):
    """A worker's last report, and how old that is."""

    worker_id: int | None
    seconds_since_seen: float

    @staticmethod
    def of(report: WorkerReport, worker_id: int | None, seconds: float) -> "WorkerStatus":
        """The status of a worker whose `report` is `seconds` old."""
        return WorkerStatus(**dict(report), worker_id=worker_id, seconds_since_seen=max(seconds, 0))


class CheckpointStatus(BaseModel):
    """The newest checkpoint that this trainer has stored in full."""

    steps: int
    age_seconds: float


class RunStatus(BaseModel):
    """A run with workers at one moment. What is not known is None."""

    trainer: Literal["running", "silent", "absent", "finished", "failed"]
    seconds_since_seen: float | None = None
    steps: int | None = None
    budget: int | None = None
    checkpoint: CheckpointStatus | None = None
    workers: list[WorkerStatus] = []

    def to_bytes(self) -> bytes:
        """The status as versioned JSON."""
        return json.dumps({**codec.header("status"), **self.model_dump()}).encode()

    @staticmethod
    def from_bytes(blob: bytes, age: float) -> "RunStatus":
        """Reads a status that was published `age` seconds ago, and brings its ages up to date."""
        with codec.reading("status"):
            document = json.loads(blob)
            codec.check_header("status", document)
            status = RunStatus.model_validate(document)
        status.seconds_since_seen = age
        if age > SILENT_AFTER:
            status.trainer = "silent"
        if status.checkpoint:
            status.checkpoint.age_seconds += age
        for worker in status.workers:
            worker.seconds_since_seen += age
        return status


class StatusPublisher(Listener):
    """Publishes the run's status every second, from a thread, in the run's folder and elsewhere.

    Args:
        workers: Returns the workers' statuses.
        publish: Also takes each status, if given.
    """

    def __init__(
        self, workers: Callable[[], list[WorkerStatus]], publish: Callable[[bytes], None] | None
    ) -> None:
        self._workers = workers
        self._publish = publish
        self._run: RunStart | None = None
        self._steps: int | None = None
        self._uploader: Uploader | None = None
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._keep_publishing, daemon=True)
        self._thread.start()

    def watch(self, uploader: Uploader) -> None:
        """Reports the checkpoints that `uploader` stores."""
        self._uploader = uploader

    def on_start(self, run: RunStart) -> None:
        """Learns the run's folder and budget."""
        self._run = run
        self._steps = run.steps

    def on_round(self, counters: Counters) -> None:
        """Learns how far the run is."""
        self._steps = counters.steps

    def close(self) -> None:
        """Stops publishing, and removes the status from the run's folder."""
        self._closed.set()
        self._thread.join()
        if self._run:
            with suppress(OSError):
                (self._run.folder / STATUS_FILE).unlink()

    def _keep_publishing(self) -> None:
        while not self._closed.wait(PUBLISH_EVERY):
            status = RunStatus(
                trainer="running",
                steps=self._steps,
                budget=self._run.budget if self._run else None,
                checkpoint=self._checkpoint(),
                workers=self._workers(),
            )
            blob = status.to_bytes()
            if self._publish:
                self._publish(blob)
            if self._run:
                # A folder that cannot be written is reported by the run's logs and checkpoints.
                with suppress(OSError):
                    draft = self._run.folder / f"{STATUS_FILE}.tmp"
                    draft.write_bytes(blob)
                    draft.replace(self._run.folder / STATUS_FILE)

    def _checkpoint(self) -> CheckpointStatus | None:
        stored = self._uploader.last_stored if self._uploader else None
        if stored:
            return CheckpointStatus(steps=stored.steps, age_seconds=time.monotonic() - stored.time)
        return None


def read_from_folder(folder: Path) -> RunStatus:
    """The status that a trainer keeps in its run's folder while it has workers."""
    path = folder / STATUS_FILE
    try:
        age = max(time.time() - path.stat().st_mtime, 0)
        return RunStatus.from_bytes(path.read_bytes(), age)
    except FileNotFoundError:
        return RunStatus(trainer="absent")
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
