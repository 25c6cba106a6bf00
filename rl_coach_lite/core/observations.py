"""Lays out any observation as one row of an array, so that memories need no structure.

A row holds the numbers of every leaf of the space, then the action mask, then any kept values of
`info`, as float32. Large byte images stay bytes. If there are any, the whole row is bytes:
those floats first, then the pixels.
"""

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from rl_coach_lite.core.actions import ActionLayout
from rl_coach_lite.core.errors import InputError, unknown
from rl_coach_lite.core.kept_info import InfoLayout, KeptValue
from rl_coach_lite.core.spaces import Leaf, Path, assemble, choices, leaves, value_at_path

SHORT_ROW = 32  # up to this many numbers, Python adds them up sooner than NumPy starts
SMALLEST_IMAGE = 36  # a byte image with this many pixels each way is stored as bytes
_SLICED_KEY = re.compile(r"(?P<key>.*)\[(?P<start>-?\d+)?:(?P<stop>-?\d+)?\]")


@dataclass(frozen=True)
class Field:
    """One leaf of the observation space, and where it lies among a row's numbers or pixels."""

    path: Path
    space: Leaf
    start: int
    size: int

    @property
    def name(self) -> str:
        """Its keys joined by dots, as settings name it. Empty for a space that is one leaf."""
        return ".".join(map(str, self.path))

    @property
    def label(self) -> str:
        """How messages name it, such as `observation['pose']`."""
        return "observation" + "".join(f"[{key!r}]" for key in self.path)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of its values."""
        return tuple(map(int, self.space.shape or ()))

    @property
    def span(self) -> slice:
        """Its place among the numbers, or among the pixels."""
        return slice(self.start, self.start + self.size)

    def is_under(self, key: str) -> bool:
        """Whether `key` names it, or a Dict or Tuple that holds it."""
        return self.name == key or self.name.startswith(f"{key}.")

    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """The lowest and the highest value of each entry, flattened."""
        if isinstance(self.space, spaces.Box):
            return self.space.low.ravel().astype(float), self.space.high.ravel().astype(float)
        first, count = choices(self.space)
        return first.astype(float), first + count - 1.0

    def read(self, observation: Any) -> np.ndarray:
        """Its values in an observation, flattened. Refuses values that do not fit the space."""
        try:
            for key in self.path:
                observation = observation[key]
            value = np.asarray(observation)
        except (LookupError, TypeError, ValueError):
            raise InputError(f"{self.label} is missing: its space is {self.space}.") from None
        shape = self.space.shape or ()
        is_numeric = value.dtype.kind in "fiub"
        # Axes of length one do not change the order of the numbers.
        fits = value.shape == shape or value.squeeze().shape == tuple(n for n in shape if n != 1)
        if not (is_numeric and fits):
            got = f"has shape {value.shape}" if is_numeric else f"is {observation!r:.80}"
            raise InputError(f"The {self.label} {got}, which does not fit its space {self.space}.")
        return value.ravel()


def whole_entries(fields: Sequence[Field]) -> np.ndarray:
    """For each entry of these fields, whether its space holds only whole numbers."""
    parts = [np.full(field.size, np.dtype(field.space.dtype).kind != "f") for field in fields]
    return np.concatenate(parts)


def is_large_byte_image(leaf: Leaf) -> bool:
    """Whether a leaf is a uint8 Box with two sides of `SMALLEST_IMAGE` or more."""
    if not (isinstance(leaf, spaces.Box) and leaf.dtype == np.uint8):
        return False
    long_sides = [length for length in leaf.shape if length >= SMALLEST_IMAGE]
    return len(leaf.shape) <= 4 and len(long_sides) == 2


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
    """Turns the observations of one space into rows, and reads the parts of rows.

    With a `mask_key`, a row also holds the action mask, which has an entry for each of the
    discrete choices in `actions`. It holds the values of `info` that `kept` names, too.
    """

    def __init__(
        self,
        space: Space[Any],
        mask_key: str = "",
        actions: ActionLayout | None = None,
        kept: Sequence[KeptValue] = (),
    ) -> None:
        self.space = space
        self.mask_key = mask_key
        self.fields: list[Field] = []
        """The leaves that are stored as float32."""
        self.images: list[Field] = []
        """The leaves that are stored as bytes. Networks may see more as images: see `images.py`."""
        self._leaves = list(leaves(space))
        for path, leaf in self._leaves:
            group = self.images if is_large_byte_image(leaf) else self.fields
            start = group[-1].span.stop if group else 0
            group.append(Field(path, leaf, start, int(np.prod(leaf.shape or ()))))

        self._action_space = actions.space if actions else None
        self._mask_size = sum(actions.shape.choices) if mask_key and actions else 0
        self._number_count = sum(field.size for field in self.fields)
        floats = self._number_count + self._mask_size
        self._mask = slice(self._number_count, floats) if self._mask_size else None
        self.info_layout = InfoLayout(kept)
        self._info = slice(floats, floats + self.info_layout.width)
        floats += self.info_layout.width
        self._first_pixel = 4 * floats
        self._zeros = np.zeros(floats, np.float32)
        if self.images:
            self.width = self._first_pixel + sum(field.size for field in self.images)
            self.dtype: np.dtype[Any] = np.dtype(np.uint8)
        else:
            self.width = floats
            self.dtype = np.dtype(np.float32)

        # A flat Box is the commonest space, and `encode` copies it in one step.
        is_flat_box = isinstance(space, spaces.Box) and len(space.shape) == 1
        self._flat_shape = space.shape if is_flat_box and not self._mask else None

    def encode(self, observation: Any, info: Mapping[str, Any], row: np.ndarray) -> None:
        """Copies one observation into `row`. Where the mask is absent, every choice is allowed."""
        is_flat = type(observation) is np.ndarray and observation.shape == self._flat_shape
        if is_flat and observation.dtype.kind == "f":
            row[...] = observation
            return
        numbers = self.numbers(row)
        for field in self.fields:
            numbers[field.span] = field.read(observation)
        for field in self.images:
            pixels = field.read(observation)
            if pixels.dtype.kind == "f" and (pixels % 1).any():
                raise InputError(f"The {field.label} has fractions, but its space holds bytes.")
            self.pixels(row)[field.span] = pixels
        if self._mask:
            mask = self._find_mask(observation, info)
            numbers[self._mask] = 1 if mask is None else self._allowed(mask)
        if self.info_layout.width:
            self.info_layout.encode(info, numbers[self._info])

    def encode_batch(self, observations: Any, count: int, masks: Any = None) -> np.ndarray:
        """Rows from the `count` observations of a vector environment, and a flat mask for each."""
        rows = np.empty((count, self.width), self.dtype)
        self.write_leaves(
            {path: value_at_path(observations, path) for path, _ in self._leaves}, rows
        )
        if self._mask and masks is None:
            self.numbers(rows)[:, self._mask] = 1
        elif self._mask:
            self.numbers(rows)[:, self._mask] = np.reshape(masks, (count, self._mask_size)) != 0
        return rows

    def write_leaves(self, values: Mapping[Path, Any], rows: np.ndarray) -> None:
        """Copies a batch of values of each leaf, by its path, into `rows`. Export traces this."""
        count = rows.shape[0]
        for field in self.fields:
            self.numbers(rows)[:, field.span] = np.reshape(values[field.path], (count, field.size))
        for field in self.images:
            self.pixels(rows)[:, field.span] = np.reshape(values[field.path], (count, field.size))

    def decode(self, rows: np.ndarray) -> Any:
        """A fresh observation from one row, or from several a batch with the same structure."""
        flat = {field.path: self.numbers(rows)[..., field.span] for field in self.fields}
        flat |= {field.path: self.pixels(rows)[..., field.span] for field in self.images}
        values = []
        for path, leaf in self._leaves:
            shape = (*rows.shape[:-1], *(leaf.shape or ()))
            value = flat[path].reshape(shape).astype(leaf.dtype)
            values.append(value[()])  # a scalar, if it has no axes
        return assemble(self.space, iter(values).__next__)

    def require_mask(self, observation: Any, info: Mapping[str, Any] | None) -> None:
        """Refuses an observation that comes without the mask that these rows hold."""
        if self._mask and self._find_mask(observation, info or {}) is None:
            raise InputError(
                "This policy was trained with an action mask, and could play a forbidden action "
                "without one. Pass the info of the last reset or step as info=, or else "
                f"info={{{self.mask_key!r}: mask}}, such as with env.action_masks(). The mask has "
                f"{self._mask_size} entries, which are true for the allowed choices."
            )

    def numbers(self, rows: np.ndarray) -> np.ndarray:
        """A view of the float32 part of one row or of several."""
        return rows[..., : self._first_pixel].view(np.float32) if self.images else rows

    def pixels(self, rows: np.ndarray) -> np.ndarray:
        """A view of the byte images of one row or of several."""
        return rows[..., self._first_pixel :]

    def mask(self, rows: np.ndarray) -> np.ndarray | None:
        """1 for each allowed choice in each row, or None if the environment has no mask."""
        return self.numbers(rows)[:, self._mask] if self._mask else None

    def kept_info(self, rows: np.ndarray) -> np.ndarray:
        """The columns of each row that `info_layout` describes."""
        return self.numbers(rows)[:, self._info]

    def frames(self) -> list[slice]:
        """Where each byte image lies in a row. A stack of frames gives a slice for each frame."""
        found = []
        for field in self.images:
            is_stack = field.shape[0] < SMALLEST_IMAGE
            size = field.size // field.shape[0] if is_stack else field.size
            first = self._first_pixel + field.start
            found += [slice(at, at + size) for at in range(first, first + field.size, size)]
        return found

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
        The key "" is the whole observation.
        """
        found: list[int] = []
        for selector in selectors:
            found += self._select(selector)
        return np.array(found, int)

    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """The lowest and the highest value of each of the observation's numbers."""
        low, high = zip(*(field.bounds() for field in self.fields), strict=True)
        return np.concatenate(low), np.concatenate(high)

    def is_finite(self, row: np.ndarray) -> bool:
        """Whether a row is free of NaN and infinities."""
        if self.width <= SHORT_ROW:
            return math.isfinite(sum(row.tolist()))
        # Only infinity and NaN survive a product with 0, and one call is faster than two.
        return not np.vdot(self.numbers(row), self._zeros)

    def first_not_finite(self, row: np.ndarray) -> str:
        """Describes the first NaN or infinity in a row, for a message."""
        numbers = self.numbers(row)
        field = next(field for field in self.fields if not np.isfinite(numbers[field.span]).all())
        index = int(np.argmin(np.isfinite(numbers[field.span])))
        return f"{numbers[field.start + index]} in entry {index} of the {field.label}"

    def check_bounds(self, row: np.ndarray) -> None:
        """Refuses a row whose numbers lie outside their space, by more than rounding explains."""
        for field in self.fields:
            value = self.numbers(row)[field.span]
            low, high = field.bounds()
            slack = 1e-4 * (1 + np.abs(value))
            outside = np.flatnonzero((value < low - slack) | (value > high + slack))
            if outside.size:
                index = outside[0]
                raise InputError(
                    f"Entry {index} of the {field.label} is {value[index]:g}, which does not fit "
                    f"its space {field.space}. Correct the space, or set env.check_bounds=False."
                )

    def _select(self, selector: str | int) -> list[int]:
        if isinstance(selector, int):
            selector = f"[{selector}:]" if selector == -1 else f"[{selector}:{selector + 1}]"
        sliced = _SLICED_KEY.fullmatch(selector)
        key = sliced["key"] if sliced else selector
        fields = self.under(key, self.fields) if key else self.fields
        chosen = [column for field in fields for column in range(field.start, field.span.stop)]
        if sliced is None:
            return chosen
        start = int(sliced["start"]) if sliced["start"] else None
        stop = int(sliced["stop"]) if sliced["stop"] else None
        chosen = chosen[start:stop]
        means_the_rest = stop is None and bool(fields)  # which may be nothing
        if not chosen and not means_the_rest:
            raise InputError(f"{selector!r} selects nothing of the observation {self.space}.")
        return chosen

    def _find_mask(self, observation: Any, info: Mapping[str, Any]) -> Any:
        if isinstance(observation, Mapping) and self.mask_key in observation:
            return observation[self.mask_key]
        return info.get(self.mask_key)

    def _allowed(self, mask: Any) -> np.ndarray:
        flat = _flat_mask(mask, self._action_space)
        if flat.size != self._mask_size:
            raise InputError(
                f"The action mask {self.mask_key!r} has {flat.size} entries, but the actions have "
                f"{self._mask_size} choices."
            )
        return flat != 0
