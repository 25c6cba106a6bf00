"""Imports the files and modules that the user names."""

import hashlib
import importlib
import importlib.machinery
import os
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from rl_coach_lite.core.errors import InputError, unknown

loaded_files: dict[str, ModuleType] = {}


def load_file(name: str) -> ModuleType:
    """Runs a Python file once. As for a script, it can import the files beside it."""
    path = Path(name).expanduser().resolve()
    if not path.is_file():
        raise InputError(f"There is no file {name!r}.")
    source = path.read_bytes()
    module_name = f"{path.stem.replace('.', '_')}_{hashlib.sha256(source).hexdigest()[:8]}"
    known = loaded_files.get(str(path))
    if known and known.__name__ == module_name:
        return known
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    module = sys.modules[module_name] = ModuleType(module_name)
    module.__file__ = str(path)
    loader = importlib.machinery.SourceFileLoader(module_name, str(path))
    loader.exec_module(module)
    loaded_files[str(path)] = module
    return module


def load_module(name: str) -> ModuleType:
    """`name` is a file that ends in .py, or a module."""
    if name.endswith(".py"):
        return load_file(name)
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise  # an import inside the user's module failed
        raise InputError(f"There is no module {name!r}.") from None


def attribute(module: ModuleType, name: str) -> Any:
    if not hasattr(module, name):
        public = [known for known in vars(module) if not known.startswith("_")]
        raise unknown(f"name in {module.__file__}:", name, public)
    return getattr(module, name)
