"""The user's own savers: objects whose state goes into a run's checkpoints."""

import logging
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.protocols import Saver, State

log = logging.getLogger(__name__)
PREFIX = "user/"  # of their paths in a checkpoint


class UserSaver:
    """Stores the state of a user's saver so that it comes back with its tuples and its keys."""

    def __init__(self, name: str, saver: Saver) -> None:
        self._name = name
        self._saver = saver

    def state(self) -> State:
        """The saver's state as the data that a checkpoint takes."""
        try:
            return {"state": self._encode(self._saver.state(), "state()")}
        except RecursionError:
            raise InputError(f"The state of the saver {self._name!r} contains itself.") from None

    def restore(self, state: State) -> None:
        """Gives the saver back what its `state()` returned."""
        self._saver.restore(_decode(state["state"]))

    def _encode(self, value: Any, place: str) -> Any:
        if isinstance(value, np.generic) and _is_numeric(value.dtype):
            return {"scalar": np.asarray(value)}
        if value is None or isinstance(value, bool | int | float | str | bytes):
            return value
        if isinstance(value, np.ndarray) and _is_numeric(value.dtype):
            return value
        if isinstance(value, list | tuple):
            items = [self._encode(item, f"{place}[{index}]") for index, item in enumerate(value)]
            return items if isinstance(value, list) else {"tuple": items}
        if isinstance(value, dict):
            keys = [self._encode(key, f"a key of {place}") for key in value]
            items = [self._encode(item, f"{place}[{key!r}]") for key, item in value.items()]
            return {"keys": keys, "values": items}
        kind = type(value).__name__
        if isinstance(value, np.ndarray):
            kind = f"ndarray of {value.dtype}"
        raise InputError(
            f"The saver {self._name!r} cannot be stored: {place} is of type {kind}. A state is "
            "made of dicts, lists, tuples, numbers, text, bytes, None and arrays of real numbers."
        )


def _is_numeric(dtype: np.dtype[Any]) -> bool:
    return dtype.kind in "biuf" and dtype.itemsize <= 8


def _decode(data: Any) -> Any:
    if isinstance(data, list):
        return [_decode(item) for item in data]
    if isinstance(data, np.ndarray):
        return data.copy()  # the user may change it in place
    if not isinstance(data, dict):
        return data
    if "scalar" in data:
        return data["scalar"][()]
    if "tuple" in data:
        return tuple(_decode(data["tuple"]))
    return dict(zip(_decode(data["keys"]), _decode(data["values"]), strict=True))


def wrap_user_savers(savers: Mapping[str, Saver] | None) -> dict[str, Saver]:
    """The argument `savers=` by paths in a checkpoint. Refuses what could not be saved."""
    if savers is None:
        return {}
    if not isinstance(savers, Mapping):
        raise InputError(f'savers= takes a dict such as {{"name": saver}}, not {savers!r}.')
    wrapped: dict[str, Saver] = {}
    for name, saver in savers.items():
        if not (isinstance(name, str) and name):
            raise InputError(f"A saver's name is text, not {name!r}.")
        if isinstance(saver, type):
            raise InputError(f"The saver {name!r} is a class. Give an instance of it.")
        for method in ("state", "restore"):
            if not callable(getattr(saver, method, None)):
                raise InputError(
                    f"The saver {name!r} has no method {method}. A saver has state() and "
                    "restore(state)."
                )
        wrapped[PREFIX + name] = UserSaver(name, saver)
        wrapped[PREFIX + name].state()  # so that a wrong state is found before any training
    return wrapped


def check_user_savers(given: Collection[str], stored: Collection[str], same_run: bool) -> None:
    """Compares the paths of the user's savers with those of the checkpoint that is continued.

    A resume must have the same ones. A new run that starts from the checkpoint is only warned.
    """
    problems = []
    for path in stored:
        if path.startswith(PREFIX) and path not in given:
            name = path.removeprefix(PREFIX)
            problems.append(f"The checkpoint holds the saver {name!r}, which savers= lacks.")
    for path in given:
        if path not in stored:
            name = path.removeprefix(PREFIX)
            problems.append(f"The checkpoint holds no state for the saver {name!r}.")
    if problems and same_run:
        raise InputError(
            f"{' '.join(problems)} Resume from Python with the savers that the run had, or start "
            "a new run from this one with restore= (-crd), which may add and drop savers."
        )
    for problem in problems:
        log.warning("%s", problem)
