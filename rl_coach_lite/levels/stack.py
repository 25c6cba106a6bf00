"""`Stack`: the levels of a hierarchy, each acting on the next, and stepped from the top."""

from collections.abc import Mapping, Sequence

import numpy as np

from rl_coach_lite.core.protocols import Environment, State
from rl_coach_lite.core.skill_use import SkillCounts
from rl_coach_lite.core.transitions import Handback
from rl_coach_lite.levels.acting_level import NO_ROWS, ActingLevel
from rl_coach_lite.levels.controllers import Controller


class Stack:
    """Acting levels on top of an environment. A primitive step is one `send` and one `receive`."""

    def __init__(
        self, controllers: Sequence[Controller], bottom: Environment, record: bool
    ) -> None:
        self.levels: list[ActingLevel] = []  # top first
        below = bottom
        for controller in reversed(controllers):
            level = ActingLevel(controller, below, record)
            self.levels.insert(0, level)
            below = level
        self.top = self.levels[0]

        size = bottom.world.size
        self._no_actions = np.zeros((size, 0), np.float32)
        self._untested = np.zeros(size, bool)
        self._idle = np.arange(size)  # the rows in which the top level needs a directive

    def count_skills(self, counts: Mapping[str, SkillCounts]) -> None:
        """From now on, the levels of these names count each turn of their skills."""
        for level in self.levels:
            level.skill_counts = counts.get(level.name)

    def reset(self) -> None:
        """Drops every level's running episodes."""
        self.top.reset()
        self._idle = self.top.waiting

    def send(self, actions: np.ndarray | None = None) -> None:
        """Begins a primitive step.

        If the top level takes its directives from above, `actions` holds one for each idle row.
        """
        count = len(self._idle)
        if not count:
            self.top.send(NO_ROWS, self._no_actions, self._untested)
            return
        if actions is None:
            actions = self._no_actions[:count]
        self.top.send(self._idle, actions, self._untested[:count])

    def receive(self) -> Handback | None:
        """Completes the step, and returns the rows in which the top level's episode has ended."""
        handback = self.top.receive(None)
        self._idle = NO_ROWS if handback is None else handback.rows
        return handback

    def state(self) -> State:
        """Where each level stands."""
        return {"idle": self._idle, "levels": [level.state() for level in self.levels]}

    def restore(self, state: State) -> None:
        """Goes back to a result of `state`."""
        self._idle = state["idle"]
        for level, level_state in zip(self.levels, state["levels"], strict=True):
            level.restore(level_state)
