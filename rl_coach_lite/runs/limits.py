"""Refuses at the start a run that the machine's memory cannot hold."""

import gc
import os
from collections.abc import Mapping
from pathlib import Path

from rl_coach_lite.config.preset import Preset
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.distributed.launch import Placement

MOST_ENVIRONMENTS = 2**16
WORKER_BYTES = 60 * 2**20  # at least, for its imports
TRAINER_BYTES = 500 * 2**20
LARGE_BYTES = 2**25  # learners that are worth a garbage collection, of about 0.3 seconds
CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def memory() -> int:
    """The machine's memory in bytes, or the container's if that is less."""
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    if CONTAINER_LIMIT.exists():
        limit = CONTAINER_LIMIT.read_text().strip()
        if limit.isdigit():  # or else it is "max"
            return min(physical, int(limit))
    return physical


def require(needed_bytes: float, what: str, advice: str) -> None:
    """Raises `InputError`, which names `what` and gives `advice`, if there is less memory."""
    if needed_bytes > memory():
        raise InputError(
            f"{what} would need at least {needed_bytes / 2**30:,.1f} GB of memory, and there are "
            f"{memory() / 2**30:,.1f} GB. {advice}"
        )


def check_processes(preset: Preset, placement: Placement) -> None:
    """Refuses more environments or processes than this machine can take."""
    environments = preset.slots * preset.env.count
    if environments > MOST_ENVIRONMENTS:
        raise InputError(
            f"A run has at most {MOST_ENVIRONMENTS:,} environments (slots times env.count), and "
            f"this one has {environments:,}."
        )
    if placement.launcher != "local":
        return
    processes = placement.workers
    if preset.env.own_process or preset.env.restarts:
        processes += environments
    needed_bytes = TRAINER_BYTES + processes * WORKER_BYTES
    require(needed_bytes, f"{processes:,} processes", "Lower -n, slots or env.count.")


def check_training(needs: Mapping[str, int]) -> None:
    """Refuses settings whose memory, in bytes by the setting's name, adds up to too much."""
    total = sum(needs.values())
    largest = max(needs, key=needs.__getitem__)
    require(total, "Training", f"Most of it is for {largest}: lower that.")
    if total > LARGE_BYTES:
        gc.collect()  # an earlier run that failed lies in cycles, with its traceback
