"""The versions, hardware and user code that a bit-equal run depends on, beside its config."""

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

from rl_coach_lite.config.lookup import NamedPreset
from rl_coach_lite.core.config_data import user_code
from rl_coach_lite.core.version import VERSION
from rl_coach_lite.environments.config import Env

_LIBRARIES = ("tensorflow", "keras", "numpy", "gymnasium", "mujoco", "gymnasium-robotics", "ale-py")
# An environment from one of these packages is known by its version, and needs no hash.
_VERSIONED = ("gymnasium", "gymnasium_robotics", "ale_py", "rl_coach_lite")
ENVIRONMENT_CODE = "the hash of your environment"


def provenance(named_preset: NamedPreset) -> dict[str, str]:
    """Facts about this process, by the names under which a warning speaks of them."""
    own_code = user_code(named_preset.preset.replace(env="")).values()
    facts = {
        "rl_coach_lite": VERSION,
        "python": platform.python_version(),
        **{name: _installed_version(name) for name in _LIBRARIES},
        "the CPU": _cpu_model(),
        "the hash of your preset file": _hash([named_preset.file]),
        "the hash of your parts": _hash(map(_file_of, own_code)),
        ENVIRONMENT_CODE: _hash([_environment_file(named_preset.preset.env)]),
    }
    return {name: fact for name, fact in facts.items() if fact}


def compare(theirs: Mapping[str, str], ours: Mapping[str, str]) -> list[str]:
    """A phrase for each fact that both sides know, and that differs between them."""
    return [
        f"{name} is {fact} here and {theirs[name]} there"
        for name, fact in ours.items()
        if name in theirs and theirs[name] != fact
    ]


def _installed_version(library: str) -> str:
    """Of several copies, that of the first on the path, which is the one that is imported."""
    try:
        return metadata.version(library)
    except metadata.PackageNotFoundError:
        return ""


def _cpu_model() -> str:
    details = Path("/proc/cpuinfo")
    if details.exists() and (model := re.search(r"model name\s*: (.*)", details.read_text())):
        return f"{platform.machine()} {model[1]}"
    return platform.machine()


def _file_of(code: Any) -> str | None:
    """The file of a module's name, a class, a function or an instance."""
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
    if module.partition(".")[0] in _VERSIONED:
        return None
    return _file_of(source)


def _hash(files: Iterable[str | Path | None]) -> str:
    """A short hash of the contents of those files that exist, or "" if none does."""
    paths = [Path(file).expanduser() for file in files if file]
    texts = sorted({path.read_bytes() for path in paths if path.is_file()})
    if not texts:
        return ""
    return hashlib.sha256(b"".join(texts)).hexdigest()[:16]
