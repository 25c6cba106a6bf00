"""`coach inspect` for logged data: checks every row, and describes the whole."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rl_coach_lite.core.errors import CoachError
from rl_coach_lite.core.transitions import End
from rl_coach_lite.datasets.fitting import space_of
from rl_coach_lite.datasets.logs import ACTIONS, OBSERVATIONS, REWARDS
from rl_coach_lite.datasets.reading import format_of, holds_logs, read_logs
from rl_coach_lite.environments.config import Env
from rl_coach_lite.runs.sources import first_contact, open_source


def is_data(source: str) -> bool:
    """Whether `source` names logged data. A run counts as a run, whatever else its folder holds."""
    if format_of(source):
        return True
    try:
        open_source(source)
    except CoachError:
        return holds_logs(source)
    return False


def inspect_data(sources: Sequence[str]) -> dict[str, Any]:
    """The object that `coach inspect --json` prints for logged data."""
    with first_contact():
        logs = read_logs(sources, Env())
    first_rows = np.append(0, logs.last_rows[:-1] + 1)
    returns = None
    if REWARDS in logs.columns:
        returns = _summary(np.add.reduceat(logs.columns[REWARDS], first_rows, dtype=float))
    return {
        "episodes": len(logs.last_rows),
        "steps": logs.steps,
        "bytes": sum(column.nbytes for column in logs.columns.values()),
        "observation_space": str(space_of(logs, OBSERVATIONS)),
        "action_space": str(space_of(logs, ACTIONS)),
        "episode_steps": _summary(logs.last_rows - first_rows),
        "terminated": int(np.count_nonzero(logs.ends & End.TERMINATED)),
        "truncated": int(np.count_nonzero(logs.ends & End.TRUNCATED)),
        "returns": returns,
        "sha256": logs.sha256,
        "files": [file._asdict() for file in logs.files],
    }


def _summary(values: np.ndarray) -> dict[str, float]:
    return {"min": values.min().item(), "mean": values.mean().item(), "max": values.max().item()}
