"""Keeps values of a step's `info` as float32 columns, so that they can be handed back later."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict

from rl_coach_lite.core.errors import InputError

LONGEST_TEXT = 32  # characters
LARGEST_SPARE = 16  # numbers in a value that is kept only in case it is read after all

# The first column of a value says what it is. The codes of numbers follow, in this order.
ABSENT = 0
NONE = 1
TEXT = 2
FIRST_NUMBER = 3
NUMBER_TYPES = (np.bool_, np.int64, np.float32, np.float64)

# Rows must be finite, so these stand for the numbers that are not.
INFINITY = np.finfo(np.float32).max
NOT_A_NUMBER = np.nextafter(-INFINITY, np.float32(0))

_MISSING = object()


class KeptValue(BaseModel):
    """One value of `info` that has room in every observation row."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    path: tuple[str | int, ...]
    """Its key, followed by its keys in any nested dicts."""
    shape: tuple[int, ...]
    """The shape of its numbers."""
    is_text: bool = False
    """Whether it is a string, with a column for each character."""
    is_read: bool = False
    """Whether it is known to be needed. Otherwise a value that does not fit is left out."""

    @property
    def size(self) -> int:
        """The number of its columns, without the one that says what it is."""
        return LONGEST_TEXT if self.is_text else int(np.prod(self.shape))


def values_to_keep(info: Mapping[Any, Any], read: Collection[Any]) -> tuple[KeptValue, ...]:
    """Room for the keys that are `read`, and for the other small values of a step's `info`."""
    kept = []
    for path, value in _leaves(info, ()):
        is_read = path[0] in read
        if isinstance(value, str):
            kept.append(KeptValue(path=path, shape=(), is_text=True, is_read=is_read))
            continue
        numbers = _as_numbers(0.0 if value is None else value)
        if numbers is not None and (is_read or numbers.size <= LARGEST_SPARE):
            kept.append(KeptValue(path=path, shape=numbers.shape, is_read=is_read))
        elif is_read:
            raise _cannot_keep(path, value, "numbers or a short string")
    # A key that this step lacks, such as one for a collision, is taken to be a single number.
    for key in sorted(set(read) - set(info), key=str):
        kept.append(KeptValue(path=(key,), shape=(), is_read=True))
    return tuple(kept)


class InfoLayout:
    """Turns the kept values of an `info` into a row of numbers, and back."""

    def __init__(self, values: Sequence[KeptValue]) -> None:
        self.keys = {value.path[0] for value in values}
        self.width = 0
        self._spans: list[tuple[KeptValue, slice]] = []
        for value in values:
            self._spans.append((value, slice(self.width, self.width + 1 + value.size)))
            self.width += 1 + value.size

    def encode(self, info: Mapping[Any, Any], row: np.ndarray) -> None:
        """Writes the values into `row`, which has `width` columns."""
        row[:] = ABSENT
        for kept, span in self._spans:
            value: Any = info
            for key in kept.path:
                value = value.get(key, _MISSING) if isinstance(value, Mapping) else _MISSING
            if value is _MISSING or _write(kept, value, row[span]) or not kept.is_read:
                continue
            if kept.is_text:
                raise _cannot_keep(kept.path, value, f"a string of at most {kept.size} characters")
            raise _cannot_keep(kept.path, value, f"numbers of the shape {kept.shape}")

    def decode(self, rows: np.ndarray) -> list[dict[Any, Any]]:
        """An `info` for each row."""
        infos: list[dict[Any, Any]] = [{} for _ in range(len(rows))]
        for kept, span in self._spans:
            codes = rows[:, span.start].astype(int).tolist()
            numbers = _with_infinities(rows[:, span][:, 1:])
            for info, code, columns in zip(infos, codes, numbers, strict=True):
                if code == ABSENT:
                    continue
                for key in kept.path[:-1]:
                    info = info.setdefault(key, {})
                info[kept.path[-1]] = _read(kept, code, columns)
        return infos


def _leaves(info: Mapping[Any, Any], path: tuple[Any, ...]) -> Iterator[tuple[Any, Any]]:
    """Each value with its path, in an order that is the same in every process."""
    for key in sorted(info, key=str):
        if not isinstance(key, str | int):
            continue
        if isinstance(info[key], Mapping):
            yield from _leaves(info[key], (*path, key))
        else:
            yield (*path, key), info[key]


def _as_numbers(value: Any) -> np.ndarray | None:
    try:
        numbers = np.asarray(value)
    except ValueError:  # a ragged list
        return None
    return numbers if numbers.dtype.kind in "biuf" else None


def _write(kept: KeptValue, value: Any, columns: np.ndarray) -> bool:
    """Writes a value's code and numbers, and returns whether it fits."""
    if value is None:
        columns[0] = NONE
        return True
    if kept.is_text:
        if not isinstance(value, str) or len(value) > kept.size:
            return False
        columns[0] = TEXT
        columns[1 : 1 + len(value)] = [ord(character) for character in value]
        return True
    numbers = _as_numbers(value)
    if numbers is None or numbers.size != kept.size:
        return False
    if numbers.dtype.kind in "iu":
        columns[0] = FIRST_NUMBER + NUMBER_TYPES.index(np.int64)
    elif numbers.dtype.type in NUMBER_TYPES:
        columns[0] = FIRST_NUMBER + NUMBER_TYPES.index(numbers.dtype.type)
    else:
        columns[0] = FIRST_NUMBER + NUMBER_TYPES.index(np.float64)
    finite = np.clip(numbers.ravel().astype(float), -INFINITY, INFINITY)
    columns[1:] = np.where(np.isnan(finite), NOT_A_NUMBER, finite)
    return True


def _with_infinities(numbers: np.ndarray) -> np.ndarray:
    restored = np.where(np.abs(numbers) == INFINITY, np.copysign(np.inf, numbers), numbers)
    return np.where(numbers == NOT_A_NUMBER, np.nan, restored)


def _read(kept: KeptValue, code: int, columns: np.ndarray) -> Any:
    if code == NONE:
        return None
    if code == TEXT:
        return "".join(chr(int(number)) for number in columns if number)
    numbers = columns.astype(NUMBER_TYPES[code - FIRST_NUMBER])
    return numbers.reshape(kept.shape) if kept.shape else numbers.item()


def _cannot_keep(path: Sequence[Any], value: Any, needed: str) -> InputError:
    name = "info" + "".join(f"[{key!r}]" for key in path)
    return InputError(
        f"compute_reward reads {name}, which must be stored to reward other goals. It is "
        f"{value!r:.60}, and only {needed} can be. Give it in that form in every step's info."
    )
