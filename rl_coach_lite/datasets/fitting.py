"""Fits logs to an environment's spaces, or finds spaces for logs that come without one."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.spaces import Leaf, choices, leaves
from rl_coach_lite.datasets.logs import ACTIONS, MASKS, OBSERVATIONS, Key, Piece, RawLogs, label
from rl_coach_lite.datasets.minari_sets import stored_path
from rl_coach_lite.environments.spec import Spec

BOUND_SLACK = 0.01  # the share of its range by which a logged action may pass a bound
MOST_CHOICES = 4096  # integers with more values than this are taken for measurements
SCAN_ROWS = 2**16


def check_piece(piece: Piece, spec: Spec) -> None:
    """Refuses rows that the environment could not have given, or taken."""
    for role, space in ((OBSERVATIONS, spec.observation_space), (ACTIONS, spec.action_space)):
        wanted = {(role, *stored_path(path)): leaf for path, leaf in leaves(space)}
        found = [key for key in piece.columns if key[0] == role]
        if set(found) != set(wanted):
            raise InputError(
                f"it has {', '.join(map(label, found))}, but the {role} of {spec.name} are {space}."
            )
        for key, leaf in wanted.items():
            _check_leaf(piece, key, leaf, spec.name)
        if piece.spaces:
            _check_stated_choices(piece.spaces.of(role), role, wanted, spec.name)
    if spec.mask_key and MASKS in piece.columns:
        size = piece.columns[MASKS][0].size
        if size != sum(spec.actions.shape.choices):
            raise InputError(f"its masks have {size} entries, but {spec}.")


def _check_leaf(piece: Piece, key: Key, leaf: Leaf, name: str) -> None:
    values = piece.columns[key]
    shape = values.shape[1:]
    if [n for n in shape if n != 1] != [n for n in leaf.shape or () if n != 1]:
        raise InputError(
            f"from row 0 on, {label(key)} has the shape {shape}, but in {name} it is {leaf}."
        )
    why = f"which is outside the space {leaf} of {name}"
    if not isinstance(leaf, spaces.Box):
        first, count = (part.reshape(shape) for part in choices(leaf))
        piece.refuse(key, (values < first) | (values >= first + count) | (values % 1 > 0), why)
    elif key[0] == ACTIONS:
        low = leaf.low.reshape(shape).astype(float)
        high = leaf.high.reshape(shape).astype(float)
        slack = BOUND_SLACK * np.where(np.isfinite(high - low), high - low, 1)
        piece.refuse(key, (values < low - slack) | (values > high + slack), why)
    elif leaf.dtype == np.uint8 and values.dtype != np.uint8:
        piece.refuse(key, (values < 0) | (values > 255) | (values % 1 > 0), why)


def _check_stated_choices(
    stated: Space[Any], role: str, wanted: Mapping[Key, Leaf], name: str
) -> None:
    """Another task's logs may fit by their values alone, if that task has fewer choices."""
    for path, leaf in leaves(stated):
        key = (role, *stored_path(path))
        if isinstance(leaf, spaces.Box) or isinstance(wanted[key], spaces.Box):
            continue
        if not np.array_equal(choices(leaf), choices(wanted[key])):
            raise InputError(
                f"from row 0 on, {label(key)} is stated to be {leaf}, but in {name} it is "
                f"{wanted[key]}."
            )


def space_of(logs: RawLogs, role: str) -> Space[Any]:
    """The space that the files name, or else the one that their values suggest."""
    if logs.spaces:
        return logs.spaces.of(role)
    return _space_under(logs, (role,))


def _space_under(logs: RawLogs, prefix: Key) -> Space[Any]:
    if prefix in logs.columns:
        return _leaf_space(logs, prefix)
    names = {key[len(prefix)] for key in logs.columns if key[: len(prefix)] == prefix}
    return spaces.Dict({name: _space_under(logs, (*prefix, name)) for name in sorted(names)})


def _leaf_space(logs: RawLogs, key: Key) -> Leaf:
    values = logs.columns[key]
    shape = values.shape[1:]
    is_action = key[0] == ACTIONS
    if key in logs.whole and (is_action or not shape):
        low, high = _range(logs, key)
        first = np.minimum(low, 0).astype(int)
        count = high.astype(int) - first + 1
        if count.max() <= MOST_CHOICES and math.prod(shape) == 1:
            return spaces.Discrete(count.item(), start=first.item())
        if count.max() <= MOST_CHOICES:
            return spaces.MultiDiscrete(count, start=first)
    if is_action:
        low, high = (np.atleast_1d(bound) for bound in _range(logs, key))
        # An entry that never changes still needs a range to be scaled by.
        margin = np.where(low == high, 1e-4 * np.maximum(np.abs(low), 1), 0)
        return spaces.Box((low - margin).astype(np.float32), (high + margin).astype(np.float32))
    if values.dtype == np.uint8:
        return spaces.Box(0, 255, shape, np.uint8)
    return spaces.Box(-np.inf, np.inf, shape or (1,))


def _range(logs: RawLogs, key: Key) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and the highest logged value of each entry of a column."""
    lows = []
    highs = []
    for values in _scan(logs, key):
        if len(values):
            lows.append(values.min(0))
            highs.append(values.max(0))
    return np.min(lows, 0).astype(float), np.max(highs, 0).astype(float)


def _scan(logs: RawLogs, key: Key) -> Iterator[np.ndarray]:
    """A column in parts, without the rows in which it has no value."""
    column = logs.columns[key]
    for start in range(0, len(column), SCAN_ROWS):
        values = column[start : start + SCAN_ROWS]
        if key[0] == ACTIONS:
            first, stop = np.searchsorted(logs.last_rows, [start, start + SCAN_ROWS])
            values = np.delete(values, logs.last_rows[first:stop] - start, 0)
        yield values
