"""What may differ when a run is continued, and what cannot carry over."""

import logging
import platform
import re
from importlib import metadata
from pathlib import Path
from typing import Any

from rl_coach_lite.config.lookup import Found
from rl_coach_lite.config.preset import Preset
from rl_coach_lite.core.config import differences, to_data
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.version import VERSION

log = logging.getLogger(__name__)

# Settings that give stored networks, memories or positions their shape or meaning.
_LEVEL = r"(levels\.[^.]+\.)?"
_FIXED = re.compile(
    rf"levels(\.[^.]+)?|{_LEVEL}(agent|observes.*|filters(\.\d+)?|directive)"
    rf"|{_LEVEL}agent\.(hidden.*|activation|dueling|ddpg|learn_temperature|noise_correlation)"
    rf"|{_LEVEL}agent\.memory\.(capacity|n_step|prioritized)"
    rf"|{_LEVEL}directive\.(achieved.*|shown_as)|env\.count"
)
_LIBRARIES = ("tensorflow", "keras", "numpy", "gymnasium", "mujoco", "gymnasium-robotics", "ale-py")


def check_changes(stored: dict[str, Any], preset: Preset, same_run: bool) -> list[str]:
    """Refuses a change that the stored state cannot survive, and returns the others as text."""
    changes, advice = [], "Start a new run from its weights with -crd SOURCE --weights-only."
    for path, old, new in differences(stored, to_data(preset)):
        change = f"{path} was {old!r} and is now {new!r}"
        if same_run and path == "seed":
            raise InputError(
                f"This run exists with seed {old}, not {new}. Give the new run a name."
            )
        moved = path == "env.source" and str(old).rpartition(":")[2] == preset.env.short_name
        if _FIXED.fullmatch(path):
            raise InputError(f"The stored run cannot go on: {change}. {advice}")
        if same_run and re.match(r"env\.(source|log_info)", path) and not moved:
            raise InputError(f"The stored run cannot go on: {change}. Start a new one with -crd.")
        changes.append(change)
    if list(stored["levels"]) != list(preset.levels):
        raise InputError(f"The stored run cannot go on: its levels were in another order. {advice}")
    return changes


def provenance(found: Found, threads: int) -> dict[str, str]:
    """All that bit equality depends on, beside the config."""
    cpu, details = platform.machine(), Path("/proc/cpuinfo")
    if details.exists() and (model := re.search(r"model name\s*: (.*)", details.read_text())):
        cpu += f" {model[1]}"
    installed = {name: list(metadata.distributions(name=name)) for name in _LIBRARIES}
    return {
        "rl_coach_lite": VERSION,
        "python": platform.python_version(),
        **{name: copies[0].version for name, copies in installed.items() if copies},
        "cpu": cpu,
        "threads": str(threads),
        "your source code": found.source_hash(),
    }


def report_changes(changes: list[str], before: dict[str, str], now: dict[str, str]) -> None:
    for change in changes:
        log.warning("Changed: %s.", change)
    for name in before.keys() & now.keys():
        if before[name] != now[name]:
            log.warning(
                "Changed: %s was %s and is now %s, so results may differ from an unbroken run's.",
                *(name, before[name] or "absent", now[name] or "absent"),
            )
