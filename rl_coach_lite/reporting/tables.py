"""Reads a log's CSV: as a run is writing it, or as a spreadsheet or another library saved it."""

import csv
import io
import itertools
import re
from collections.abc import Sequence
from operator import itemgetter

import numpy as np

from rl_coach_lite.core.errors import InputError

Columns = dict[str, np.ndarray]
EPISODES = ("return", "success", "length")
EVALUATIONS = ("mean_return", "success_rate")
HEALTH = ("reached", "duration", "failed_tests", "value_loss", "policy_loss", "entropy")
MEASURES = {"episodes.csv": EPISODES, "evaluations.csv": EVALUATIONS, "levels.csv": HEALTH}

SHARES = ("success", "success_rate", "reached", "failed_tests")
_HEADER = re.compile(r'(?im)^(?:.*([,;\t]))? *"?steps"? *(?:([,;\t])|$)')
_GROUPED = re.compile(r"(?m)^ *-?[1-9]\d{0,2}([.,]\d{3})+ *$")


def read_table(data: bytes, file: str, place: str = "") -> Columns:
    """`steps`, `seconds`, the file's measures and any `level`. An empty cell is NaN."""
    where = f"{place}/{file}" if place else file
    text = data.decode("utf-8-sig", "replace")
    if "\0" in text:
        raise InputError(f"{where} is not UTF-8 text. Save it as CSV UTF-8.")
    text = io.StringIO(text, newline=None).read()
    if not (found := _HEADER.search(text)):
        raise InputError(f"{where} has no header with steps and {' or '.join(MEASURES[file][:2])}.")
    first = text.count("\n", 0, found.start()) + 2
    delimiter = found[1] or found[2] or ","
    try:
        reader = csv.reader(io.StringIO(text[found.start() :]), delimiter=delimiter)
        # The garbage collector would visit so many lists again and again, and skips tuples.
        names, *rows = map(tuple, reader)
    except csv.Error as error:
        raise InputError(f"{where} is not a CSV file: {error}.") from None
    header = [name.strip().lower() for name in names]
    if not set(MEASURES[file]) & set(header):
        raise InputError(f"{where} has none of the columns {', '.join(MEASURES[file])}.")
    if rows and len(rows[-1]) < len(header) and not text.endswith("\n"):
        rows.pop()  # it is still being written
    if set(map(len, rows)) - {len(header)}:
        rows = [_fitted(row, len(header), where, line) for line, row in enumerate(rows, first)]

    def cells(name: str) -> Sequence[str]:
        if header.count(name) > 1:
            raise InputError(f"{where} has two columns named {name}.")
        return list(map(itemgetter(header.index(name)), rows)) if name in header else ()

    numeric = {name: cells(name) for name in ("steps", "seconds", *MEASURES[file])}
    # Where a comma does not part the cells, it is the decimal mark, and a point cannot be.
    marked = [c for c in itertools.chain(*numeric.values()) if "," in c] if delimiter != "," else []
    # Between tabs, 1,200 may as well be thousands.
    comma = bool(marked) and (delimiter == ";" or not all(map(_GROUPED.match, marked)))
    columns = {
        name: _numbers(column, name, comma, where, first) if column else np.full(len(rows), np.nan)
        for name, column in numeric.items()
    }
    unplaced = np.isnan(columns["steps"])
    for index in np.flatnonzero(unplaced):
        if any(not np.isnan(column[index]) for column in columns.values()):
            raise InputError(f"{where}, line {first + index}: steps is empty.")
    if file == "levels.csv":
        columns["level"] = np.array(cells("level") or [""] * len(rows), str)
    order = np.argsort(columns["steps"], kind="stable")[: np.count_nonzero(~unplaced)]
    return {name: column[order] for name, column in columns.items()}


def _fitted(row: tuple[str, ...], width: int, where: str, line: int) -> tuple[str, ...]:
    if any(row[width:]):
        raise InputError(f"{where}, line {line}: {len(row)} cells under a header of {width}.")
    return (row + ("",) * width)[:width]


def _numbers(cells: Sequence[str], name: str, comma: bool, where: str, first: int) -> np.ndarray:
    def refusal(index: int, fix: str) -> InputError:
        return InputError(f"{where}, line {first + index}: {name} is {cells[index]!r:.40}. {fix}")

    plain = "Save plain numbers, with one decimal mark and no thousands separator or unit."
    if name == "steps" and (grouped := _GROUPED.search(text := "\n".join(cells))):
        raise refusal(text.count("\n", 0, grouped.start()), plain)
    texts = [cell.replace(".", "?").replace(",", ".") for cell in cells] if comma else cells
    unread = iter([text.strip() or "nan" for text in texts])
    try:
        numbers = np.fromiter(map(float, unread), float, len(cells))
    except ValueError:
        raise refusal(len(cells) - len(list(unread)) - 1, plain) from None
    if name in SHARES and (outside := (numbers < 0) | (numbers > 1)).any():
        raise refusal(int(outside.argmax()), "It must be a share from 0 to 1.")
    return np.where(np.isfinite(numbers), numbers, np.nan)
