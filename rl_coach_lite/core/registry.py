"""Carries the environment ids that this process has registered to a process that it starts."""

import importlib
import json
import pickle
import site
import sys
import warnings
from contextlib import suppress
from typing import Any

import cloudpickle

_MAIN = "__main__:"


class Registrations:
    """The specs of Gymnasium's and gym's registries, in a form that can be pickled.

    A child process does not run the user's script or notebook. Without these it would know neither
    the ids that were registered there, nor the classes that entry points such as `__main__:Robot`
    name. All ids go along, since a factory may make any of them.

    Args:
        source: What names the run's environment. If it is an id, its spec must be picklable.
    """

    def __init__(self, source: Any) -> None:
        self._specs: dict[str, list[bytes]] = {}  # by the package whose registry holds them
        self._main_objects: dict[str, bytes] = {}  # by their names in __main__
        self._add_main_object(source)
        if "gymnasium" in sys.modules:
            self._add_specs("gymnasium", source)
        if "gym" in sys.modules:
            self._add_specs("gym", source)

    def install(self) -> None:
        """Adds the specs to this process's registries, and the objects to its `__main__`."""
        for name, pickled in self._main_objects.items():
            setattr(sys.modules["__main__"], name, pickle.loads(pickled))
        # A library that is imported later registers its ids once more.
        warnings.filterwarnings("ignore", message=".*Overriding environment")
        for package, pickled_specs in self._specs.items():
            specs = [pickle.loads(pickled) for pickled in pickled_specs]
            _registry(package).update({spec.id: spec for spec in specs})

    def _add_specs(self, package: str, source: Any) -> None:
        source_id = source.removeprefix(_MAIN) if isinstance(source, str) else None
        for spec in list(_registry(package).values()):
            if spec.id == source_id:
                self._add_spec(package, spec)
            elif not _would_import_a_library(package, spec):
                # An id that cannot be pickled must not stop a run that does not use it.
                with suppress(pickle.PicklingError, TypeError, AttributeError, ValueError):
                    self._add_spec(package, spec)

    def _add_spec(self, package: str, spec: Any) -> None:
        self._add_main_object(spec.entry_point)
        self._add_main_object(getattr(spec, "vector_entry_point", None))
        for wrapper in getattr(spec, "additional_wrappers", ()):
            self._add_main_object(wrapper.entry_point)
        self._specs.setdefault(package, []).append(cloudpickle.dumps(spec))

    def _add_main_object(self, entry_point: Any) -> None:
        if not (isinstance(entry_point, str) and entry_point.startswith(_MAIN)):
            return
        name = entry_point.removeprefix(_MAIN)
        main = sys.modules["__main__"]
        if hasattr(main, name) and name not in self._main_objects:
            self._main_objects[name] = cloudpickle.dumps(getattr(main, name))


def _registry(package: str) -> dict[str, Any]:
    return importlib.import_module(f"{package}.envs.registration").registry


def _would_import_a_library(package: str, spec: Any) -> bool:
    """Whether this is an installed library's own spec, which would slow the child's start."""
    entry_point = getattr(spec.entry_point, "func", spec.entry_point)  # of a functools.partial
    module = entry_point if isinstance(entry_point, str) else getattr(entry_point, "__module__", "")
    owner = str(module).replace(":", ".").partition(".")[0]
    if owner == "gymnasium":
        return False
    if package == "gym" and owner in ("gym", "ale_py"):
        return True
    file = getattr(sys.modules.get(owner), "__file__", None) or ""
    if not file.startswith((*site.getsitepackages(), site.getusersitepackages())):
        return False
    try:
        json.dumps([spec.entry_point, spec.kwargs])
    except (TypeError, ValueError):
        return True
    return False
