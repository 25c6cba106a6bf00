"""Goals that the level above picks. However it names one, the directive is the point itself."""

from typing import Annotated, Literal

import numpy as np
from gymnasium import spaces
from pydantic import Field, PositiveFloat

from rl_coach_lite.core.errors import InputError
from rl_coach_lite.directives.base import Rule
from rl_coach_lite.directives.goals import Goal, GoalRule, Pay, Shown
from rl_coach_lite.environments.spec import Spec


class AbsoluteGoal(Goal):
    """The level above names the point (Levy et al. 2019)."""

    low: float | tuple[float, ...] | None = None
    """The lowest subgoal. By default the observation space's, or else what has been seen."""
    high: float | tuple[float, ...] | None = None
    """The highest subgoal, with the same default."""

    def bind(self, spec: Spec) -> Rule:
        return AbsoluteRule(self, spec)


class RelativeGoal(Goal):
    """The level above names the way from where the agent is (Nachum et al. 2018).

    The point stays put, so its offset carries on as g' = s + g - s'.
    """

    reach: PositiveFloat = 5
    """The longest way in each dimension, in tolerances."""
    shown_as: Shown = "offset"

    def bind(self, spec: Spec) -> Rule:
        return RelativeRule(self, spec)


class GoalTable(Goal):
    """The level above picks one of some fixed points (Kulkarni et al. 2016)."""

    goals: Annotated[tuple[float, ...] | tuple[tuple[float, ...], ...], Field(min_length=2)]
    """The points."""
    shown_as: Shown | Literal["one_hot"] = "one_hot"  # type: ignore[assignment]
    pay: Pay = "arrival"

    def bind(self, spec: Spec) -> Rule:
        return TableRule(self, spec)


class AbsoluteRule(GoalRule):
    def __init__(self, goal: AbsoluteGoal, spec: Spec) -> None:
        super().__init__(goal, spec)
        low, high = np.full(self.width, -np.inf), np.full(self.width, np.inf)
        if self.columns is not None:
            low, high = (bound[self.columns] for bound in self._layout.bounds())
        low = low if goal.low is None else self._per_dimension("low", goal.low)
        high = high if goal.high is None else self._per_dimension("high", goal.high)
        if (low > high).any():
            raise InputError(f"The subgoals' low {low} is above their high {high}.")
        with np.errstate(over="ignore"):
            self.space = spaces.Box(low.astype(np.float32), high.astype(np.float32))


class RelativeRule(GoalRule):
    def __init__(self, goal: RelativeGoal, spec: Spec) -> None:
        super().__init__(goal, spec)
        self.reach = goal.reach * self.tolerance
        self.space = spaces.Box(-self.reach, self.reach)

    def accept(self, observation: np.ndarray, action: np.ndarray) -> np.ndarray:
        return self.achieved(observation) + self.turned(observation, action, 1)

    def propose(self, observation: np.ndarray, directive: np.ndarray) -> np.ndarray:
        way = self.turned(observation, self.offset(observation, directive), -1)
        return way.clip(-self.reach, self.reach)


class TableRule(GoalRule):
    def __init__(self, goal: GoalTable, spec: Spec) -> None:
        super().__init__(goal, spec)
        if sizes := {np.size(point) for point in goal.goals} - {self.width}:
            raise InputError(
                f"GoalTable has a goal of {sizes.pop()} numbers, but the achieved goal has "
                f"{self.width}."
            )
        self.table = np.array(goal.goals, np.float32).reshape(-1, self.width)
        self.one_hot = goal.shown_as == "one_hot"
        self.space = spaces.Discrete(len(self.table))

    def accept(self, observation: np.ndarray, action: np.ndarray) -> np.ndarray:
        return self.table[action[:, 0].astype(int)]

    def propose(self, observation: np.ndarray, directive: np.ndarray) -> np.ndarray:
        return self._rows(directive)[:, None].astype(np.float32)

    def nearest(self, points: np.ndarray) -> np.ndarray:
        return self.table[self._rows(points)]

    def show(self, observation: np.ndarray, directive: np.ndarray) -> np.ndarray:
        if not self.one_hot:
            return super().show(observation, directive)
        return (self._rows(directive)[:, None] == np.arange(len(self.table))).astype(np.float32)

    def _rows(self, points: np.ndarray) -> np.ndarray:
        gaps = self.wrapped(points[:, None] - self.table) / self.tolerance
        return np.square(gaps).sum(2).argmin(1)
