"""Hops: the moves between places and the events that change a situation, with their evidence."""

import numpy as np

from rl_coach_lite.agents.planner.directed.facts import ALWAYS
from rl_coach_lite.extending import State

MISSES = 6  # that a hop remembers
MAX_EVENTS = 2000
RELIABILITY_RATE = 0.01  # the weight of each new trial in the share that the level below makes

HopKey = tuple[int, int, bytes]


class Hops:
    """A table with a row for each hop. A hop is directed.

    A move leads from a place to the next. An event does too, but at some spot on the way it loses
    some facts and gains others.
    """

    def __init__(self, dimensions: int, facts: int) -> None:
        fields = [
            ("serial", np.int64),  # rises with each new hop, and names it for good
            ("start", np.int64),
            ("end", np.int64),
            ("lost", bool, (facts,)),
            ("gained", bool, (facts,)),
            ("crossings", np.int64),  # how often it has happened
            ("spot_sum", float, (dimensions,)),  # of the points where an event happened
            ("proven", bool, (facts,)),  # the facts that have held when it happened
            ("miss_facts", bool, (MISSES, facts)),  # the situations in which it was missed
            ("miss_weights", np.float32, (MISSES,)),  # how much each miss says; 0 if there is none
        ]
        self._buffer = np.zeros(64, fields)
        self.table = self._buffer[:0]
        self.reliability = 0.5
        """The recent share of proven moves that the level below made when it was asked to."""
        self._rows: dict[HopKey, int] = {}
        self._serials = 0

    def add_move(self, start: int, end: int, facts: np.ndarray) -> None:
        """Takes in a move that happened. The way back becomes a hop too, which is not proven."""
        row = self._row((start, end, b""))
        self._row((end, start, b""))
        self.table["crossings"][row] += 1
        self.table["proven"][row] |= facts

    def add_event(
        self, start: int, end: int, before: np.ndarray, after: np.ndarray, spot: np.ndarray
    ) -> None:
        """Takes in a change from the facts `before` to those `after`."""
        lost = before & ~after
        gained = after & ~before
        row = self._row(_key(start, end, lost, gained))
        hop = self.table[row]
        hop["lost"] = lost
        hop["gained"] = gained
        hop["crossings"] += 1
        hop["spot_sum"] += spot
        # What a change needs does not depend on the side from which the agent comes.
        is_alike = (self.table["lost"] == lost).all(1) & (self.table["gained"] == gained).all(1)
        self.table["proven"][is_alike] = self.table["proven"][is_alike].any(0) | before
        if np.count_nonzero(self.table["gained"].any(1)) > MAX_EVENTS:
            self._forget_rare_events()

    def add_trial(self, serial: int, facts: np.ndarray, is_made: bool) -> None:
        """Takes in whether the level below made a hop that it was asked to."""
        row = np.searchsorted(self.table["serial"], serial)
        if row == len(self.table) or self.table["serial"][row] != serial:
            return  # it has been merged or forgotten since
        hop = self.table[row]
        if not (facts & ~hop["proven"]).any():
            self.reliability += RELIABILITY_RATE * (is_made - self.reliability)
        weights = hop["miss_weights"]
        if is_made and not weights.any():
            return

        # A miss that an unproven fact may explain is worth keeping: the hop may be a door.
        is_explained = (hop["miss_facts"] & ~hop["proven"]).any(1) & hop["proven"][ALWAYS]
        if is_made:
            likeness = (hop["miss_facts"] & facts).sum(1) * (weights > 0) * ~is_explained
            if likeness.any():
                weights[likeness.argmax()] = 0
        else:
            slot = (weights * (1 + is_explained)).argmin()
            hop["miss_facts"][slot] = facts
            weights[slot] = self.reliability**2  # a poor driver's misses say little about a hop

    def renumber(self, numbers: np.ndarray) -> None:
        """Gives the places new numbers. Hops that become the same are merged."""
        old = self.table.copy()
        self._keep(old[:0])
        for hop in old:
            start, end = numbers[[hop["start"], hop["end"]]].tolist()
            if start == end and not hop["gained"].any():
                continue
            merged = self._row(_key(start, end, hop["lost"], hop["gained"]))
            for name in ("lost", "gained", "crossings", "spot_sum", "proven"):
                self.table[name][merged] += hop[name]
            if hop["miss_weights"].sum() > self.table["miss_weights"][merged].sum():
                for name in ("miss_facts", "miss_weights"):
                    self.table[name][merged] = hop[name]

    def state(self) -> State:
        """The table's columns, and the counts beside it."""
        columns = {name: self.table[name].copy() for name in self.table.dtype.names or ()}
        return {"columns": columns, "reliability": self.reliability, "serials": self._serials}

    def restore(self, state: State) -> None:
        """Goes back to a result of `state`."""
        table = np.zeros(len(state["columns"]["serial"]), self.table.dtype)
        for name, column in state["columns"].items():
            table[name] = column
        self._keep(table)
        self.reliability = state["reliability"]
        self._serials = state["serials"]

    def _row(self, key: HopKey) -> int:
        """The row of a hop, which is added if it is new."""
        if key not in self._rows:
            row = len(self.table)
            if row == len(self._buffer):
                self._buffer = np.concatenate([self._buffer, np.zeros_like(self._buffer)])
            self.table = self._buffer[: row + 1]
            self._serials += 1
            self.table["serial"][row] = self._serials
            self.table["start"][row] = key[0]
            self.table["end"][row] = key[1]
            self._rows[key] = row
        return self._rows[key]

    def _keep(self, table: np.ndarray) -> None:
        """Replaces the table."""
        self._buffer = np.concatenate([table, np.zeros(64, table.dtype)])
        self.table = self._buffer[: len(table)]
        hops = zip(table["start"], table["end"], table["lost"], table["gained"], strict=True)
        self._rows = {_key(*hop): row for row, hop in enumerate(hops)}

    def _forget_rare_events(self) -> None:
        """Halves the events. Each kind of change keeps its commonest, so a rare kind survives."""
        events = np.flatnonzero(self.table["gained"].any(1))
        events = events[np.argsort(-self.table["crossings"][events], kind="stable")]
        changes = np.hstack([self.table["lost"][events], self.table["gained"][events]])
        kinds = np.unique(changes, axis=0, return_inverse=True)[1].ravel()
        rank = np.tril(kinds[:, None] == kinds).sum(1)  # within its kind
        rare = events[np.argsort(rank, kind="stable")[MAX_EVENTS // 2 :]]
        self._keep(np.delete(self.table, rare))


def _key(start: int, end: int, lost: np.ndarray, gained: np.ndarray) -> HopKey:
    change = lost.tobytes() + gained.tobytes() if gained.any() else b""
    return int(start), int(end), change
