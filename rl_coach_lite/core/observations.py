"""Any observation as one row of an array, so that transitions and memories need no structure.

A row holds the numbers of every leaf, then the action mask, as float32. With images the row is
bytes: those floats first, then the pixels.
"""

import functools
import itertools
import math
import operator
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from rl_coach_lite.core.actions import ActionLayout
from rl_coach_lite.core.errors import InputError, unknown
from rl_coach_lite.core.spaces import Leaf, Path, assemble, choices, leaves

FEW = 32  # numbers that Python adds sooner than NumPy starts
SMALLEST_IMAGE = 36  # the convolutional encoder needs this many pixels each way


@dataclass(frozen=True)
class Field:
    """One leaf of the observation, and where it lies among a row's numbers or pixels."""

    path: Path
    space: Leaf
    start: int
    size: int

    @property
    def name(self) -> str:
        return ".".join(map(str, self.path))

    @property
    def label(self) -> str:
        return "observation" + "".join(f"[{key!r}]" for key in self.path)

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + self.size)

    def is_under(self, key: str) -> bool:
        return self.name == key or self.name.startswith(f"{key}.")

    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        if isinstance(self.space, spaces.Box):
            return self.space.low.ravel().astype(float), self.space.high.ravel().astype(float)
        first, count = choices(self.space)
        return first.astype(float), first + count - 1.0

    def read(self, observation: Any) -> np.ndarray:
        try:
            for key in self.path:
                observation = observation[key]
            value = np.asarray(observation)
        except (LookupError, TypeError, ValueError):
            raise InputError(f"{self.label} is missing: its space is {self.space}.") from None
        shape = self.space.shape or ()
        # Axes of length one do not change the order of the numbers.
        fits = value.shape == shape or value.squeeze().shape == tuple(n for n in shape if n != 1)
        if not fits or value.dtype.kind not in "fiub":
            numeric = value.dtype.kind in "fiub"
            got = f"has shape {value.shape}" if numeric else f"is {observation!r:.80}"
            raise InputError(f"The {self.label} {got}, which does not fit its space {self.space}.")
        return value.ravel()


def _is_image(leaf: Leaf) -> bool:
    shape = leaf.shape or ()
    is_bytes = isinstance(leaf, spaces.Box) and leaf.dtype == np.uint8
    return is_bytes and len(shape) <= 4 and sum(n >= SMALLEST_IMAGE for n in shape) == 2


def _flat_mask(mask: Any, actions: Any) -> np.ndarray:
    """Also takes the nested form of `Space.sample(mask)`, in which a Box has None."""
    if isinstance(mask, Mapping) and isinstance(actions, spaces.Dict):
        parts = [_flat_mask(mask.get(key), space) for key, space in actions.items()]
    elif isinstance(mask, tuple | list):
        inner = actions.spaces if isinstance(actions, spaces.Tuple) else ()
        parts = [_flat_mask(*pair) for pair in itertools.zip_longest(mask, inner)]
    else:
        return np.ravel([] if mask is None else mask)
    return np.concatenate(parts)


class ObservationLayout:
    def __init__(
        self, space: Space[Any], mask_key: str = "", actions: ActionLayout | None = None
    ) -> None:
        self.space = space
        self.mask_key, self._actions = mask_key, actions and actions.space
        mask_size = sum(actions.shape.choices) if mask_key and actions else 0
        self.fields: list[Field] = []
        self.images: list[Field] = []
        self._leaves = list(leaves(space))
        for path, leaf in self._leaves:
            group = self.images if _is_image(leaf) else self.fields
            start = group[-1].span.stop if group else 0
            group.append(Field(path, leaf, start, int(np.prod(leaf.shape or ()))))
        numbers = sum(field.size for field in self.fields)
        self._mask = slice(numbers, numbers + mask_size) if mask_size else None
        self._floats = numbers + mask_size
        pixels = sum(field.size for field in self.images)
        self.width = 4 * self._floats + pixels if pixels else self._floats
        self.dtype = np.dtype(np.uint8 if pixels else np.float32)
        self._zeros = np.zeros(self._floats, np.float32)
        plain = isinstance(space, spaces.Box) and not (pixels or mask_size)
        self._plain_shape = space.shape if plain and space.shape == (numbers,) else None

    def encode(self, observation: Any, info: Mapping[str, Any], row: np.ndarray) -> None:
        """Copies one observation into `row`."""
        is_plain = type(observation) is np.ndarray and observation.shape == self._plain_shape
        if is_plain and observation.dtype.kind == "f":
            row[...] = observation
            return
        numbers = self.numbers(row)
        for field in self.fields:
            numbers[field.span] = field.read(observation)
        for field in self.images:
            pixels = field.read(observation)
            if pixels.dtype.kind == "f" and (pixels % 1).any():
                raise InputError(f"The {field.label} has fractions, but its space holds bytes.")
            row[4 * self._floats :][field.span] = pixels
        if self._mask:
            numbers[self._mask] = self._read_mask(observation, info)

    def encode_batch(self, observations: Any, count: int) -> np.ndarray:
        """Rows from a vector environment's observations. They have no mask."""
        rows = np.empty((count, self.width), self.dtype)
        pixels = rows[:, 4 * self._floats :]
        for part, fields in ((self.numbers(rows), self.fields), (pixels, self.images)):
            for field in fields:
                leaf = functools.reduce(operator.getitem, field.path, observations)
                part[:, field.span] = np.reshape(leaf, (count, field.size))
        return rows

    def decode(self, rows: np.ndarray) -> Any:
        """A fresh observation from one row, or from several a batch with the same structure."""
        parts = {field.path: self.numbers(rows)[..., field.span] for field in self.fields}
        parts |= {f.path: rows[..., 4 * self._floats :][..., f.span] for f in self.images}
        values = (
            parts[path].reshape((*rows.shape[:-1], *(leaf.shape or ()))).astype(leaf.dtype)[()]
            for path, leaf in self._leaves
        )
        return assemble(self.space, values.__next__)

    def _read_mask(self, observation: Any, info: Mapping[str, Any]) -> Any:
        inside = isinstance(observation, Mapping) and self.mask_key in observation
        mask = observation[self.mask_key] if inside else info.get(self.mask_key)
        if mask is None:
            return 1
        flat = _flat_mask(mask, self._actions)
        size = self._floats - sum(field.size for field in self.fields)
        if flat.size != size:
            raise InputError(
                f"{self.mask_key!r} has {flat.size} entries, but the actions have {size} choices."
            )
        return flat != 0

    def numbers(self, rows: np.ndarray) -> np.ndarray:
        return rows[..., : 4 * self._floats].view(np.float32) if self.images else rows

    def image(self, rows: np.ndarray, field: Field) -> np.ndarray:
        """[rows, height, width, channels]; stacked frames and leading channels become channels."""
        shape = field.space.shape or ()
        pixels = rows[:, 4 * self._floats :][:, field.span].reshape(len(rows), *shape)
        sides = [axis + 1 for axis, n in enumerate(shape) if n >= SMALLEST_IMAGE]
        pixels = np.moveaxis(pixels, sides, (1, 2))
        return pixels.reshape(*pixels.shape[:3], field.size // (pixels.shape[1] * pixels.shape[2]))

    def frames(self) -> list[slice]:
        """The bytes of each image in a row; of each frame, if it starts with a stack's axis."""
        edges = [4 * self._floats]
        for field in self.images:
            first = (field.space.shape or ())[0]
            count = first if first < SMALLEST_IMAGE else 1
            edges += range(edges[-1], edges[-1] + field.size + 1, field.size // count)[1:]
        return [slice(*ends) for ends in itertools.pairwise(edges)]

    def mask(self, rows: np.ndarray) -> np.ndarray | None:
        return self.numbers(rows)[:, self._mask] if self._mask else None

    def under(self, key: str, group: list[Field]) -> list[Field]:
        """The fields of `group` at or below `key`, which must exist."""
        everything = self.fields + self.images
        if not any(field.is_under(key) for field in everything):
            if not everything[0].path:
                raise InputError(f"The observation space {self.space} has no key {key!r}.")
            raise unknown("observation key", key, [field.name for field in everything])
        return [field for field in group if field.is_under(key)]

    def columns(self, selectors: Sequence[str | int]) -> np.ndarray:
        """Where the selected numbers lie in `numbers`.

        A selector is a key, a key with a slice ("observation[2:]", "[:2]") or a column's index.
        """
        everything, found = range(sum(field.size for field in self.fields)), []
        for selector in selectors:
            if isinstance(selector, int):
                selector = f"[{selector}:{selector + 1 or ''}]"
            sliced = re.fullmatch(r"(.*)\[(-?\d+)?:(-?\d+)?\]", selector)
            key, *ends = sliced.groups() if sliced else (selector, None, None)
            fields = self.under(key, self.fields) if key else self.fields
            chosen = [column for field in fields for column in everything[field.span]]
            chosen = chosen[slice(*(int(end) if end else None for end in ends))]
            if sliced and (ends[1] or not fields) and not chosen:  # "the rest" may be nothing
                raise InputError(f"{selector!r} selects nothing of the observation {self.space}.")
            found += chosen
        return np.array(found, int)

    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        low, high = zip(*(field.bounds() for field in self.fields), strict=True)
        return np.concatenate(low), np.concatenate(high)

    def is_finite(self, row: np.ndarray) -> bool:
        if self.width <= FEW:
            return math.isfinite(sum(row.tolist()))
        # Only infinity and NaN survive a product with 0, and one call is faster than two.
        return not np.vdot(self.numbers(row), self._zeros)

    def first_not_finite(self, row: np.ndarray) -> str:
        numbers = self.numbers(row)
        field = next(f for f in self.fields if not np.isfinite(numbers[f.span]).all())
        index = int(np.argmin(np.isfinite(numbers[field.span])))
        return f"{numbers[field.start + index]} in entry {index} of the {field.label}"

    def check_bounds(self, row: np.ndarray) -> None:
        for field in self.fields:
            value, (low, high) = self.numbers(row)[field.span], field.bounds()
            slack = 1e-4 * (1 + np.abs(value))
            for index in np.flatnonzero((value < low - slack) | (value > high + slack)):
                raise InputError(
                    f"Entry {index} of the {field.label} is {value[index]:g}, which does not fit "
                    f"its space {field.space}. Correct the space, or set env.check_bounds=False."
                )
