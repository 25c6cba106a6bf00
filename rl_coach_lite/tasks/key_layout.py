"""The map of a maze with keys and doors, read from rows of text."""

import string
from collections.abc import Sequence

import numpy as np

from rl_coach_lite.core.errors import InputError

WALL = "#"
FLOOR = "."
START = "S"
GOAL = "G"
KEYS = string.ascii_lowercase[:6]  # each opens the doors with its capital letter


class KeyLayout:
    """A grid of square cells. A point is (x, y) in cells, from the bottom left corner.

    Args:
        layout: The rows from the top down: a list, or one text with "/" or line breaks between
            them. All that lies outside them is wall.
    """

    def __init__(self, layout: str | Sequence[str]) -> None:
        rows = layout.replace("/", " ").split() if isinstance(layout, str) else layout
        _check(rows)
        self.rows = tuple(rows)
        self.height = len(rows)
        self.width = len(rows[0])
        self.keys = "".join(key for key in KEYS if key in "".join(rows))

    def cell(self, x: float, y: float) -> str:
        """The character of the cell that a point is in."""
        if 0 <= x < self.width and 0 <= y < self.height:
            return self.rows[self.height - 1 - int(y)][int(x)]
        return WALL

    def centres(self, character: str) -> np.ndarray:
        """The centres of the cells with a character, as rows of (x, y)."""
        grid = np.array([list(row) for row in self.rows])
        rows, columns = np.nonzero(grid == character)
        return np.column_stack([columns + 0.5, self.height - rows - 0.5])


def _check(rows: Sequence[str]) -> None:
    if not isinstance(rows, Sequence) or not all(isinstance(row, str) for row in rows):
        raise InputError(f"A layout is rows of text, such as 'S.a/##A/G..', not {rows!r}.")
    if len({len(row) for row in rows}) > 1:
        raise InputError("The rows of a layout must be equally long.")
    characters = set("".join(rows))
    unknown = characters - {WALL, FLOOR, START, GOAL, *KEYS, *KEYS.upper()}
    if unknown:
        raise InputError(
            f"The layout has {min(unknown)!r}. It may have '#' (wall), '.' (floor), 'S' (start), "
            "'G' (goal), 'a' to 'f' (keys) and 'A' to 'F' (their doors)."
        )
    if not {START, GOAL} <= characters or not characters & set(KEYS):
        raise InputError("A layout needs a start 'S', a goal 'G' and a key, 'a' to 'f'.")
    for key in KEYS:
        if key.upper() in characters and key not in characters:
            raise InputError(f"The layout has the door {key.upper()!r} but not its key {key!r}.")
