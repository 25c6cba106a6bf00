"""Goals that the level above chooses. However it names one, the directive is the point itself."""

from typing import Annotated, Literal

import numpy as np
from gymnasium import spaces
from pydantic import Field, PositiveFloat

from rl_coach_lite.core.arrays import look_up
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.markers import FixedOnResume
from rl_coach_lite.directives.base import Rule
from rl_coach_lite.directives.goals import (
    CHANGES_REWARDS,
    SHAPES_INPUTS,
    Goal,
    PointRule,
    RewardKind,
    Shown,
)
from rl_coach_lite.environments.spec import Spec


class AbsoluteGoal(Goal):
    """A subgoal that the level above names by its coordinates, as in HAC (Levy et al. 2019)."""

    low: float | tuple[float, ...] | None = None
    """The lowest subgoal. By default the observation space's, or else what has been seen."""
    high: float | tuple[float, ...] | None = None
    """The highest subgoal, with the same default."""

    def bind(self, spec: Spec) -> Rule:
        """See `Directive.bind`."""
        return AbsoluteRule(self, spec)


class RelativeGoal(Goal):
    """A subgoal that is named by its offset from the agent, as in HIRO (Nachum et al. 2018).

    The point then stays put, so its offset carries on as g' = s + g - s'.
    """

    reach: PositiveFloat = 5
    """The longest offset in each dimension, in tolerances."""
    shown_as: Annotated[Shown, SHAPES_INPUTS] = "offset"
    """Whether the agent sees the goal itself, or where it lies from the achieved goal."""

    def bind(self, spec: Spec) -> Rule:
        """See `Directive.bind`."""
        return RelativeRule(self, spec)


class GoalTable(Goal):
    """A subgoal that is picked from some fixed points, as in h-DQN (Kulkarni et al. 2016)."""

    goals: Annotated[
        tuple[float, ...] | tuple[tuple[float, ...], ...],
        Field(min_length=2),
        FixedOnResume("the stored networks know the goals by their numbers"),
    ]
    """The points."""
    shown_as: Annotated[Shown | Literal["one_hot"], SHAPES_INPUTS] = "one_hot"  # type: ignore[assignment]
    """As for other goals, or the goal's number in the table as a one-hot vector."""
    pay: Annotated[RewardKind, CHANGES_REWARDS] = "arrival"
    """The level's reward, as for other goals."""

    def bind(self, spec: Spec) -> Rule:
        """See `Directive.bind`."""
        return TableRule(self, spec)


class AbsoluteRule(PointRule):
    """The rule of an `AbsoluteGoal`."""

    def __init__(self, goal: AbsoluteGoal, spec: Spec) -> None:
        super().__init__(goal, spec)
        low = np.full(self.width, -np.inf)
        high = np.full(self.width, np.inf)
        if self.columns is not None:
            low, high = (bound[self.columns] for bound in self._layout.bounds())
        if goal.low is not None:
            low = self._per_dimension("low", goal.low)
        if goal.high is not None:
            high = self._per_dimension("high", goal.high)
        if (low > high).any():
            raise InputError(f"The subgoals' low {low} is above their high {high}.")
        with np.errstate(over="ignore"):  # a bound beyond float32 is as good as none
            self.space = spaces.Box(low.astype(np.float32), high.astype(np.float32))


class RelativeRule(PointRule):
    """The rule of a `RelativeGoal`."""

    def __init__(self, goal: RelativeGoal, spec: Spec) -> None:
        super().__init__(goal, spec)
        self.reach = goal.reach * self.tolerance
        self.space = spaces.Box(-self.reach, self.reach)

    def accept(self, observation: np.ndarray, action: np.ndarray) -> np.ndarray:
        """The point that lies at the action's offset from the agent."""
        return self.achieved(observation) + self.turned(observation, action, 1)

    def propose(self, observation: np.ndarray, directive: np.ndarray) -> np.ndarray:
        """The offset to each point, cut to the reach."""
        offset = self.turned(observation, self.offset(observation, directive), -1)
        return offset.clip(-self.reach, self.reach)


class TableRule(PointRule):
    """The rule of a `GoalTable`."""

    def __init__(self, goal: GoalTable, spec: Spec) -> None:
        super().__init__(goal, spec)
        for point in goal.goals:
            if np.size(point) != self.width:
                raise InputError(
                    f"GoalTable has a goal of {np.size(point)} numbers, but the achieved goal has "
                    f"{self.width}."
                )
        self.table = np.array(goal.goals, np.float32).reshape(-1, self.width)
        self.one_hot = goal.shown_as == "one_hot"
        self.space = spaces.Discrete(len(self.table))

    def accept(self, observation: np.ndarray, action: np.ndarray) -> np.ndarray:
        """The point that has the action's number."""
        return look_up(self.table, action[:, 0].astype(int))

    def propose(self, observation: np.ndarray, directive: np.ndarray) -> np.ndarray:
        """The number of the nearest point in the table."""
        return self._nearest_numbers(directive)[:, None].astype(np.float32)

    def nearest(self, points: np.ndarray) -> np.ndarray:
        """The nearest point in the table."""
        return self.table[self._nearest_numbers(points)]

    def show(self, observation: np.ndarray, directive: np.ndarray) -> np.ndarray:
        """The point's number as a one-hot vector, unless `shown_as` says otherwise."""
        if not self.one_hot:
            return super().show(observation, directive)
        numbers = self._nearest_numbers(directive)
        return (numbers[:, None] == np.arange(len(self.table))).astype(np.float32)

    def _nearest_numbers(self, points: np.ndarray) -> np.ndarray:
        offsets = self.wrap_angles(points[:, None] - self.table) / self.tolerance
        return np.square(offsets).sum(2).argmin(1)
