"""The environments that are open in this process, so that none is shared unknowingly."""

from dataclasses import dataclass
from typing import Any
from weakref import WeakSet

from rl_coach_lite.core.errors import InputError


@dataclass(eq=False)
class Instance:
    """One open environment, with a count of those who use it."""

    config: Any
    """The `Env` that it was built from."""
    simulator: Any
    """Its `Simulator` or `ExternalSimulator`."""
    innermost: Any
    """The object inside all its wrappers. None if that is in another process."""
    exists_once: bool
    """The user has said so, or an attempt at a second one has shown it."""
    users: int = 0
    """It is closed when the last one releases it."""
    is_training: bool = False
    """One of the users carries its episode from job to job."""
    last_user: object = None
    """A token of whoever reset or restored it last."""


class InUseError(InputError):
    """A new environment was asked for, and the only one there is, `instance`, is open already."""

    def __init__(self, instance: Instance) -> None:
        super().__init__(
            f"{instance.config.name} has only one instance, which is in use, and a second is "
            "needed here. Training and its evaluations can take turns on one instance. Several "
            "environments or slots, branches, models and other runs need instances of their own."
        )
        self.instance = instance


OPEN: WeakSet[Instance] = WeakSet()
