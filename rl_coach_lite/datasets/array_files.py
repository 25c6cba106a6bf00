"""Reads logs that are one long array for each key: OGBench's `.npz`, and D4RL's HDF5."""

import logging
import math
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.transitions import End
from rl_coach_lite.datasets.logs import ACTIONS, OBSERVATIONS, REWARDS, Key, Piece, label

log = logging.getLogger(__name__)
PIECE_BYTES = 2**20  # of the file's arrays that are read at a time
NEXT_OBSERVATIONS = "next_observations"
TERMINALS = ("terminals",)
TIMEOUTS = ("timeouts",)
_ROLES = (OBSERVATIONS, NEXT_OBSERVATIONS, ACTIONS, *REWARDS, *TERMINALS, *TIMEOUTS)
Columns = dict[Key, np.ndarray]


class _Array(NamedTuple):
    """An array in a file. `read(start, stop)` is called for consecutive ranges of its rows."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    read: Callable[[int, int], np.ndarray]


def read_npz(path: Path) -> Iterator[Piece]:
    """The rows of an `.npz` file. Without `timeouts`, its `terminals` only separate episodes."""
    with zipfile.ZipFile(path) as archive, ExitStack() as members:
        arrays = {}
        names = [name.removesuffix(".npy") for name in archive.namelist()]
        for name, member in zip(names, archive.namelist(), strict=True):
            key = tuple(name.split("/"))
            if key[0] in _ROLES:
                arrays[key] = _npy_array(members.enter_context(archive.open(member)))
        _check_arrays(arrays, names)
        if REWARDS in arrays and TIMEOUTS not in arrays:
            log.warning(
                "%s has no 'timeouts', so each episode counts as cut off, as in OGBench. If "
                "'terminals' marks real terminations, add 'timeouts' for the other ends.",
                path.name,
            )
        yield from _pieces(arrays, terminals_terminate=TIMEOUTS in arrays)


def read_hdf5(path: Path) -> Iterator[Piece]:
    """The rows of an HDF5 file in D4RL's layout."""
    import h5py

    arrays = {}

    def note(name: str, node: Any) -> None:
        key = tuple(name.split("/"))
        if key[0] in _ROLES and isinstance(node, h5py.Dataset):
            arrays[key] = _Array(node.shape or (), node.dtype, lambda start, stop: node[start:stop])

    with h5py.File(path, "r") as file:
        file.visititems(note)  # it follows no link to another file
        _check_arrays(arrays, list(file))
        yield from _pieces(arrays, terminals_terminate=True)


def _npy_array(file: IO[bytes]) -> _Array:
    """Reads only the header. `numpy.load` would hold the whole array beside its copy."""
    if np.lib.format.read_magic(file) == (1, 0):
        shape, is_by_column, dtype = np.lib.format.read_array_header_1_0(file)
    else:
        shape, is_by_column, dtype = np.lib.format.read_array_header_2_0(file)

    def read(start: int, stop: int) -> np.ndarray:
        data = file.read((stop - start) * math.prod(shape[1:]) * dtype.itemsize)
        return np.frombuffer(data, dtype).reshape(stop - start, *shape[1:])

    if is_by_column and not dtype.hasobject:  # as pandas gives them; no row is in one place
        whole = np.frombuffer(file.read(), dtype).reshape(shape, order="F")
        return _Array(shape, dtype, lambda start, stop: whole[start:stop])
    return _Array(shape, dtype, read)


def _check_arrays(arrays: Mapping[Key, _Array], names: list[str]) -> None:
    roles = {key[0] for key in arrays}
    has = f"It has: {', '.join(map(repr, names[:20])) or 'nothing'}."
    for role in (OBSERVATIONS, ACTIONS):
        if role not in roles:
            raise InputError(f"it lacks the key {role!r}. {has}")
    if TERMINALS not in arrays and TIMEOUTS not in arrays:
        raise InputError(f"it lacks the key 'terminals', which marks where episodes end. {has}")
    for key, array in arrays.items():
        if array.dtype.hasobject:
            raise InputError(
                f"{label(key)} holds Python objects, which are never unpickled. Save one array "
                "of numbers with a row for each step, in which the episodes follow each other."
            )
        if array.dtype.kind not in "fiub" or not array.shape or 0 in array.shape[1:]:
            raise InputError(
                f"{label(key)} is {array.dtype} of the shape {array.shape}, not rows of numbers."
            )
        if key in (REWARDS, TERMINALS, TIMEOUTS) and math.prod(array.shape[1:]) != 1:
            raise InputError(f"{label(key)} has the shape {array.shape}, not one number a row.")

    first = next(key for key in arrays if key[0] == OBSERVATIONS)
    rows = arrays[first].shape[0]
    for key, array in arrays.items():
        if array.shape[0] != rows:
            raise InputError(
                f"{label(key)} has {array.shape[0]} rows and {label(first)} has {rows}, so row "
                f"{min(rows, array.shape[0])} is not whole."
            )
    shapes = {
        role: {key[1:]: array.shape for key, array in arrays.items() if key[0] == role}
        for role in (OBSERVATIONS, NEXT_OBSERVATIONS)
    }
    if shapes[NEXT_OBSERVATIONS] and shapes[NEXT_OBSERVATIONS] != shapes[OBSERVATIONS]:
        raise InputError("from row 0 on, 'next_observations' is not shaped like 'observations'.")


def _pieces(arrays: Mapping[Key, _Array], terminals_terminate: bool) -> Iterator[Piece]:
    rows = next(iter(arrays.values())).shape[0]
    row_bytes = sum(math.prod(array.shape[1:]) * array.dtype.itemsize for array in arrays.values())
    length = max(PIECE_BYTES // row_bytes, 1)

    def read(start: int) -> Columns:
        if start >= rows:
            return {}
        return {key: array.read(start, min(start + length, rows)) for key, array in arrays.items()}

    following = read(0)
    for start in range(0, rows, length):
        columns = following
        following = read(start + length)
        yield _piece(columns, following, start, terminals_terminate)


def _piece(columns: Columns, following: Columns, start: int, terminals_terminate: bool) -> Piece:
    """Finds the ends of episodes, and gives each a last row that holds only its last observation.

    `following` has the rows after `columns`, and is empty at the end of the file.
    """
    size = len(next(iter(columns.values())))
    as_read = Piece(columns, np.zeros(size, np.uint8), start + np.arange(size))
    terminals = _flags(as_read, TERMINALS)
    terminated = terminals & terminals_terminate
    is_end = terminals | _flags(as_read, TIMEOUTS)
    is_end[-1] |= not following

    next_keys = [key for key in columns if key[0] == NEXT_OBSERVATIONS]
    for key in next_keys:
        as_read.refuse(key, ~np.isfinite(columns[key]), "which is not a finite float32")
        own_key = (OBSERVATIONS, *key[1:])
        below = np.concatenate([columns[own_key][1:], (following or columns)[own_key][:1]])
        is_gap = ~np.isclose(columns[key], below, rtol=1e-6, atol=0)
        is_end |= is_gap.reshape(size, -1).any(1)

    # Nothing follows a termination, so there the last observation may stand in for the next.
    gets_last_row = is_end if next_keys else terminated
    source = np.repeat(np.arange(size), 1 + gets_last_row)
    last_copy = np.cumsum(1 + gets_last_row) - 1
    kept = {
        key: values.take(source, 0)
        for key, values in columns.items()
        if key[0] in (OBSERVATIONS, ACTIONS, *REWARDS)
    }
    for key in next_keys:
        kept[OBSERVATIONS, *key[1:]][last_copy[is_end]] = columns[key][is_end]
    if REWARDS in kept:
        kept[REWARDS] = kept[REWARDS].ravel()
    ends = np.zeros(len(source), np.uint8)
    ends[last_copy[is_end]] = np.where(terminated[is_end], End.TERMINATED, End.TRUNCATED)
    return Piece(kept, ends, start + source)


def _flags(piece: Piece, key: Key) -> np.ndarray:
    if key not in piece.columns:
        return np.zeros(len(piece.ends), bool)
    values = piece.columns[key]
    piece.refuse(key, (values != 0) & (values != 1), "which is neither 0 nor 1")
    return values.ravel() != 0
