"""`TurnStack`: a stack of levels whose rows act only on their own turns."""

from collections.abc import Sequence

import numpy as np

from rl_coach_lite.core.protocols import State
from rl_coach_lite.core.transitions import Handback
from rl_coach_lite.environments.fed import FedEnvironment
from rl_coach_lite.levels.acting_level import NO_ROWS
from rl_coach_lite.levels.controllers import Controller
from rl_coach_lite.levels.stack import Stack


class TurnStack(Stack):
    """A policy at work in games. A row is one player in one game.

    To a player, the others are part of its environment. So its primitive step lasts from one of
    its turns to the next: `decide` begins it, and `complete` ends it. Both take rows in rising
    order.
    """

    def __init__(self, controllers: Sequence[Controller], size: int, record: bool) -> None:
        self._world = FedEnvironment(controllers[0].binding.spec, size)
        super().__init__(controllers, self._world, record)
        # For the top level's directive and then each level's decision: the rows that need one.
        self._due = np.ones((1 + len(self.levels), size), bool)

    def due_at_top(self, rows: np.ndarray) -> np.ndarray:
        """Those of `rows` in which the top level decides at their next turn."""
        return rows[self._due[1, rows]]

    def decide(self, rows: np.ndarray, observation: np.ndarray) -> np.ndarray:
        """The actions of the players whose turn it is."""
        self._world.show(rows, observation)
        due = self._due[:, rows]
        self._due[:, rows] = False
        self._idle = rows[due[0]]
        for level, is_due in zip(self.levels, due[1:], strict=True):
            level.waiting = rows[is_due]
            # The level's clock is about to tick, and no time passes for the other rows.
            level.started += 1
            level.started[rows] -= 1
        self.send()
        return self._world.actions

    def complete(
        self, rows: np.ndarray, observation: np.ndarray, reward: np.ndarray, end: np.ndarray
    ) -> None:
        """Takes what followed from these rows' last actions, up to their next turn or their end."""
        self._world.show(rows, observation)
        ones = np.ones(len(rows), np.int32)
        self._world.hand_back(Handback(rows, reward, ones, ones, end))
        for level in self.levels:
            level.waiting = NO_ROWS
        self.receive()
        self._due[0, self._idle] = True
        for number, level in enumerate(self.levels, 1):
            self._due[number, level.waiting] = True

    def state(self) -> State:
        """Where each level stands."""
        return {**super().state(), "due": self._due.copy()}

    def restore(self, state: State) -> None:
        """Goes back to a result of `state`."""
        super().restore(state)
        self._due = state["due"].copy()
