"""Batches of observations and infos, laid out as Gymnasium's vector environments give them."""

import functools
import operator
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.observations import Field, ObservationLayout


def is_batch(observation: Any, layout: ObservationLayout) -> bool:
    """Whether this is a batch of two or more observations, going by its first leaf's shape."""
    field = (layout.fields or layout.images)[0]
    shape = _shape(observation, field)
    return bool(shape) and shape[0] > 1 and shape[1:] == field.space.shape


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


def split_masks(info: Any, key: str, size: int) -> list[Mapping[str, Any]]:
    """For each of `size` environments, an info that holds its action mask under `key`, if any."""
    if isinstance(info, list | tuple):
        infos = list(info)
    elif not key or not info or info.get(key) is None:
        infos = [{}] * size
    else:
        count = _length(info[key])
        # Gymnasium marks under "_key" which environments gave an entry.
        given = info.get(f"_{key}", [True] * count)
        infos = [{key: _mask(info[key], row)} if given[row] else {} for row in range(count)]
    if len(infos) != size:
        raise InputError(f"There are {size} observations, but their info has {len(infos)} rows.")
    return infos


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


def _length(masks: Any) -> int:
    if isinstance(masks, Mapping):
        return _length(next(iter(masks.values())))
    return len(masks)


def _mask(masks: Any, row: int) -> Any:
    """One environment's mask. That of a Dict action is batched key by key."""
    if isinstance(masks, Mapping):
        return {key: _mask(part, row) for key, part in masks.items()}
    return masks[row]
