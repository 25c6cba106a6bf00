"""Makes a copy of an environment inaccurate, by scaling its physical parameters."""

import functools
import operator
from typing import Any

import numpy as np

from rl_coach_lite.core.errors import InputError
from rl_coach_lite.models.physics import Physics


class Bias:
    """Multiplies each entry of some attributes of an environment by 1 + error or 1 - error.

    It remembers the true and the biased values, so that applying it twice scales nothing twice.
    """

    def __init__(
        self, physics: Physics, names: tuple[str, ...], error: float, rng: np.random.Generator
    ) -> None:
        self._physics = physics
        self._true = {name: self._read(name) for name in names}
        self.factors = {}
        for name, value in self._true.items():
            signs = rng.choice([-1, 1], np.shape(value))
            self.factors[name] = 1 + error * signs
        self._biased: dict[str, np.ndarray] = {}
        self._forget_biased_values()

    def apply(self) -> None:
        """Scales the entries that are not scaled yet, such as those that a reset has just set."""
        for name, factor in self.factors.items():
            current = self._read(name)
            is_biased = current == self._biased[name]
            self._true[name] = np.where(is_biased, self._true[name], current)
            self._biased[name] = self._true[name] * factor
        self._write(self._biased)
        # Read back, since each attribute's dtype has rounded its value.
        self._biased = {name: self._read(name) for name in self.factors}

    def remove(self) -> None:
        """Puts the true values back, since a snapshot is of the true environment."""
        self._write(self._true)
        self._forget_biased_values()

    def require_unshared(self, other: "Bias") -> None:
        """Refuses a parameter that this copy of the environment shares with the `other` copy."""
        for name in self.factors:
            if self._owner(name) is other._owner(name):
                raise InputError(
                    f"The parameter {name!r} belongs to an object that all instances share, so the "
                    "real environment would change too. Give each instance its own copy."
                )

    def _forget_biased_values(self) -> None:
        self._biased = dict.fromkeys(self.factors, np.array(np.nan))  # NaN equals no value

    def _owner(self, name: str) -> Any:
        """The object that has the last attribute of a dotted name."""
        return functools.reduce(getattr, name.split(".")[:-1], self._physics.env)

    def _read(self, name: str) -> Any:
        try:
            return np.array(operator.attrgetter(name)(self._physics.env), float)
        except (AttributeError, TypeError, ValueError):
            env_name = type(self._physics.env).__name__
            raise InputError(
                f"The parameter {name!r} is no number or array of {env_name}."
            ) from None

    def _write(self, values: dict[str, Any]) -> None:
        for name, value in values.items():
            owner = self._owner(name)
            attribute = name.rpartition(".")[2]
            old = getattr(owner, attribute)
            if isinstance(old, np.ndarray):
                # Never in place: the old array may be the real environment's too.
                dtype = old.dtype if old.dtype.kind == "f" else float
                setattr(owner, attribute, np.array(value, dtype))
            else:
                setattr(owner, attribute, value.tolist())
        if values:
            self._physics.update_derived()
