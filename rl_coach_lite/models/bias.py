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
        self._real = {name: self._read(name) for name in names}
        self._bent = dict.fromkeys(names, np.array(np.nan))

    def apply(self) -> None:
        """Bends the entries that are not bent yet, such as those that a reset has just set."""
        for name, factor in self.factors.items():
            now = self._read(name)
            self._real[name] = np.where(now == self._bent[name], self._real[name], now)
            self._bent[name] = self._real[name] * factor
        self._write(self._bent)
        self._bent = {name: self._read(name) for name in self.factors}  # as its dtype rounded it

    def lift(self) -> None:
        """Puts the real values back, since a snapshot is of the real environment."""
        self._write(self._real)
        self._bent = dict.fromkeys(self.factors, np.array(np.nan))

    def require_apart(self, twin: "Bias") -> None:
        for name in self.factors:
            if self._owner(name)[0] is twin._owner(name)[0]:
                raise InputError(
                    f"The parameter {name!r} belongs to an object that all instances share, so the "
                    "real environment would be bent too. Give each instance its own copy."
                )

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
            old = getattr(owner, last)
            # Never in place: the old array may be the real environment's too.
            if isinstance(old, np.ndarray):
                setattr(owner, last, np.array(value, old.dtype if old.dtype.kind == "f" else float))
            else:
                setattr(owner, last, value.tolist())
        if values:
            self._physics.refresh()
