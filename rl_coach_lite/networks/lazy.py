"""TensorFlow and Keras under names that import them only when they are first used.

A file that defines both an actor and a learner can take `tf` from here. Workers and loaded
policies run that file but never build the learner, so they start without TensorFlow.
"""

import functools
import importlib
from types import ModuleType
from typing import Any

Tensor = Any
"""A TensorFlow tensor, in annotations."""


@functools.cache
def _runtime() -> ModuleType:
    return importlib.import_module("rl_coach_lite.networks.runtime")


class _LazyModule:
    """Stands for the module `tf` or `keras`, and imports it when an attribute is read."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        # Tools that inspect a module's globals probe for names such as `__wrapped__`.
        if attribute.startswith("_") and attribute != "__version__":
            raise AttributeError(attribute)
        return getattr(getattr(_runtime(), self._name), attribute)

    def __reduce__(self) -> str:
        # By name, when a notebook's classes are sent to a worker.
        return self._name

    def __repr__(self) -> str:
        return f"<{self._name}, imported on first use>"


tf: Any = _LazyModule("tf")
"""The `tensorflow` module, imported on first use."""
keras: Any = _LazyModule("keras")
"""The `keras` module, imported on first use."""
