"""Batches of observations and infos, laid out as Gymnasium's vector environments give them."""

import functools
import operator
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.observations import Field, ObservationLayout


def is_batch(observation: Any, layout: ObservationLayout, fewest_rows: int) -> bool:
    """Whether this is a batch of at least `fewest_rows`, going by its first leaf's shape."""
    field = (layout.fields or layout.images)[0]
    shape = _shape(observation, field)
    return bool(shape) and shape[0] >= fewest_rows and shape[1:] == field.space.shape


def split_observations(batch: Any, layout: ObservationLayout) -> list[Any]:
    """The single observations of a batch, in which each leaf has the batch as its first axis."""
    fields = layout.fields + layout.images
    shapes = {field.label: _shape(batch, field) for field in fields}
    sizes = {shape[0] if shape else 0 for shape in shapes.values()}
    if len(sizes) > 1 or 0 in sizes:
        raise InputError(
            f"In a batch, each part of the observation has one row for each environment. These "
            f"have the shapes {shapes}, and their space is {layout.space}."
        )
    return [_observation(batch, layout.space, row) for row in range(sizes.pop())]


def split_infos(info: Any, keys: Sequence[str], size: int) -> Sequence[Mapping[str, Any]]:
    """For each of `size` environments, an info with its entries under those `keys` that it has."""
    if isinstance(info, list | tuple):
        _check_rows(len(info), size)
        return info
    infos: list[dict[str, Any]] = [{} for _ in range(size)]
    for key in keys:
        if not info or info.get(key) is None:
            continue
        _check_rows(_length(info[key]), size)
        # Gymnasium marks under "_key" which environments gave an entry.
        for row in np.flatnonzero(info.get(f"_{key}", [True] * size)).tolist():
            infos[row][key] = _entry(info[key], row)
    return infos


def _check_rows(rows: int, size: int) -> None:
    if rows != size:
        raise InputError(f"There are {size} observations, but their info has {rows} rows.")


def _shape(observation: Any, field: Field) -> tuple[int, ...]:
    """The shape of one leaf, or () if there is no such array."""
    try:
        return np.shape(functools.reduce(operator.getitem, field.path, observation))
    except (LookupError, TypeError, ValueError):
        return ()


def _observation(batch: Any, space: Space[Any], row: int) -> Any:
    if isinstance(space, spaces.Dict):
        return {key: _observation(batch[key], part, row) for key, part in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(_observation(batch[index], part, row) for index, part in enumerate(space))
    return batch[row]


def _length(entries: Any) -> int:
    if isinstance(entries, Mapping):
        return _length(next(iter(entries.values())))
    return len(entries)


def _entry(entries: Any, row: int) -> Any:
    """One environment's entry. One that is a dict is batched key by key."""
    if isinstance(entries, Mapping):
        return {key: _entry(part, row) for key, part in entries.items()}
    return entries[row]
