"""Gymnasium spaces as flat lists of their leaves, and as plain data.

A leaf is a space whose values are arrays. `Dict` and `Tuple` spaces hold leaves, or each other.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from rl_coach_lite.core.errors import InputError

Path = tuple[Any, ...]
"""The keys and indices that lead from a space to one of its leaves."""
Leaf = spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary


def leaves(space: Space[Any], path: Path = ()) -> Iterator[tuple[Path, Leaf]]:
    """Each leaf of `space`, with its path."""
    if isinstance(space, spaces.Dict):
        for key, part in space.spaces.items():
            yield from leaves(part, (*path, key))
    elif isinstance(space, spaces.Tuple):
        for index, part in enumerate(space.spaces):
            yield from leaves(part, (*path, index))
    elif isinstance(space, Leaf):
        yield path, space
    else:
        raise unsupported(space)


def unsupported(space: Any) -> InputError:
    """The error for a space that is not made of leaves."""
    return InputError(
        f"The space {space} is not supported. Use Box, Discrete, MultiDiscrete, MultiBinary, Tuple "
        "or Dict. For actions that are objects, wrap the environment in ActionAdapter."
    )


def value_at_path(value: Any, path: Path) -> Any:
    """The part of an observation or action that belongs to the leaf at `path`."""
    for key in path:
        value = value[key]
    return value


def assemble(space: Space[Any], next_leaf: Callable[[], Any]) -> Any:
    """A value of `space` from its leaves' values, taken in the order of `leaves`."""
    if isinstance(space, spaces.Dict):
        return {key: assemble(part, next_leaf) for key, part in space.spaces.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(assemble(part, next_leaf) for part in space.spaces)
    return next_leaf()


def choices(leaf: Leaf) -> tuple[np.ndarray, np.ndarray]:
    """The first value and the number of values of each entry of a discrete leaf."""
    if isinstance(leaf, spaces.Discrete):
        return np.ravel(leaf.start), np.ravel(leaf.n)
    if isinstance(leaf, spaces.MultiDiscrete):
        return leaf.start.ravel(), leaf.nvec.ravel()
    size = int(np.prod(leaf.shape))
    return np.zeros(size, int), np.full(size, 2)


def space_to_data(space: Space[Any]) -> list[Any]:
    """A space as plain data: the name of its class, then what its constructor needs."""
    if isinstance(space, spaces.Dict):
        return ["Dict", [[key, space_to_data(part)] for key, part in space.spaces.items()]]
    if isinstance(space, spaces.Tuple):
        return ["Tuple", [space_to_data(part) for part in space.spaces]]
    if not isinstance(space, Leaf):
        raise unsupported(space)
    dtype = np.dtype(space.dtype).name
    if isinstance(space, spaces.Box):
        return ["Box", space.low, space.high, dtype]
    if isinstance(space, spaces.Discrete):
        return ["Discrete", int(space.n), int(space.start), dtype]
    if isinstance(space, spaces.MultiDiscrete):
        return ["MultiDiscrete", space.nvec, space.start, dtype]
    return ["MultiBinary", space.n]


def space_from_data(data: list[Any]) -> Space[Any]:
    """The space that `space_to_data` stored."""
    match data:
        case ["Dict", parts]:
            return spaces.Dict([(key, space_from_data(part)) for key, part in parts])
        case ["Tuple", parts]:
            return spaces.Tuple([space_from_data(part) for part in parts])
        case ["Box", low, high, dtype]:
            return spaces.Box(low, high, low.shape, dtype)
        case ["Discrete", count, start, dtype]:
            return spaces.Discrete(count, start=start, dtype=dtype)
        case ["MultiDiscrete", counts, start, dtype]:
            return spaces.MultiDiscrete(counts, dtype, start=start)
        case ["MultiBinary", shape]:
            return spaces.MultiBinary(shape)
    raise ValueError("an unknown kind of space")
