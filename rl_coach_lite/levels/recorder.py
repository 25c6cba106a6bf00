"""`Recorder`, which turns a level's decisions and their outcomes into transitions."""

import numpy as np

from rl_coach_lite.core.transitions import Transitions

Entry = tuple[np.ndarray, ...]
"""Some columns of `Transitions`, after the rows that they are for. A bare tuple, for speed."""


class Recorder:
    """Two logs that acting appends to, and that `drain` pairs up once in each job.

    A row is one environment of the batch. Together, a decision's entry and its outcome's entry
    (less its rows) are the fields of `Transitions` in order, with the rows as `stream`.

    Attributes:
        decisions: Entries of rows, observation, directive, action and extras.
        outcomes: Entries of rows, next observation, reward, duration, span, end and below.
    """

    def __init__(self) -> None:
        self.decisions: list[Entry] = []
        self.outcomes: list[Entry] = []

    def drain(self, first_stream: int) -> Transitions | None:
        """The decisions that have an outcome, or None. The others stay for the next call.

        The transitions of row i get the stream number `first_stream` + i.
        """
        if not self.outcomes:
            return None
        decisions = _sorted_by_row(self.decisions)
        outcome_rows, *outcomes = _sorted_by_row(self.outcomes)
        self.decisions = []
        self.outcomes = []

        # Only a row's last decision can still be running.
        made = np.bincount(decisions[0])
        finished = np.bincount(outcome_rows, minlength=len(made))
        running = (made.cumsum() - 1)[made > finished]
        if len(running):
            self.decisions.append(tuple(column[running] for column in decisions))
            decisions = [np.delete(column, running, 0) for column in decisions]

        block = Transitions(*decisions, *outcomes)
        is_void = np.isnan(block.reward)  # `VOID`: a vector environment's step that only resets
        if is_void.any():
            block = block.take(np.flatnonzero(~is_void))
        if not block.size:
            return None
        return block._replace(
            stream=(block.stream + first_stream).astype(np.int32),
            reward=block.reward.astype(np.float32),
        )


def _sorted_by_row(log: list[Entry]) -> list[np.ndarray]:
    """A log as whole columns: row after row, and in the order of time within each row."""
    columns = [np.concatenate(parts) for parts in zip(*log, strict=True)]
    rows = columns[0]
    if not rows.any():
        return columns
    order = np.argsort(rows, kind="stable")
    return [column.take(order, 0) for column in columns]
