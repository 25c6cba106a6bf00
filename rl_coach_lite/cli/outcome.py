"""What a command hands back to be printed."""

from collections.abc import Sequence
from typing import Any, NamedTuple


class Outcome(NamedTuple):
    data: dict[str, Any]
    text: str
    status: int = 0


def table(rows: Sequence[Sequence[Any]]) -> str:
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, map(str, row), widths)).rstrip() for row in rows)
