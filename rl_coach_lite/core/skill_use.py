"""How much each of a level's skills is used, and how well it does."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from rl_coach_lite.core.transitions import End


class SkillUse(NamedTuple):
    """One skill's part in some episodes of its level. A figure is None where nothing was counted.

    Attributes:
        share: The share of the level above's picks that went to it.
        duration: The primitive steps that it took, on average, to hand back.
        success: The share of its turns that ended in its `until`, or None if it has none.
    """

    share: float | None
    duration: float | None
    success: float | None


class SkillCounts:
    """Counts the finished turns of a level's skills.

    Args:
        names: The skills, in the order of their numbers.
        reachable: Those that can succeed.

    Attributes:
        table: Three rows, with a column for each skill: its turns, their steps, their successes.
    """

    def __init__(self, names: Sequence[str], reachable: Collection[str]) -> None:
        self._names = names
        self._reachable = reachable
        self.table = np.zeros((3, len(names)))

    def add(self, directive: np.ndarray, duration: np.ndarray, end: np.ndarray) -> None:
        """Counts some turns, given each one's directive, primitive steps and `End` flags."""
        numbers = directive[:, 0].astype(int)
        amounts = (None, duration, end & End.REACHED != 0)
        self.table = self.table + [np.bincount(numbers, each, len(self._names)) for each in amounts]

    def uses(self) -> dict[str, SkillUse]:
        """Each skill's figures, by its name."""
        all_turns = float(self.table[0].sum())
        uses = {}
        for name, (turns, steps, successes) in zip(self._names, self.table.T.tolist(), strict=True):
            uses[name] = SkillUse(
                share=turns / all_turns if all_turns else None,
                duration=steps / turns if turns else None,
                success=successes / turns if turns and name in self._reachable else None,
            )
        return uses
