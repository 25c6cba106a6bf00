"""Imports the files and modules that the user names."""

import ast
import hashlib
import importlib
import os
import sys
from importlib.util import decode_source
from pathlib import Path
from types import ModuleType
from typing import Any

from rl_coach_lite.core.errors import InputError, unknown

RL_COACH = "rl_coach"  # the package of Intel's RL Coach
# The path and the source of each file that has been run, by module name.
loaded_sources: dict[str, tuple[Path, bytes]] = {}


def load_file(name: str) -> ModuleType:
    """Runs the user's Python file `name` as a module. One that does not parse is bad input."""
    path = Path(name).expanduser().resolve()
    if not path.is_file():
        raise InputError(f"There is no file {name!r}.")
    source = path.read_bytes()
    try:
        text = decode_source(source)
    except (SyntaxError, UnicodeError):
        raise InputError(f"{name} is not UTF-8 text. Save it as UTF-8.") from None
    try:
        tree = ast.parse(text)
    except SyntaxError as error:
        raise InputError(f"{name}, line {error.lineno or '?'}: {error.msg}.") from None
    if any(_imports_rl_coach(statement) for statement in tree.body):
        raise _written_for_rl_coach(name)
    return run_source(path, source)


def _imports_rl_coach(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Import):
        return any(alias.name.partition(".")[0] == RL_COACH for alias in statement.names)
    if isinstance(statement, ast.ImportFrom) and statement.module and not statement.level:
        return statement.module.partition(".")[0] == RL_COACH
    return False


def _written_for_rl_coach(name: str) -> InputError:
    return InputError(
        f"{name} imports {RL_COACH}, so it was written for RL Coach, whose files do not run here. "
        "The guide docs/from-rl-coach.md shows how to rewrite it, usually in a few lines."
    )


def run_source(path: Path, source: bytes) -> ModuleType:
    """Runs a user's Python file once. As for a script, it can import the files beside it."""
    digest = hashlib.sha256(os.fsencode(path) + source).hexdigest()[:8]
    name = f"{path.stem.replace('.', '_')}_{digest}"
    if name not in loaded_sources:
        if str(path.parent) not in sys.path:
            sys.path.append(str(path.parent))
        module = ModuleType(name)
        module.__file__ = str(path)
        sys.modules[name] = module
        try:
            exec(compile(source, path, "exec"), vars(module))
        except ModuleNotFoundError as error:
            if error.name == RL_COACH:  # through a file that this one imports
                raise _written_for_rl_coach(path.name) from None
            raise
        loaded_sources[name] = path, source
    return sys.modules[name]


def load_module(name: str) -> ModuleType:
    """Imports `name`, which is a file that ends in .py, or a module."""
    if name.endswith(".py"):
        return load_file(name)
    if not all(part.isidentifier() for part in name.split(".")):
        raise InputError(f"{name!r} is neither a module's name nor a file that ends in .py.")
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if error.name == RL_COACH:
            raise _written_for_rl_coach(name) from None
        if not f"{name}.".startswith(f"{error.name}."):
            raise  # an import inside the user's module failed
        raise InputError(f"There is no module {name!r}.") from None


def attribute(module: ModuleType, name: str) -> Any:
    """What the user's module defines as `name`. A misspelling gets a suggestion."""
    if not hasattr(module, name):
        public = [known for known in vars(module) if not known.startswith("_")]
        raise unknown(f"name in {module.__file__}:", name, public)
    return getattr(module, name)
