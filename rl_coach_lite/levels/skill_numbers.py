"""`SkillNumbers`: the directive of a level of skills, as `Policy.directives` gives it."""

from collections.abc import Sequence
from typing import Any

import numpy as np


class SkillNumbers(np.ndarray[Any, Any]):
    """An array with a skill's number, or a row with one for each of a batch, that knows names."""

    names: Sequence[str] = ()

    @staticmethod
    def of(directive: np.ndarray, names: Sequence[str]) -> "SkillNumbers":
        """The directive, with the names of all the level's skills."""
        numbers = directive.view(SkillNumbers)
        numbers.names = names
        return numbers

    @property
    def name(self) -> str | list[str]:
        """The skill's name, or for a batch a list with each row's."""
        names = [self.names[int(number)] for number in self.flat]
        return names if self.ndim > 1 else names[0]

    def __array_finalize__(self, source: Any) -> None:
        self.names = getattr(source, "names", ())

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        # What is computed from the numbers is no skill.
        plain = array.view(np.ndarray)
        return plain[()] if return_scalar else plain

    def __reduce__(self) -> tuple[Any, ...]:
        return SkillNumbers.of, (np.asarray(self), self.names)

    def __repr__(self) -> str:
        plain = np.asarray(self)
        if not (plain.size and np.isin(plain, range(len(self.names))).all()):
            return repr(plain)
        return f"SkillNumbers({plain.tolist()}, name={self.name!r})"
