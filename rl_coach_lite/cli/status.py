"""`coach status`: shows a run's trainer, its last checkpoint and its workers, while it goes on."""

import math
import os
from argparse import Namespace
from pathlib import Path

from rl_coach_lite.cli.flags import REDIS_VARIABLE
from rl_coach_lite.cli.outcome import Outcome, table
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.distributed.status import RunStatus, WorkerStatus, read_from_folder
from rl_coach_lite.runs.folder import read_record

_COLUMNS = ["worker", "host", "process", "last seen", "policy", "steps/s", "jobs"]


def show_status(args: Namespace) -> Outcome:
    """Reads the status of the run that the flags name, from Redis or from its folder."""
    status = _read(args)
    status.workers.sort(
        key=lambda worker: math.inf if worker.worker_id is None else worker.worker_id
    )
    lines = [_trainer_line(status), _checkpoint_line(status)]
    if status.workers:
        lines.append(table([_COLUMNS, *map(_row, status.workers)]))
    else:
        lines.append("Workers: none")
    return Outcome(status.model_dump(), "\n".join(lines))


def _read(args: Namespace) -> RunStatus:
    if bool(args.folder) == bool(args.experiment_name) or (args.folder and args.redis):
        raise InputError("Name the run either by its folder, or by -e NAME with any --redis URL.")
    if args.folder:
        return _read_folder(Path(args.folder).expanduser())
    url = args.redis or os.environ.get(REDIS_VARIABLE)
    if not url:
        return _read_folder(Path(args.experiment_path).expanduser() / args.experiment_name)

    from rl_coach_lite.distributed.redis_status import read_from_redis

    return read_from_redis(url, args.experiment_name)


def _read_folder(folder: Path) -> RunStatus:
    if read_record(folder) is None:
        raise InputError(
            f"{folder} is not a run's folder. For a run on another host, give --redis URL -e NAME."
        )
    return read_from_folder(folder)


def _trainer_line(status: RunStatus) -> str:
    parts: list[str] = [status.trainer]
    if status.trainer == "absent":
        parts = ["none with workers is running"]
    if status.seconds_since_seen is not None:
        parts.append(f"last seen {_ago(status.seconds_since_seen)}")
    if status.steps is not None and status.budget is not None:
        parts.append(f"at step {status.steps:,} of {status.budget:,}")
    return f"Trainer: {', '.join(parts)}"


def _checkpoint_line(status: RunStatus) -> str:
    if status.checkpoint is None:
        return "Checkpoint: none reported by this trainer"
    age = _ago(status.checkpoint.age_seconds)
    return f"Checkpoint: step {status.checkpoint.steps:,}, stored {age}"


def _row(worker: WorkerStatus) -> list[object]:
    return [
        "any" if worker.worker_id is None else worker.worker_id,
        worker.host,
        worker.process,
        _ago(worker.seconds_since_seen),
        "none" if worker.policy_version is None else worker.policy_version,
        f"{worker.steps_per_second:,.1f}",
        worker.jobs,
    ]


def _ago(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.1f} s ago"
    return f"{seconds / 60:,.0f} min ago"
