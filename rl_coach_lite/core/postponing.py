"""Postpones the imports that a large library makes and seldom needs, until their first use."""

import importlib
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any


@contextmanager
def postponed(packages: Iterable[str]) -> Iterator[None]:
    """In this block, an import of one of the packages gives a stand-in for it.

    A stand-in imports its module when an attribute is read, and passes on what the module has.
    `importlib.util.LazyLoader` does not serve, since a second `import` statement wakes it.
    """
    finder = _StandInFinder(packages)
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
        for package in list(finder.packages):
            finder.release(package)


class _StandInFinder(MetaPathFinder, Loader):
    """Makes a stand-in for each module of some packages."""

    def __init__(self, packages: Iterable[str]) -> None:
        # One that is loaded already must get its real submodules.
        self.packages: dict[str, list[str]] = {
            package: [] for package in packages if package not in sys.modules
        }

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        real = PathFinder.find_spec(name, path) if self._package_of(name) else None
        if real is None:
            return None
        spec = ModuleSpec(name, self)
        spec.submodule_search_locations = real.submodule_search_locations
        return spec

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__
        package = self._package_of(name)
        self.packages[package].append(name)

        def real_attribute(attribute: str) -> Any:
            self.release(package)
            return getattr(importlib.import_module(name), attribute)

        vars(module)["__getattr__"] = real_attribute

    def release(self, package: str) -> None:
        """Makes later imports of the package real ones."""
        for name in self.packages.pop(package, []):
            del sys.modules[name]

    def _package_of(self, name: str) -> str:
        within = (package for package in self.packages if f"{name}.".startswith(f"{package}."))
        return next(within, "")
