"""Gymnasium spaces as flat lists of leaves, and as plain data."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from rl_coach_lite.core.errors import InputError

Path = tuple[Any, ...]
Leaf = spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary


def leaves(space: Space[Any], path: Path = ()) -> Iterator[tuple[Path, Leaf]]:
    """Each array-valued part of `space`, with the keys and indices that lead to it."""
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
    return InputError(
        f"The space {space} is not supported. Use Box, Discrete, MultiDiscrete, MultiBinary, Tuple "
        "or Dict. For actions that are objects, wrap the environment in ActionAdapter."
    )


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
    if isinstance(space, spaces.Dict):
        return ["Dict", [[key, space_to_data(part)] for key, part in space.spaces.items()]]
    if isinstance(space, spaces.Tuple):
        return ["Tuple", [space_to_data(part) for part in space.spaces]]
    ((_, leaf),) = leaves(space)
    dtype = np.dtype(leaf.dtype).name
    if isinstance(leaf, spaces.Box):
        return ["Box", leaf.low, leaf.high, dtype]
    if isinstance(leaf, spaces.Discrete):
        return ["Discrete", int(leaf.n), int(leaf.start), dtype]
    if isinstance(leaf, spaces.MultiDiscrete):
        return ["MultiDiscrete", leaf.nvec, leaf.start, dtype]
    return ["MultiBinary", leaf.n]


def space_from_data(data: list[Any]) -> Space[Any]:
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
