"""Transitions: the raw facts that levels record. Rewards to learn from are worked out later."""

from collections.abc import Sequence
from typing import Final, NamedTuple

import numpy as np

VOID = np.nan
"""The reward of a step that only resets. It spreads up the levels, and none of them records it."""


class End:
    """Bit flags that say why a level's episode ended. Several can hold at once.

    A level's episode lasts from when it gets a directive until it hands back to the level above.
    """

    REACHED: Final = 1
    """The level reached its directive."""
    LIMIT: Final = 2
    """It used up its `steps_limit`."""
    INTERRUPTED: Final = 4
    """A level above handed back, or the task's goal changed."""
    TERMINATED: Final = 8
    """The environment's episode terminated."""
    TRUNCATED: Final = 16
    """The environment's episode was cut off."""
    SUCCEEDED: Final = 32
    """With `TERMINATED` or `TRUNCATED`: the environment's episode solved its task."""
    TESTED: Final = 64
    """The level acted without noise."""
    PENALTY: Final = 128
    """Set by a transform, so that the transition earns the worst return."""

    EPISODE: Final = TERMINATED | TRUNCATED
    """Any of the flags that end the environment's episode."""
    ATTEMPT: Final = REACHED | LIMIT | INTERRUPTED | EPISODE
    """Any of the flags that end the level's episode."""


class Transitions(NamedTuple):
    """Some decisions of one level, with their outcomes. Each field has a row for each decision.

    A block that comes from acting is grouped by environment, and in order of time within each.

    Attributes:
        stream: The number of the environment, among all those of the run.
        observation: The observation row in which the decision was made.
        directive: What the level was obeying.
        action: The decision, in the units of the space below, before it was clipped.
        extras: The columns that the actor passed to its learner.
        next_observation: The observation row when the decision had run its course.
        reward: The environment's reward, summed over that time.
        duration: That time, in primitive steps.
        span: The number of decisions that the level below made in that time.
        end: The `End` flags of this level, or 0 if its episode goes on.
        below: The `End` flags of the level below.
    """

    stream: np.ndarray
    observation: np.ndarray
    directive: np.ndarray
    action: np.ndarray
    extras: np.ndarray
    next_observation: np.ndarray
    reward: np.ndarray
    duration: np.ndarray
    span: np.ndarray
    end: np.ndarray
    below: np.ndarray

    @property
    def size(self) -> int:
        """The number of transitions."""
        return len(self.stream)

    def take(self, rows: np.ndarray | slice) -> "Transitions":
        """Returns some of the transitions.

        Args:
            rows: Their row numbers, or a slice.
        """
        if isinstance(rows, slice):
            return Transitions(*(column[rows] for column in self))
        return Transitions(*(column.take(rows, axis=0) for column in self))

    @staticmethod
    def join(blocks: Sequence["Transitions"]) -> "Transitions":
        """Returns several blocks as one, grouped by environment.

        Args:
            blocks: The blocks, oldest first.
        """
        if len(blocks) == 1:
            return blocks[0]
        joined = Transitions(*map(np.concatenate, zip(*blocks, strict=True)))
        return joined.take(np.argsort(joined.stream, kind="stable"))

    def breaks(self, flags: int) -> np.ndarray:
        """Returns True for each row that the next row does not continue.

        That is so at a stream's last row, where an inexact resume has left a gap, and at `flags`.

        Args:
            flags: The `End` flags that count as a break.
        """
        is_break = (self.end & flags != 0) | self.newest()
        is_break[:-1] |= (self.next_observation[:-1] != self.observation[1:]).any(1)
        return is_break

    def newest(self) -> np.ndarray:
        """Returns True for each stream's last row."""
        return np.append(self.stream[1:] != self.stream[:-1], True)


class Handback(NamedTuple):
    """What an environment or a level reports upward: the rows whose action has run its course.

    Attributes:
        rows: The rows of the batch. The other arrays have an entry for each.
        reward: The environment's reward, summed over the action.
        duration: The primitive steps that it took.
        span: The decisions that it took.
        end: The `End` flags.
        none_ended: Whether `end` is known to be all 0, so that the level above need not look.
    """

    rows: np.ndarray
    reward: np.ndarray
    duration: np.ndarray
    span: np.ndarray
    end: np.ndarray
    none_ended: bool = False
