"""How many CPUs this process can keep busy, in a container too."""

import math
import os
import platform
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath


def cpu_count(root: Path = Path("/")) -> int:
    """The CPUs that the process may run on, or its cgroup's quota, rounded up, if that is less.

    Args:
        root: The folder that holds `proc` and `sys`.
    """
    has_affinity = hasattr(os, "sched_getaffinity")  # macOS has none
    allowed = len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1
    quotas = [_quota(folder) for folder in _cgroup_folders(root)]
    return math.ceil(min([allowed, *quotas]))


def _cgroup_folders(root: Path) -> Iterator[Path]:
    """The folders in which a CPU quota may stand: of the process's cgroup, and of all above it.

    A container often sees its own cgroup at the top, under none of the names that it is told.
    """
    memberships = root / "proc/self/cgroup"
    if not memberships.exists():
        return
    for line in memberships.read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers:  # version 2
            top = root / "sys/fs/cgroup"
        elif "cpu" in controllers.split(","):
            top = root / "sys/fs/cgroup/cpu"
        else:
            continue
        group = PurePosixPath(path).relative_to("/")
        for level in (group, *group.parents):
            yield top / level


def _quota(folder: Path) -> float:
    """One cgroup's quota in CPUs. It is infinite if there is none."""
    try:
        if (folder / "cpu.max").exists():
            runtime, period = (folder / "cpu.max").read_text().split()
        else:
            runtime = (folder / "cpu.cfs_quota_us").read_text().strip()
            period = (folder / "cpu.cfs_period_us").read_text()
    except OSError:
        return math.inf
    if runtime in ("max", "-1"):
        return math.inf
    return int(runtime) / int(period)


def cpu_identity() -> str:
    """Text that differs between CPUs that need different machine code."""
    details = Path("/proc/cpuinfo")
    if not details.exists():
        return f"{platform.machine()} {platform.node()}"
    # A virtual machine's model name may be the same for several generations.
    fields = r"^(?:model|model name|cpu family|flags|Features|CPU part)\s*:.*"
    return "\n".join(sorted(set(re.findall(fields, details.read_text(), re.MULTILINE))))
