"""What a command returns to be printed."""

from collections.abc import Sequence
from typing import Any, NamedTuple


class Outcome(NamedTuple):
    """The result of a command."""

    data: dict[str, Any]  # printed with --json
    text: str  # printed without it
    status: int = 0  # the exit status


def signal_status(signal: int | None) -> int:
    """The exit status that shells expect after `signal`, or 0 if there was none."""
    return 128 + signal if signal else 0


def table(rows: Sequence[Sequence[Any]]) -> str:
    """`rows` as text, in aligned columns."""
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        cells = [str(cell).ljust(width) for cell, width in zip(row, widths, strict=True)]
        lines.append("  ".join(cells).rstrip())
    return "\n".join(lines)
