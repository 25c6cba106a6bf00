"""Makes a copy of an environment inaccurate."""

import functools
from typing import Any

import numpy as np

from rl_coach_lite.core.errors import InputError
from rl_coach_lite.models.physics import Physics


class Bias:
    """Multiplies each entry of some attributes by 1 + error or 1 - error."""

    def __init__(
        self, physics: Physics, names: tuple[str, ...], error: float, rng: np.random.Generator
    ) -> None:
        self._physics = physics
        self.factors = {
            name: 1 + error * rng.choice([-1, 1], np.shape(self._read(name))) for name in names
        }
        self._real: dict[str, Any] = {}

    def apply(self) -> None:
        self._real = {name: self._read(name) for name in self.factors}
        self._write({name: self._real[name] * factor for name, factor in self.factors.items()})

    def lift(self) -> None:
        """Puts the real values back, since a reset or a snapshot may set them."""
        self._write(self._real)

    def _owner(self, name: str) -> tuple[Any, str]:
        *path, last = name.split(".")
        return functools.reduce(getattr, path, self._physics.env), last

    def _read(self, name: str) -> Any:
        try:
            return np.array(getattr(*self._owner(name)), float)
        except (AttributeError, TypeError, ValueError):
            kind = type(self._physics.env).__name__
            raise InputError(f"The parameter {name!r} is no number or array of {kind}.") from None

    def _write(self, values: dict[str, Any]) -> None:
        for name, value in values.items():
            owner, last = self._owner(name)
            if isinstance(old := getattr(owner, last), np.ndarray) and old.dtype.kind == "f":
                old[...] = value  # a simulator may share its memory
            else:
                setattr(owner, last, value.tolist())
        if values:
            self._physics.refresh()
