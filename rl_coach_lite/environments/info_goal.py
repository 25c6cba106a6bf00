"""Goals that an environment gives in its `info`, as OGBench does, and not in its observation.

Levels see such a task in the form of Gymnasium's goal tasks: a row holds the observation, then
`achieved_goal` and `desired_goal`. Users' own code still deals in the environment's observations.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from rl_coach_lite.core.actions import ActionLayout
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.observations import ObservationLayout
from rl_coach_lite.core.spaces import space_from_data, space_to_data


@dataclass(frozen=True)
class InfoGoal:
    """Where an environment gives its goal, and how the goal relates to the observation."""

    key: str
    """Its key in `info`. The reset must give it, and a step may give a new one."""
    space: Space[Any]
    """The space of `desired_goal`."""
    entries: tuple[int, int] | None
    """The start and stop of the observation's entries that are the achieved goal, if known."""
    is_observation: bool
    """Whether it is given as a whole observation, of which only those entries count."""

    def to_data(self) -> dict[str, Any]:
        """This record as plain data."""
        return {**vars(self), "space": space_to_data(self.space)}

    @staticmethod
    def from_data(data: dict[str, Any]) -> "InfoGoal":
        """The record that `to_data` stored."""
        entries = tuple(data["entries"]) if data["entries"] else None
        return InfoGoal(
            data["key"], space_from_data(data["space"]), entries, data["is_observation"]
        )


class InfoGoalLayout(ObservationLayout):
    """Lays out an observation together with the goal from its `info`."""

    def __init__(
        self, space: Space[Any], mask_key: str, actions: ActionLayout, goal: InfoGoal
    ) -> None:
        self._goal = goal
        self._own_space = space
        parts = dict(space.spaces) if isinstance(space, spaces.Dict) else {"observation": space}
        if goal.entries:
            parts["achieved_goal"] = box_of_entries(space, goal.entries)
        parts["desired_goal"] = goal.space
        super().__init__(spaces.Dict(list(parts.items())), mask_key, actions)

    def encode(self, observation: Any, info: Mapping[str, Any], row: np.ndarray) -> None:
        """Copies one observation into `row`. `info` must hold the goal: see `GoalMemory`."""
        goal = info.get(self._goal.key)
        if goal is None:
            raise InputError(
                f"The goal is missing. It must be in info[{self._goal.key!r}] at each reset, and a "
                "policy must be given that info, as act(observation, info=info), or else the goal, "
                "as reset(goal=goal)."
            )
        super().encode(self.with_goal(observation, goal), info, row)

    def with_goal(self, observation: Any, goal: Any) -> dict[str, Any]:
        """One observation and its goal in the form of a goal task. Export traces this."""
        if isinstance(self._own_space, spaces.Dict) and isinstance(observation, Mapping):
            parts = dict(observation)
        else:
            parts = {"observation": observation}
        if self._goal.entries:
            entries = slice(*self._goal.entries)
            parts["achieved_goal"] = np.ravel(observation)[entries]
            # A recorded goal has been cut to those entries already.
            if self._goal.is_observation and np.size(goal) == np.size(observation):
                goal = np.ravel(goal)[entries]
        parts["desired_goal"] = goal
        return parts

    def decode(self, rows: np.ndarray) -> Any:
        """Observations as the environment gave them, without the goal."""
        parts = super().decode(rows)
        if isinstance(self._own_space, spaces.Dict):
            return {key: parts[key] for key in self._own_space.spaces}
        return parts["observation"]

    def decode_goal(self, rows: np.ndarray) -> Any:
        """The goal of one row, or a batch of them from several."""
        return super().decode(rows)["desired_goal"]


class GoalMemory:
    """Keeps the goal of one environment's episode for the steps whose `info` lacks it."""

    def __init__(self, key: str) -> None:
        self._key = key
        self.goal: Any = None

    def forget(self) -> None:
        """Drops the goal, since its episode is over."""
        self.goal = None

    def remember(self, goal: Any) -> None:
        """Keeps a copy of the episode's goal."""
        self.goal = _as_arrays(goal)

    def complete(self, info: Mapping[str, Any] | None) -> dict[str, Any]:
        """`info` with the latest goal in it."""
        info = info or {}
        if info.get(self._key) is not None:
            self.remember(info[self._key])
        return {**info, self._key: self.goal}


def _as_arrays(goal: Any) -> Any:
    """A copy that a snapshot can hold, and that the environment cannot change."""
    if isinstance(goal, Mapping):
        return {key: _as_arrays(part) for key, part in goal.items()}
    if isinstance(goal, tuple | list):
        return [_as_arrays(part) for part in goal]
    return goal if isinstance(goal, str) else np.array(goal)


def box_of_entries(space: Any, entries: tuple[int, int]) -> spaces.Box:
    """The space of a range of a flat Box's entries."""
    chosen = slice(*entries)
    return spaces.Box(space.low[chosen], space.high[chosen], dtype=space.dtype)
