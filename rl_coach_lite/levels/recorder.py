"""Turns a level's decisions and their outcomes into transitions."""

import numpy as np

from rl_coach_lite.core.transitions import Transitions

Entry = tuple[np.ndarray, ...]


class Recorder:
    """Acting only appends references to two logs; `drain` pairs them up once per job.

    Every entry starts with its rows. A decision then has the fields of `Transitions` up to
    `extras`, and an outcome has the rest.
    """

    def __init__(self) -> None:
        self.decisions: list[Entry] = []
        self.outcomes: list[Entry] = []

    def drain(self, first_stream: int) -> Transitions | None:
        """The finished decisions. The others stay for the next call."""
        if not self.outcomes:
            return None
        decisions, (rows, *outcomes) = _by_row(self.decisions), _by_row(self.outcomes)
        made = np.bincount(decisions[0])
        running = (made.cumsum() - 1)[made > np.bincount(rows, minlength=len(made))]
        self.decisions, self.outcomes = [], []
        if len(running):
            self.decisions.append(tuple(column[running] for column in decisions))
            decisions = [np.delete(column, running, 0) for column in decisions]
        block = Transitions(*decisions, *outcomes)
        if (void := np.isnan(block.reward)).any():  # see `VOID`
            block = block.take(np.flatnonzero(~void))
            rows = block.stream
        if not len(rows):
            return None
        return block._replace(
            stream=(rows + first_stream).astype(np.int32), reward=block.reward.astype(np.float32)
        )


def _by_row(log: list[Entry]) -> list[np.ndarray]:
    columns = [np.concatenate(parts) for parts in zip(*log, strict=True)]
    if not columns[0].any():
        return columns
    order = np.argsort(columns[0], kind="stable")
    return [column.take(order, 0) for column in columns]
