"""Stores with each transition what the level below saw and did during it."""

import numpy as np

from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.protocols import State
from rl_coach_lite.core.transitions import Transitions


class Spans:
    """Holds the lower level's transitions until the decision that covers them has ended.

    A span is appended to the extras as `length` pairs of an observation and an action.
    """

    def __init__(self, length: int) -> None:
        self._length = length
        self._waiting: Transitions | None = None

    def observe_below(self, block: Transitions) -> None:
        self._waiting = Transitions.join([self._waiting, block]) if self._waiting else block

    def attached(self, block: Transitions) -> Transitions:
        below = self._waiting
        assert below
        # Each decision ends with one attempt below. Counting back from there skips what an
        # inexact resume left behind.
        ends = np.flatnonzero(below.end)[:, None]
        rows = np.minimum(ends + 1 - block.span[:, None] + np.arange(self._length), ends)
        pairs = np.hstack([below.observation, below.action], dtype=np.float32)[rows]
        lasts = np.flatnonzero((below.end != 0) | below.newest())
        running = np.repeat(below.end[lasts] == 0, np.diff(lasts, prepend=-1))
        self._waiting = below.take(np.flatnonzero(running))
        return block._replace(extras=np.hstack([block.extras, pairs.reshape(block.size, -1)]))

    def state(self) -> State:
        return {"length": self._length, "waiting": self._waiting}

    def restore(self, state: State) -> None:
        if state["length"] != self._length:
            raise InputError(
                "The stored run cannot go on: its memory holds spans of the level below for "
                f"{state['length']} decisions, and this preset's needs {self._length}. Start a new "
                "run from its weights with -crd SOURCE --weights-only."
            )
        self._waiting = state["waiting"] and Transitions(*state["waiting"])


def unpack_spans(
    block: Transitions, length: int, action_width: int
) -> tuple[np.ndarray, np.ndarray]:
    """The observations and the actions of every span in turn."""
    width = block.observation.shape[1]
    pairs = block.extras[:, -length * (width + action_width) :].reshape(block.size, length, -1)
    pairs = pairs[np.arange(length) < block.span[:, None]]
    return pairs[:, :width].astype(block.observation.dtype), pairs[:, width:]
