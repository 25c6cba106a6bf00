"""The levels of a graph, built on one another and stepped from the top."""

from collections.abc import Sequence

import numpy as np

from rl_coach_lite.core.protocols import Environment, State
from rl_coach_lite.core.transitions import Handback
from rl_coach_lite.levels.controllers import Controller
from rl_coach_lite.levels.manager import NO_ROWS, LevelManager


class Stack:
    """A primitive step is one `send` and one `receive`."""

    def __init__(
        self, controllers: Sequence[Controller], bottom: Environment, record: bool
    ) -> None:
        self.levels: list[LevelManager] = []
        for controller in reversed(controllers):
            bottom = LevelManager(controller, bottom, record)
            self.levels.insert(0, bottom)
        self.top = self.levels[0]
        size = bottom.world.size
        self._nothing, self._untested = np.zeros((size, 0), np.float32), np.zeros(size, bool)
        self._idle = np.arange(size)

    def reset(self) -> None:
        self.top.reset()
        self._idle = self.top.waiting

    def send(self, directives: np.ndarray | None = None) -> None:
        """`directives` is for a stack whose top expects them from above."""
        if not (count := len(self._idle)):
            return self.top.send(NO_ROWS, self._nothing, self._untested)
        directives = self._nothing[:count] if directives is None else directives
        return self.top.send(self._idle, directives, self._untested[:count])

    def receive(self) -> Handback | None:
        handback = self.top.receive(None)
        self._idle = NO_ROWS if handback is None else handback.rows
        return handback

    def state(self) -> State:
        return {"idle": self._idle, "levels": [level.state() for level in self.levels]}

    def restore(self, state: State) -> None:
        self._idle = state["idle"]
        for level, position in zip(self.levels, state["levels"], strict=True):
            level.restore(position)
