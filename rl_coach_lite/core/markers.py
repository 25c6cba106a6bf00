"""The markers by which a setting says what a resume may change, and what its absence means."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class AbsentMeans:
    """Marks a setting whose default is not what runs did before the setting existed.

    A stored config that lacks the setting is read as if it had `value`. A run that is continued
    from such a config keeps `value` for as long as its preset leaves the setting at the default.
    A new run from the weights alone keeps it only if the setting is also `FixedOnResume`.

    Args:
        value: The setting's value in runs that did not record it.

    Example:
        ```python
        clip_actions: Annotated[bool, AbsentMeans(False)] = True
        ```
    """

    value: Any


@dataclass(frozen=True)
class FixedOnResume:
    """Marks a setting that must stay as it was when a run is continued from a checkpoint.

    Args:
        because: Why. It completes the error message: "It cannot change, because ...".
        whole: If True, nothing inside the value may change either. If False, the value keeps its
            class, length and keys, and the configs inside it declare their own rules.
        new_run_may_change: If True, only a resume of the same run is refused. A new run that takes
            over the checkpoint (`restore=`) may change the setting.
        weights_still_fit: If True, the stored networks are good for any value of the setting, so
            the error message advises a new run from them (`weights_only=True`).

    Example:
        ```python
        units: Annotated[int, FixedOnResume("it shapes the stored network")] = 64
        ```
    """

    because: str
    whole: bool = True
    new_run_may_change: bool = False
    weights_still_fit: bool = False


@dataclass(frozen=True)
class WarnOnResume:
    """Marks a setting that may change when a run is continued, at a cost that the user should know.

    It also covers the settings inside the value that have no warning of their own.

    Args:
        cost: A sentence that follows the notice of the change.

    Example:
        ```python
        bonus: Annotated[float, WarnOnResume("The critic has learned the old rewards.")] = 0.1
        ```
    """

    cost: str
