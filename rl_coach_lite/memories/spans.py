"""Stores with each transition its span: what the level below saw and did during the decision."""

import numpy as np

from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.protocols import State
from rl_coach_lite.core.transitions import Transitions


class Spans:
    """Holds the lower level's transitions until the decision that covers them has ended.

    A span is appended to the extras as `length` pairs of an observation and an action. A shorter
    one repeats its last pair.
    """

    def __init__(self, length: int) -> None:
        self._length = length
        self._waiting: Transitions | None = None

    def observe_below(self, block: Transitions) -> None:
        """Keeps new transitions of the level below."""
        self._waiting = Transitions.join([self._waiting, block]) if self._waiting else block

    def attached(self, block: Transitions) -> Transitions:
        """Returns this level's transitions with their spans, which it then forgets."""
        below = self._waiting
        assert below
        # Each decision ends with one episode of the level below. Counting back from there skips
        # what an inexact resume left behind.
        ends = np.flatnonzero(below.end)[:, None]
        rows = np.minimum(ends + 1 - block.span[:, None] + np.arange(self._length), ends)
        pairs = np.hstack([below.observation, below.action], dtype=np.float32)[rows]

        lasts = np.flatnonzero((below.end != 0) | below.newest())
        running = np.repeat(below.end[lasts] == 0, np.diff(lasts, prepend=-1))
        self._waiting = below.take(np.flatnonzero(running))
        return block._replace(extras=np.hstack([block.extras, pairs.reshape(block.size, -1)]))

    def state(self) -> State:
        """Returns the transitions that wait for their decision's end."""
        return {"length": self._length, "waiting": self._waiting}

    def restore(self, state: State) -> None:
        """Goes back to what `state` returned. Raises `InputError` if the length has changed."""
        if state["length"] != self._length:
            raise InputError(
                "The stored run cannot go on: its memory holds spans of the level below for "
                f"{state['length']} decisions, and this preset's needs {self._length}. Start a new "
                "run from its weights with -crd SOURCE --weights-only."
            )
        self._waiting = Transitions(*state["waiting"]) if state["waiting"] else None


def unpack_spans(
    block: Transitions, length: int, action_width: int
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the observations and the actions of the level below, for every span in turn."""
    width = block.observation.shape[1]
    pairs = block.extras[:, -length * (width + action_width) :].reshape(block.size, length, -1)
    pairs = pairs[np.arange(length) < block.span[:, None]]
    return pairs[:, :width].astype(block.observation.dtype), pairs[:, width:]
