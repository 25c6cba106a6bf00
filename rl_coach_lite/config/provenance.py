"""All that bit equality depends on, beside the config."""

import hashlib
import inspect
import platform
import re
import sys
from collections.abc import Iterable, Mapping
from importlib import metadata
from pathlib import Path

from rl_coach_lite.config.lookup import Found
from rl_coach_lite.core.config import user_code
from rl_coach_lite.core.version import VERSION

_LIBRARIES = ("tensorflow", "keras", "numpy", "gymnasium", "mujoco", "gymnasium-robotics", "ale-py")


def provenance(found: Found) -> dict[str, str]:
    cpu, details = platform.machine(), Path("/proc/cpuinfo")
    if details.exists() and (model := re.search(r"model name\s*: (.*)", details.read_text())):
        cpu += f" {model[1]}"
    where = found.preset.env.name.rpartition(":")[0]
    modules = [sys.modules.get(where), *map(inspect.getmodule, user_code(found.preset).values())]
    files = [getattr(module, "__file__", None) for module in modules]
    facts = {
        "rl_coach_lite": VERSION,
        "python": platform.python_version(),
        **{name: d.version for name in _LIBRARIES for d in metadata.distributions(name=name)},
        "the CPU": cpu,
        "the hash of your preset file": _hash([found.file]),
        "the hash of your code": _hash([*files, where if where.endswith(".py") else None]),
    }
    return {name: fact for name, fact in facts.items() if fact}


def compare(theirs: Mapping[str, str], ours: Mapping[str, str]) -> list[str]:
    return [
        f"{name} is {fact} here and {theirs[name]} there"
        for name, fact in ours.items()
        if theirs.get(name, fact) != fact
    ]


def _hash(files: Iterable[str | Path | None]) -> str:
    paths = [Path(file).expanduser() for file in files if file]
    texts = sorted({path.read_bytes() for path in paths if path.is_file()})
    return hashlib.sha256(b"".join(texts)).hexdigest()[:16] if texts else ""
