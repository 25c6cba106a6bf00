"""Saves and restores Keras variables."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.jobs import Weights
from rl_coach_lite.core.protocols import State


def read_variables(variables: Mapping[str, Any]) -> Weights:
    """Returns a copy of each variable's value, under its name."""
    return {name: np.array(variable.numpy()) for name, variable in variables.items()}


class VariableSaver:
    """The saver of some named Keras variables.

    Args:
        variables: By name. The mapping is not copied, so its owner can add to it.
        after_restore: Called once the variables have their stored values.
    """

    def __init__(
        self, variables: Mapping[str, Any], after_restore: Callable[[], None] | None = None
    ) -> None:
        self._variables = variables
        self._after_restore = after_restore

    def state(self) -> State:
        """Returns a copy of each variable's value."""
        return read_variables(self._variables)

    def restore(self, state: State) -> None:
        """Assigns the stored values. Raises `InputError` if their names or shapes differ."""
        ours = {name: tuple(variable.shape) for name, variable in self._variables.items()}
        stored = {name: value.shape for name, value in state.items()}
        for name in {**ours, **stored}:
            if ours.get(name) != stored.get(name):
                raise InputError(
                    f"The stored networks do not fit this preset's: {name} has shape "
                    f"{stored.get(name)} there and {ours.get(name)} here."
                )
        for name, variable in self._variables.items():
            variable.assign(state[name])
        if self._after_restore:
            self._after_restore()
