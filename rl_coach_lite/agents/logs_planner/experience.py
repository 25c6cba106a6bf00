"""The logs that an online planner writes for itself, and a fit to them."""

from collections.abc import Callable

import numpy as np

from rl_coach_lite.extending import (
    Chunk,
    DataLearner,
    DataRound,
    Dataset,
    End,
    State,
    Transitions,
)

BALANCED_ROWS = 40_000  # from which a refit draws
ANCHORS = (4, 128)  # sets of rows, and rows in each, by whose distance sparseness is judged
MOST_ODDS = 30.0  # times the median row's

Rows = dict[str, np.ndarray]
"""Columns with a row for each observation, by the names that `Experience.add` gives them."""


class Experience:
    """The driver's steps, which become a `Dataset` whenever a refit begins. It is a saver.

    Args:
        capacity: The rows to keep. Older ones are dropped, a whole refit's at a time.

    Attributes:
        logs: The run's logged data, if it has any. Every refit learns from that too.
        new_steps: The steps since the last refit.
        refits: How many have begun.
    """

    def __init__(self, capacity: int) -> None:
        self.logs: Dataset | None = None
        self.new_steps = 0
        self.refits = 0
        self._capacity = capacity
        self._chunks: list[Chunk] = []  # the rows that each refit has added
        self._new: list[Rows] = []
        self._expected: dict[str, np.ndarray] = {}  # by stream: where its episode goes on
        self._balanced_rows = np.zeros(0, np.int32)
        self._data: _DrawnFrom | None = None

    def add(self, block: Transitions) -> None:
        """Takes in the primitive steps of one job."""
        is_first = np.roll(block.breaks(End.EPISODE), 1)
        newest_rows = np.flatnonzero(block.newest())
        for first, last in zip([0, *newest_rows[:-1] + 1], newest_rows, strict=True):
            stream = str(block.stream[first])
            expected = self._expected.pop(stream, None)
            is_first[first] = expected is None or (expected != block.observation[first]).any()
            if not block.end[last] & End.EPISODE:
                self._expected[stream] = block.next_observation[last].copy()

        # An episode's last observation gets a row of its own, whose action is never read.
        ends = np.flatnonzero(block.end & End.EPISODE)
        rows = {
            "stream": np.insert(block.stream, ends + 1, block.stream[ends]),
            "observation": np.insert(block.observation, ends + 1, block.next_observation[ends], 0),
            "action": np.insert(block.action, ends + 1, 0, 0),
            "is_first": np.insert(is_first, ends + 1, False),
            "roams": np.insert(block.directive[:, -1] > 0, ends + 1, False),
        }
        self._new.append(rows)
        self.new_steps += block.size

    def begin_refit(self) -> None:
        """Makes the new steps a part of `data`."""
        self._chunks.append(Chunk(_joined(self._new)))
        while sum(len(chunk.data["stream"]) for chunk in self._chunks[1:]) >= self._capacity:
            del self._chunks[0]
        self._new = []
        self._balanced_rows = np.zeros(0, np.int32)
        self._data = None
        self.new_steps = 0
        self.refits += 1

    def balance(
        self, features: Callable[[np.ndarray], np.ndarray], rng: np.random.Generator
    ) -> None:
        """Makes `data` draw evenly over the ground, and not over the time that was spent there.

        Otherwise the networks would neglect new ground, which is where exploring needs them.

        Args:
            features: Gives those of some rows of `data`.
            rng: For the draws.
        """
        rows = self.data.sample(BALANCED_ROWS, rng)
        odds = sparseness(features(rows))
        self._balanced_rows = rng.choice(rows, len(rows), p=odds / odds.sum()).astype(np.int32)
        assert self._data is not None
        self._data.drawn_rows = self._balanced_rows

    def roamed(self) -> np.ndarray:
        """The observations in which the agent has roamed."""
        parts = [chunk.data for chunk in self._chunks]
        return np.concatenate([part["observation"][part["roams"]] for part in parts])

    @property
    def data(self) -> Dataset:
        """The episodes of the latest refit: any logs, and then the agent's own."""
        if self._data is None:
            rows = _joined([chunk.data for chunk in self._chunks])
            order = np.argsort(rows["stream"], kind="stable")
            is_last = np.roll(rows["is_first"][order], -1)
            is_last |= np.diff(rows["stream"][order], append=-1) != 0
            last_rows = np.flatnonzero(is_last)
            if self.logs is not None:
                last_rows = np.append(self.logs.last_rows, self.logs.size + last_rows)
            ends = np.full(len(last_rows), End.TRUNCATED, np.uint8)
            reader = _ExperienceReader(self.logs, rows, order)
            self._data = _DrawnFrom(reader, last_rows, ends, "of the agent's own steps", "")
            self._data.drawn_rows = self._balanced_rows
        return self._data

    def state(self) -> State:
        """All but the logs, which every start of a run gives anew."""
        return {
            "chunks": list(self._chunks),
            "new": list(self._new),
            "expected": dict(self._expected),
            "balanced_rows": self._balanced_rows,
            "new_steps": self.new_steps,
            "refits": self.refits,
        }

    def restore(self, state: State) -> None:
        """Goes back to a result of `state`."""
        self._chunks = list(state["chunks"])
        self._new = list(state["new"])
        self._expected = dict(state["expected"])
        self._balanced_rows = state["balanced_rows"]
        self._data = None
        self.new_steps = state["new_steps"]
        self.refits = state["refits"]


def fit(learner: DataLearner, budget: int, round_updates: int) -> dict[str, float]:
    """Takes a learner through the rounds of a run from data, and returns its last measures."""
    measures: dict[str, float] = {}
    for done in range(0, budget, round_updates):
        data_round = DataRound(done, min(round_updates, budget - done), budget)
        measures = learner.learn_from_data(data_round) or measures
    return measures


def sparseness(points: np.ndarray) -> np.ndarray:
    """For each of some points in a random order, about the area that it has to itself.

    That is the mean square distance to the nearest of a few others.
    """
    points = points - points.mean(0)
    squares = np.square(points).sum(1)
    areas = np.zeros(len(points))
    for anchors in np.arange(np.prod(ANCHORS)).reshape(ANCHORS):
        areas += squares + (squares[anchors] - 2 * points @ points[anchors].T).min(1)
    # The floor serves an agent that has hardly moved, and the ceiling one with a glitch.
    areas = areas.clip(1e-6)
    return areas.clip(max=MOST_ODDS * np.median(areas[areas >= areas.mean() / MOST_ODDS]))


def _joined(parts: list[Rows]) -> Rows:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


class _DrawnFrom(Dataset):
    """A `Dataset` whose samples come from `drawn_rows`, if there are any."""

    drawn_rows: np.ndarray

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        if not len(self.drawn_rows):
            return super().sample(count, rng)
        return rng.choice(self.drawn_rows, count).astype(np.int64)


class _ExperienceReader:
    """Reads the rows of any logs, and after them the agent's own in the given `order`."""

    def __init__(self, logs: Dataset | None, rows: Rows, order: np.ndarray) -> None:
        self._logs = logs
        self._rows = rows
        self._order = order

    def observations(self, rows: np.ndarray, goals: np.ndarray | None) -> np.ndarray:
        values = self._own("observation", rows)
        if self._logs is not None and (is_logged := rows < self._logs.size).any():
            values[is_logged] = self._logs.observations(rows[is_logged])
        return values

    def actions(self, rows: np.ndarray) -> np.ndarray:
        values = self._own("action", rows)
        if self._logs is not None and (is_logged := rows < self._logs.size).any():
            values[is_logged] = self._logs.actions(rows[is_logged])
        return values

    def rewards(self, rows: np.ndarray) -> np.ndarray:
        return np.zeros(len(rows), np.float32)

    def _own(self, column: str, rows: np.ndarray) -> np.ndarray:
        """The agent's own values, with its first in place of each that is logged."""
        if self._logs is not None:
            rows = np.maximum(rows - self._logs.size, 0)
        return self._rows[column].take(self._order[rows], 0)
