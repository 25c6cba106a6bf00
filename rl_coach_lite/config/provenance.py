"""All that bit equality depends on, beside the config."""

import hashlib
import inspect
import platform
import re
import sys
from collections.abc import Iterable, Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

import gymnasium

from rl_coach_lite.config.lookup import Found
from rl_coach_lite.core.config import user_code
from rl_coach_lite.core.version import VERSION
from rl_coach_lite.environments.config import Env

_LIBRARIES = ("tensorflow", "keras", "numpy", "gymnasium", "mujoco", "gymnasium-robotics", "ale-py")
_VERSIONED = ("gymnasium", "gymnasium_robotics", "ale_py", "rl_coach_lite")
ENVIRONMENT_CODE = "the hash of your environment"


def provenance(found: Found) -> dict[str, str]:
    cpu, details = platform.machine(), Path("/proc/cpuinfo")
    if details.exists() and (model := re.search(r"model name\s*: (.*)", details.read_text())):
        cpu += f" {model[1]}"
    parts = user_code(found.preset.replace(env="")).values()
    facts = {
        "rl_coach_lite": VERSION,
        "python": platform.python_version(),
        **{name: d.version for name in _LIBRARIES for d in metadata.distributions(name=name)},
        "the CPU": cpu,
        "the hash of your preset file": _hash([found.file]),
        "the hash of your parts": _hash(map(_file_of, parts)),
        ENVIRONMENT_CODE: _hash([_environment_file(found.preset.env)]),
    }
    return {name: fact for name, fact in facts.items() if fact}


def compare(theirs: Mapping[str, str], ours: Mapping[str, str]) -> list[str]:
    return [
        f"{name} is {fact} here and {theirs[name]} there"
        for name, fact in ours.items()
        if theirs.get(name, fact) != fact
    ]


def _file_of(code: Any) -> str | None:
    module = sys.modules.get(code) if isinstance(code, str) else inspect.getmodule(code)
    return getattr(module, "__file__", None)


def _environment_file(env: Env) -> str | None:
    source: Any = env.source
    if isinstance(source, str) and source in gymnasium.registry:
        source = gymnasium.registry[source].entry_point
    if isinstance(source, str):
        source = source.rpartition(":")[0]
        if source.endswith(".py"):
            return source
    module = source if isinstance(source, str) else getattr(source, "__module__", "")
    return None if module.partition(".")[0] in _VERSIONED else _file_of(source)


def _hash(files: Iterable[str | Path | None]) -> str:
    paths = [Path(file).expanduser() for file in files if file]
    texts = sorted({path.read_bytes() for path in paths if path.is_file()})
    return hashlib.sha256(b"".join(texts)).hexdigest()[:16] if texts else ""
