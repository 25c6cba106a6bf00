"""The bottom of a stack of levels whose observations come from the caller, not from a simulator."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.transitions import End, Handback
from rl_coach_lite.environments.info_goal import GoalMemory
from rl_coach_lite.environments.spec import Spec


class FedEnvironment:
    """Implements `Environment` for `size` environments that the caller steps.

    `feed` takes their observations, and `send` leaves the rows of their next actions in `actions`.
    """

    def __init__(self, spec: Spec, size: int) -> None:
        self.world = self
        self.size = size
        self._layout = spec.observations
        self.observation = np.zeros((size, self._layout.width), self._layout.dtype)
        self.next_observation = self.observation
        self.actions = np.zeros((size, spec.actions.shape.width), np.float32)
        self.goals: list[GoalMemory] = []
        """Each environment's goal, if they give it in `info`."""
        if spec.info_goal:
            self.goals = [GoalMemory(spec.info_goal.key) for _ in range(size)]
        ones = np.ones(size, np.int32)
        self._going_on = Handback(
            np.arange(size), np.zeros(size), ones, ones, np.zeros(size, np.uint8), none_ended=True
        )
        self._handback = self._going_on

    def feed(self, observations: Sequence[Any], infos: Sequence[Mapping[str, Any]]) -> None:
        """Takes each environment's observation and info. If one is refused, nothing changes."""
        layout = self._layout
        if self.goals:
            infos = [goal.complete(info) for goal, info in zip(self.goals, infos, strict=True)]
        rows = np.empty_like(self.observation)
        for index, observation in enumerate(observations):
            layout.encode(observation, infos[index], rows[index])
            if not layout.is_finite(rows[index]):
                place = f" of row {index}" if self.size > 1 else ""
                problem = layout.first_not_finite(rows[index])
                raise InputError(f"The policy was given {problem}{place}.")
        self.observation = rows
        self.next_observation = rows

    def show(self, rows: np.ndarray, observation: np.ndarray) -> None:
        """Takes new observation rows for some of the environments."""
        self.observation = self.observation.copy()  # a recorder may hold the old array
        self.observation[rows] = observation
        self.next_observation = self.observation

    def hand_back(self, handback: Handback) -> None:
        """Sets what the next `receive` returns."""
        self._handback = handback

    def end_episodes(self, rows: Any) -> None:
        """Makes the next `receive` say that the episodes of these rows are over."""
        end = self._handback.end.copy()
        end[rows] = End.TRUNCATED
        self._handback = self._going_on._replace(end=end, none_ended=False)
        if self.goals:
            for row in np.flatnonzero(end):
                self.goals[row].forget()

    def set_goals(self, rows: np.ndarray, goals: Sequence[Any]) -> None:
        """Gives the episodes of these rows one goal for all, or a goal each."""
        if len(goals) not in (1, len(rows)):
            raise InputError(f"There are {len(goals)} goals for {len(rows)} episode(s).")
        for row, goal in zip(rows, itertools.cycle(goals)):
            self.goals[row].remember(goal)

    def is_live(self, row: int) -> bool:
        """See `ObservationSource.is_live`."""
        return True

    def send(self, rows: np.ndarray, actions: np.ndarray, testing: np.ndarray) -> None:
        """Keeps the actions for the caller."""
        self.actions = actions

    def receive(self, closing: np.ndarray | None) -> Handback:
        """By default every row, since a primitive action lasts one step."""
        handback = self._handback
        self._handback = self._going_on
        return handback
