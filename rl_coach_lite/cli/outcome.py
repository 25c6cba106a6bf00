"""What a command returns to be printed."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from rl_coach_lite.core.jobs import Evaluation


class Outcome(NamedTuple):
    """The result of a command."""

    data: dict[str, Any]  # printed with --json
    text: str  # printed without it
    status: int = 0  # the exit status


def signal_status(signal: int | None) -> int:
    """The exit status that shells expect after `signal`, or 0 if there was none."""
    return 128 + signal if signal else 0


def evaluation_data(evaluation: Evaluation) -> dict[str, Any]:
    """An evaluation as `--json` prints it. It has only the keys that apply to the run."""
    data = evaluation._asdict()
    if evaluation.skills:
        data["skills"] = {
            level: {name: use._asdict() for name, use in uses.items()}
            for level, uses in evaluation.skills.items()
        }
    if evaluation.sides:
        data["opponent"] = evaluation.opponent
        data["sides"] = {side: score._asdict() for side, score in evaluation.sides.items()}
    if evaluation.rating is not None:
        data["rating"] = evaluation.rating
    return data


def table(rows: Sequence[Sequence[Any]]) -> str:
    """`rows` as text, in aligned columns."""
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        cells = [str(cell).ljust(width) for cell, width in zip(row, widths, strict=True)]
        lines.append("  ".join(cells).rstrip())
    return "\n".join(lines)
