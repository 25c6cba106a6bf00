"""Reads a CSV log: while a run writes it, or as a spreadsheet or another library saved it."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from operator import itemgetter

import numpy as np

from rl_coach_lite.core.errors import InputError

Columns = dict[str, np.ndarray]

EPISODES_FILE = "episodes.csv"
EVALUATIONS_FILE = "evaluations.csv"
LEVELS_FILE = "levels.csv"
MEASURES_FILE = "measures.csv"
SKILLS_FILE = "skills.csv"  # only a run with skills has it
SIDES_FILE = "sides.csv"  # only a game of several players has it
FILES = (EPISODES_FILE, EVALUATIONS_FILE, LEVELS_FILE, MEASURES_FILE, SKILLS_FILE, SIDES_FILE)
DATA_UPDATES = "data_updates"  # the column with a run's updates from logged data, if it has any

NUMBER_COLUMNS = {
    EPISODES_FILE: ("return", "success", "length"),
    EVALUATIONS_FILE: ("mean_return", "success_rate", "rating"),
    LEVELS_FILE: ("reached", "duration", "failed_tests", "value_loss", "policy_loss", "entropy"),
    MEASURES_FILE: ("value",),
    SKILLS_FILE: ("share", "duration", "success"),
    SIDES_FILE: ("wins", "draws", "losses", "mean_return"),
}
TEXT_COLUMNS = {
    LEVELS_FILE: ("level",),
    MEASURES_FILE: ("level", "name"),
    SKILLS_FILE: ("level", "skill"),
    SIDES_FILE: ("side", "opponent"),
}
# The columns that go from 0 to 1.
SHARES = ("success", "success_rate", "reached", "failed_tests", "wins", "draws", "losses")
LARGEST_NUMBER = 1e300  # means and plots of larger ones overflow

# A line with the cell "steps". The groups are the delimiters before and after that cell.
_HEADER = re.compile(r'(?im)^(?:.*?([,;\t]))?? *"?steps"? *(?:([,;\t])|$)')
# A number that may have thousands separators, such as 1,200 or 10.000.
_GROUPED = re.compile(r"(?m)^ *-?[1-9]\d{0,2}([.,]\d{3})+ *$")
_SAVE_PLAIN_NUMBERS = (
    "Save plain numbers, with one decimal mark and no thousands separator or unit."
)


def read_table(data: bytes, file: str, place: str = "") -> Columns:
    """Parses a log into columns, with its rows in the order of their steps.

    Args:
        data: The content of the file.
        file: Which of `FILES` it is.
        place: The folder or store that it is in, for messages.

    Returns:
        `steps`, `seconds`, `DATA_UPDATES`, and the file's `NUMBER_COLUMNS` and `TEXT_COLUMNS`. A
        number that is missing or not finite is NaN.

    Raises:
        InputError: It is not such a log, or a number in it is ambiguous.
    """
    sheet = _Sheet(data, f"{place}/{file}" if place else file, NUMBER_COLUMNS[file])
    names = ("steps", "seconds", DATA_UPDATES, *NUMBER_COLUMNS[file])
    numeric = {name: sheet.cells(name) for name in names}
    decimal_comma = _has_decimal_commas(numeric.values(), sheet.delimiter)
    columns = {name: _numbers(sheet, name, cells, decimal_comma) for name, cells in numeric.items()}

    without_steps = np.isnan(columns["steps"])
    for row in np.flatnonzero(without_steps):
        if any(not np.isnan(column[row]) for column in columns.values()):
            raise sheet.error(int(row), "steps is empty.")
    for name in TEXT_COLUMNS.get(file, ()):
        columns[name] = np.array(sheet.cells(name) or [""] * len(sheet.rows), str)
    # The empty rows sort last, and are cut off.
    order = np.argsort(columns["steps"], kind="stable")[: np.count_nonzero(~without_steps)]
    return {name: column[order] for name, column in columns.items()}


class _Sheet:
    """A CSV file as text: a header with `steps` and one of `wanted`, and rows of its width."""

    def __init__(self, data: bytes, path: str, wanted: Sequence[str]) -> None:
        self._path = path
        text = io.StringIO(data.decode("utf-8-sig", "replace"), newline=None).read()
        found = _HEADER.search(text)
        if found is None:
            if "\0" in text:
                raise InputError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.")
            raise InputError(f"{path} has no header with steps and {' or '.join(wanted[:2])}.")
        self._first_line = text.count("\n", 0, found.start()) + 2
        self.delimiter = found[1] or found[2] or ","

        names, *rows = self._split(text[found.start() :])
        self._header = [name.strip().lower() for name in names]
        if not set(wanted) & set(self._header):
            raise InputError(f"{path} has none of the columns {', '.join(wanted)}.")
        width = len(self._header)
        if rows and len(rows[-1]) < width and not text.endswith("\n"):
            rows.pop()  # it is still being written
        if any(len(row) != width for row in rows):
            rows = [self._padded(row, index) for index, row in enumerate(rows)]
        self.rows = rows

    def cells(self, name: str) -> list[str]:
        """The cells of a column, or none if there is no such column."""
        if name not in self._header:
            return []
        if self._header.count(name) > 1:
            raise InputError(f"{self._path} has two columns named {name}.")
        return list(map(itemgetter(self._header.index(name)), self.rows))

    def error(self, row: int, problem: str) -> InputError:
        """An error that names the line of a row."""
        return InputError(f"{self._path}, line {self._first_line + row}: {problem}")

    def _split(self, text: str) -> list[tuple[str, ...]]:
        # A logged `info` value may be far longer than the csv module allows by default.
        limit = csv.field_size_limit(max(len(text), csv.field_size_limit()))
        try:
            # The garbage collector would visit so many lists again and again, and skips tuples.
            return list(map(tuple, csv.reader(io.StringIO(text), delimiter=self.delimiter)))
        except csv.Error as error:
            raise InputError(f"{self._path} is not a CSV file: {error}.") from None
        finally:
            csv.field_size_limit(limit)

    def _padded(self, row: tuple[str, ...], index: int) -> tuple[str, ...]:
        width = len(self._header)
        if any(row[width:]):
            raise self.error(index, f"{len(row)} cells under a header of {width}.")
        return (row + ("",) * width)[:width]


def _has_decimal_commas(columns: Iterable[Sequence[str]], delimiter: str) -> bool:
    if delimiter == ",":
        return False
    with_comma = [cell for column in columns for cell in column if "," in cell]
    if delimiter == ";":
        return bool(with_comma)
    # Between tabs, 1,200 may as well be thousands.
    return not all(_GROUPED.match(cell) for cell in with_comma)


def _numbers(sheet: _Sheet, name: str, cells: Sequence[str], decimal_comma: bool) -> np.ndarray:
    def refusal(row: int, advice: str) -> InputError:
        return sheet.error(row, f"{name} is {cells[row]!r:.40}. {advice}")

    if not cells:
        return np.full(len(sheet.rows), np.nan)
    if name == "steps":
        lines = "\n".join(cells)
        if grouped := _GROUPED.search(lines):
            raise refusal(lines.count("\n", 0, grouped.start()), _SAVE_PLAIN_NUMBERS)
    texts = cells
    if decimal_comma:  # a point cannot be the decimal mark too, so it is made unreadable
        texts = [cell.replace(".", "?").replace(",", ".") for cell in cells]
    values = []
    for text in texts:
        try:
            values.append(float(text.strip() or "nan"))
        except ValueError:
            raise refusal(len(values), _SAVE_PLAIN_NUMBERS) from None
    numbers = np.array(values)
    if name in SHARES:
        outside = (numbers < 0) | (numbers > 1)
        if outside.any():
            raise refusal(int(outside.argmax()), "It must be a share from 0 to 1.")
    return np.where(np.abs(numbers) <= LARGEST_NUMBER, numbers, np.nan)
