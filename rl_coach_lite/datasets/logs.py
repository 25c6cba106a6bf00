"""Logged episodes as columns, and how they are put together from the pieces of files."""

import hashlib
import logging
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Space

from rl_coach_lite.core.errors import InputError

log = logging.getLogger(__name__)
Key = tuple[str, ...]
"""Names a column: its role, then the path of its leaf if the space is a Dict or a Tuple."""

OBSERVATIONS = "observations"
ACTIONS = "actions"
REWARDS = ("rewards",)
MASKS = ("masks",)
GOALS = ("goals",)
OPTIONAL: tuple[Key, ...] = (REWARDS, MASKS, GOALS)
ROUNDING_SHARE = 0.1  # of an entry's change in a step, above which its rounding is warned of


class StatedSpaces(NamedTuple):
    """The spaces that a file names."""

    observation: Space[Any]
    action: Space[Any]

    def of(self, role: str) -> Space[Any]:
        """The space of `OBSERVATIONS` or of `ACTIONS`."""
        return self.observation if role == OBSERVATIONS else self.action


class Piece(NamedTuple):
    """Consecutive rows of one file. A row is an observation and the action that was taken there.

    Attributes:
        columns: The values, with an entry for each row.
        ends: The `End` flags of an episode in its last row, which has no action, and 0 elsewhere.
        file_rows: The number that each row has in the file, for messages.
        episode: The file's name for the episode within which those count, if any.
        spaces: Those that the file names, if it does.
    """

    columns: dict[Key, np.ndarray]
    ends: np.ndarray
    file_rows: np.ndarray
    episode: str = ""
    spaces: StatedSpaces | None = None

    def refuse(self, key: Key, is_wrong: np.ndarray, why: str) -> None:
        """Raises `InputError` about the first true entry of `is_wrong`, if there is one."""
        if key[0] in (ACTIONS, *REWARDS):
            is_wrong[self.ends != 0] = False
        if not is_wrong.any():
            return
        place = np.unravel_index(is_wrong.argmax(), is_wrong.shape)
        episode = f" of episode {self.episode}" if self.episode else ""
        raise InputError(
            f"row {self.file_rows[place[0]]}{episode} has {self.columns[key][place]:g} in "
            f"{label(key)}, {why}."
        )


class LogFile(NamedTuple):
    """What one file, or one Minari dataset, has added to the logs."""

    name: str
    format: str
    episodes: int
    steps: int


class RawLogs(NamedTuple):
    """All logged episodes of a run, in read-only arrays.

    Attributes:
        columns: The values, with an entry for each row.
        last_rows: The last row of each episode.
        ends: The `End` flags of each episode.
        whole: The columns that the files hold as integers.
        lacking: For each optional column that is absent, a file that does not have it.
        spaces: Those that every file names, if they all do.
        files: Where the rows are from, in order.
        sha256: A hash of the columns and the episodes. The files' names and formats play no part.
    """

    columns: dict[Key, np.ndarray]
    last_rows: np.ndarray
    ends: np.ndarray
    whole: frozenset[Key]
    lacking: dict[Key, str]
    spaces: StatedSpaces | None
    files: list[LogFile]
    sha256: str

    @property
    def steps(self) -> int:
        """The number of rows with an action."""
        return sum(file.steps for file in self.files)


def label(key: Key) -> str:
    """A column's name in messages."""
    return repr("/".join(key))


def compact(values: np.ndarray) -> np.ndarray:
    """`values` in the type that they are kept in, which is float32 for any wider one."""
    if values.dtype.itemsize > 4:
        with np.errstate(over="ignore"):  # the infinity is reported with its row
            return values.astype(np.float32)
    return values.astype(values.dtype.newbyteorder("="), copy=False)


def _warn_of_rounding(key: Key, given: np.ndarray, file_name: str) -> None:
    """Map coordinates such as UTM's are so large that float32 loses the steps between them."""
    given = given.reshape(len(given), -1)
    rounding = np.abs(given - compact(given)).mean(0)
    change = np.abs(np.diff(given, axis=0)).sum(0) / len(given)
    is_blurred = (change > 0) & (rounding > ROUNDING_SHARE * change)
    if is_blurred.any():
        entry = is_blurred.argmax()
        log.warning(
            "In %s, entry %d of %s is about %.3g and changes by %.2g a step, but float32 rounds it "
            "by %.2g. Subtract an origin from it, in the logs and when acting.",
            *(file_name, entry, label(key), given[0, entry], change[entry], rounding[entry]),
        )


class _Column:
    """An array that grows by rows. A `bytearray` grows in place, so no second copy is ever held."""

    def __init__(self, first: np.ndarray) -> None:
        self.shape = first.shape[1:]
        self._dtype = first.dtype
        self._bytes = bytearray()

    def append(self, values: np.ndarray) -> None:
        if not np.can_cast(values.dtype, self._dtype):
            self._bytes = bytearray(self.array().astype(np.float32).data)
            self._dtype = np.dtype(np.float32)
        self._bytes += np.ascontiguousarray(values, self._dtype).data

    def array(self) -> np.ndarray:
        array = np.frombuffer(self._bytes, self._dtype).reshape(-1, *self.shape)
        array.flags.writeable = False
        return array


class LogCollector:
    """Checks pieces and joins them. Its errors leave the naming of the file to the caller."""

    def __init__(self) -> None:
        self._columns: dict[Key, _Column] = {}
        self._last_rows = _Column(np.empty(0, np.int64))
        self._ends = _Column(np.empty(0, np.uint8))
        self._rows = 0
        self._fractional: set[Key] = set()
        self._lacking: dict[Key, str] = {}
        self._spaces: StatedSpaces | None = None
        self._files: list[LogFile] = []

    def begin_file(self, name: str, file_format: str) -> None:
        """Says where the next pieces are from."""
        self._files.append(LogFile(name, file_format, episodes=0, steps=0))

    def add(self, piece: Piece) -> None:
        """Adds the next rows."""
        file = self._files[-1]
        for key in OPTIONAL:
            if key not in piece.columns:
                self._lacking.setdefault(key, file.name)
                self._columns.pop(key, None)
        columns = {key: piece.columns[key] for key in piece.columns if key not in self._lacking}
        if self._rows == 0:
            self._columns = {key: _Column(compact(values)) for key, values in columns.items()}
            self._spaces = piece.spaces
        elif self._spaces and piece.spaces is not self._spaces and piece.spaces != self._spaces:
            self._spaces = None
        else:
            self._spaces = piece.spaces if self._spaces else None  # the next test is then quick
        self._check_alike(columns)

        last_rows = np.flatnonzero(piece.ends)
        for key, given in columns.items():
            values = compact(given)
            if given.dtype.kind == "f":
                self._fractional.add(key)
                piece.refuse(key, ~np.isfinite(values), "which is not a finite float32")
                if key[0] == OBSERVATIONS and self._rows == 0:
                    _warn_of_rounding(key, given, file.name)
            if key[0] in (ACTIONS, *REWARDS):
                values = values.copy()
                values[last_rows] = 0  # files pad these rows with anything
            self._columns[key].append(values)
        self._last_rows.append(self._rows + last_rows)
        self._ends.append(piece.ends[last_rows])
        self._rows += len(piece.ends)
        self._files[-1] = file._replace(
            episodes=file.episodes + len(last_rows),
            steps=file.steps + len(piece.ends) - len(last_rows),
        )

    def finish(self) -> RawLogs:
        """The logs, once every piece is in."""
        columns = {key: column.array() for key, column in self._columns.items()}
        last_rows = self._last_rows.array()
        ends = self._ends.array()
        digest = hashlib.sha256()
        for key, array in [*sorted(columns.items()), ((), last_rows), ((), ends)]:
            digest.update(f"{key}{array.shape}{array.dtype.str}".encode())
            digest.update(array.data)
        return RawLogs(
            columns=columns,
            last_rows=last_rows,
            ends=ends,
            whole=frozenset(columns.keys() - self._fractional),
            lacking=self._lacking,
            spaces=self._spaces,
            files=self._files,
            sha256=digest.hexdigest(),
        )

    def _check_alike(self, columns: Mapping[Key, np.ndarray]) -> None:
        first = self._files[0].name
        for key in sorted(columns.keys() ^ self._columns.keys()):
            if key in columns:
                raise InputError(f"it has {label(key)}, which {first} lacks.")
            raise InputError(f"it lacks {label(key)}, which {first} has.")
        for key, values in columns.items():
            shape = self._columns[key].shape
            if np.squeeze(np.empty(shape, bool)).shape != np.squeeze(values[0]).shape:
                raise InputError(
                    f"from row 0 on, {label(key)} has the shape {values.shape[1:]}, but in "
                    f"{first} it has {shape}."
                )
