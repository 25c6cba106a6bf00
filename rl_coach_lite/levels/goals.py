"""Directives that name a point to reach."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from gymnasium import spaces
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat

from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.transitions import End, Transitions
from rl_coach_lite.environments.spec import Spec
from rl_coach_lite.levels.directives import Directive, Rule

Tolerance = PositiveFloat | tuple[PositiveFloat, ...]


class Goal(Directive):
    achieved: str | tuple[int, ...] | Callable[[np.ndarray], np.ndarray] = "achieved_goal"
    """The part of the observation that a goal is about: a key (with a slice, if need be), column
    indices, or a function from a batch of flat observations to a batch of goals."""
    tolerance: Tolerance | None = None
    """One radius, or one per dimension. By default that of the task's own sparse reward."""
    angles: tuple[NonNegativeInt, ...] = ()
    """The dimensions that wrap around at 2 pi."""
    shown_as: Literal["absolute", "offset", "both"] = "absolute"
    """Whether the agent sees the goal itself, or where it lies from the achieved goal."""
    offset_limit: PositiveFloat | None = None
    """Shows the offset in tolerances, cut to this length, so that any far goal looks familiar."""
    reward_share: NonNegativeFloat = 0
    """This much of the environment's reward is added to the level's pay."""


class AbsoluteGoal(Goal):
    """A subgoal that the level above picks (Levy et al. 2019)."""

    low: float | tuple[float, ...] | None = None
    high: float | tuple[float, ...] | None = None
    """The range of subgoals. By default the observation space's, or else what has been seen."""

    def bind(self, spec: Spec) -> Rule:
        return SubgoalRule(self, spec)


class TaskGoal(Goal):
    """The goal that the environment sets, for the top level."""

    from_above = False

    desired: str | tuple[float, ...] = "desired_goal"
    """The observation key that holds it, or the goal itself if it is always the same."""

    def bind(self, spec: Spec) -> Rule:
        return TaskGoalRule(self, spec)


class GoalRule(Rule):
    """Pays -1 a decision until the goal is reached."""

    def __init__(self, goal: Goal, spec: Spec) -> None:
        self.goal, self._layout = goal, spec.observations
        if callable(goal.achieved):
            self._columns = None
        else:
            keys = (goal.achieved,) if isinstance(goal.achieved, str) else goal.achieved
            self._columns = self._layout.columns(keys)
        probe = self.achieved(np.zeros((3, self._layout.width), self._layout.dtype))
        if probe.ndim != 2 or len(probe) != 3 or not probe.shape[1]:
            raise InputError(f"achieved must give a row of numbers per observation in {spec.name}.")
        self.width = probe.shape[1]
        if max(goal.angles, default=0) >= self.width:
            raise InputError(f"angles is {goal.angles}, but a goal has {self.width} dimensions.")
        self._angles = list(goal.angles)
        if goal.tolerance is None and spec.goal_radius is None:
            raise InputError(
                f"{type(goal).__name__} needs a tolerance, since {spec.name} has no sparse "
                "compute_reward to take one from."
            )
        self.tolerance = self._per_dimension("tolerance", goal.tolerance or spec.goal_radius)

    def achieved(self, observation: np.ndarray) -> np.ndarray:
        """The directive that `observation` fulfils exactly."""
        numbers = self._layout.numbers(observation)
        if self._columns is not None:
            return numbers.take(self._columns, 1)
        return np.asarray(self.goal.achieved(numbers.copy()), np.float32)  # type: ignore[operator]

    def propose(self, observation: np.ndarray, directive: np.ndarray) -> np.ndarray:
        """The inverse of `accept`."""
        return directive

    def offset(self, observation: np.ndarray, directive: np.ndarray) -> np.ndarray:
        offset = directive - self.achieved(observation)
        if self._angles:
            offset[:, self._angles] = (offset[:, self._angles] + np.pi) % (2 * np.pi) - np.pi
        return offset

    def reached(self, observation: np.ndarray, directive: np.ndarray) -> np.ndarray:
        scaled = self.offset(observation, directive) / self.tolerance
        return np.einsum("ij,ij->i", scaled, scaled) <= 1

    def show(self, observation: np.ndarray, directive: np.ndarray) -> np.ndarray:
        if self.goal.shown_as == "absolute":
            return directive
        offset = self.offset(observation, directive)
        if limit := self.goal.offset_limit:
            offset /= self.tolerance
            offset *= limit / np.maximum(np.linalg.norm(offset, axis=1, keepdims=True), limit)
        return offset if self.goal.shown_as == "offset" else np.concatenate([directive, offset], 1)

    def check(self, observation: np.ndarray, directive: np.ndarray) -> np.ndarray | None:
        reached = self.reached(observation, directive)
        return reached * np.uint8(End.REACHED) if np.count_nonzero(reached) else None

    def pay(self, block: Transitions, discount: float) -> tuple[np.ndarray, np.ndarray]:
        reached = self.reached(block.next_observation, block.directive)
        crashed = block.end & (End.TERMINATED | End.SUCCEEDED) == End.TERMINATED
        worst = crashed | (block.end & End.PENALTY != 0)
        reward = np.where(worst, np.float32(-1 / (1 - discount)), reached - np.float32(1))
        if self.goal.reward_share:
            reward += self.goal.reward_share * block.reward
        return reward, np.where(reached | worst, 0, np.float32(discount))

    def value_range(self, discount: float) -> tuple[float, float] | None:
        return None if self.goal.reward_share else (-1 / (1 - discount), 0.0)

    def _per_dimension(self, setting: str, value: Any) -> np.ndarray:
        if np.size(value) not in (1, self.width):
            raise InputError(f"{setting} is {value}, but a goal has {self.width} dimensions.")
        return np.full(self.width, value, np.float32)


class SubgoalRule(GoalRule):
    def __init__(self, goal: AbsoluteGoal, spec: Spec) -> None:
        super().__init__(goal, spec)
        low, high = np.full(self.width, -np.inf), np.full(self.width, np.inf)
        if self._columns is not None:
            low, high = (bound[self._columns] for bound in self._layout.bounds())
        low = low if goal.low is None else self._per_dimension("low", goal.low)
        high = high if goal.high is None else self._per_dimension("high", goal.high)
        if (low > high).any():
            raise InputError(f"The subgoals' low {low} is above their high {high}.")
        with np.errstate(over="ignore"):
            self.space = spaces.Box(low.astype(np.float32), high.astype(np.float32))


class TaskGoalRule(GoalRule):
    def __init__(self, goal: TaskGoal, spec: Spec) -> None:
        super().__init__(goal, spec)
        self._desired = None
        if isinstance(goal.desired, str):
            self._desired, self.hidden = self._layout.columns([goal.desired]), (goal.desired,)
            if len(self._desired) != self.width:
                raise InputError(
                    f"{goal.desired!r} has {len(self._desired)} entries, but the achieved goal "
                    f"has {self.width}."
                )
        else:
            self._fixed = self._per_dimension("desired", goal.desired)

    def accept(self, observation: np.ndarray, action: np.ndarray) -> np.ndarray:
        if self._desired is None:
            return np.tile(self._fixed, (len(observation), 1))
        return self._layout.numbers(observation).take(self._desired, 1)

    def check(self, observation: np.ndarray, directive: np.ndarray) -> np.ndarray | None:
        reached = self.reached(observation, directive)
        moved = self.accept(observation, directive) != directive
        if not (np.count_nonzero(reached) or np.count_nonzero(moved)):
            return None
        solved = reached * np.uint8(End.REACHED | End.SUCCEEDED)
        return solved | moved.any(1) * np.uint8(End.INTERRUPTED)
