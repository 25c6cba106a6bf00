"""Directives that name a point to reach."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat

from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.transitions import End, Transitions
from rl_coach_lite.directives.base import Directive, Rule, number_for_each
from rl_coach_lite.environments.spec import Spec

Tolerance = PositiveFloat | tuple[PositiveFloat, ...]
Shown = Literal["absolute", "offset", "both"]
Pay = Literal["time", "arrival", "distance", "progress"]
FAR = 10  # tolerances; where distance is paid, a crash is like staying this much further away


class Goal(Directive):
    achieved: str | tuple[int, ...] | Callable[[Any], Any] = "achieved_goal"
    """The part of the observation that a goal is about: a key (with a slice, if need be), column
    indices, or a function from a batch of observations to a batch of goals."""
    tolerance: Tolerance | None = None
    """One radius, or one per dimension. By default that of the task's own sparse reward."""
    angles: tuple[NonNegativeInt, ...] = ()
    """The dimensions that wrap around at 2 pi."""
    shown_as: Shown = "absolute"
    """Whether the agent sees the goal itself, or where it lies from the achieved goal."""
    heading: str | int | None = None
    """The observation's entry with the angle that the agent faces. The first two dimensions of
    offsets, shown or given as a `RelativeGoal`, are then ahead and to the left."""
    offset_limit: PositiveFloat | None = None
    """Shows the offset in tolerances, cut to this length, so that any far goal looks familiar."""
    pay: Pay = "time"
    """-1 a decision until it is reached, 1 when it is, minus the distance that is left, or the
    distance gained. Distances are in tolerances, and go on being paid at the goal."""
    ends_when_reached: bool = True
    """Off, the level keeps at its goal until `steps_limit`."""
    reward_share: NonNegativeFloat = 0
    """This much of the environment's reward is added to the level's pay."""
    bonus: Callable[[Any, Any], Any] | None = None
    """Further pay, from batches of the observations before and after. Only learning calls it."""


class TaskGoal(Goal):
    """The goal that the environment sets, for the top level."""

    from_above = False

    desired: str | tuple[float, ...] = "desired_goal"
    """The observation key that holds it, or the goal itself if it is always the same."""

    def model_post_init(self, context: object) -> None:
        if not self.ends_when_reached:
            raise ValueError("ends_when_reached is for subgoals")

    def bind(self, spec: Spec) -> Rule:
        return TaskGoalRule(self, spec)


class GoalRule(Rule):
    reachable = True

    def __init__(self, goal: Goal, spec: Spec) -> None:
        self.goal, self._layout = goal, spec.observations
        if callable(goal.achieved):
            self.columns = None
        else:
            keys = (goal.achieved,) if isinstance(goal.achieved, str) else goal.achieved
            self.columns = self._layout.columns(keys)
        probe = self.achieved(np.zeros((3, self._layout.width), self._layout.dtype))
        if probe.ndim != 2 or len(probe) != 3 or not probe.shape[1]:
            raise InputError(f"achieved must give a row of numbers per observation in {spec.name}.")
        self.width = probe.shape[1]
        if max(goal.angles, default=0) >= self.width:
            raise InputError(f"angles is {goal.angles}, but a goal has {self.width} dimensions.")
        self._angles = list(goal.angles)
        self.heading = None if goal.heading is None else self._layout.columns([goal.heading])
        if self.heading is not None and (len(self.heading) != 1 or self.width < 2):
            raise InputError("heading must name one angle, for goals that start with x and y.")
        if goal.tolerance is None and spec.goal_radius is None:
            raise InputError(
                f"{type(goal).__name__} needs a tolerance, since {spec.name} has no sparse "
                "compute_reward to take one from."
            )
        self.tolerance = self._per_dimension("tolerance", goal.tolerance or spec.goal_radius)

    def achieved(self, observation: np.ndarray) -> np.ndarray:
        """The directive that `observation` fulfils exactly."""
        if self.columns is not None:
            return self._layout.numbers(observation).take(self.columns, 1)
        points = self.goal.achieved(self._layout.decode(observation))  # type: ignore[operator]
        return np.asarray(points, np.float32)

    def propose(self, observation: np.ndarray, directive: np.ndarray) -> np.ndarray:
        """The inverse of `accept`."""
        return directive

    def nearest(self, points: np.ndarray) -> np.ndarray:
        """The directives of this kind that are most like `points`."""
        return points

    def wrapped(self, gaps: np.ndarray) -> np.ndarray:
        """Takes the short way round each angle, in place."""
        if self._angles:
            gaps[..., self._angles] = (gaps[..., self._angles] + np.pi) % (2 * np.pi) - np.pi
        return gaps

    def offset(self, observation: np.ndarray, directive: np.ndarray) -> np.ndarray:
        return self.wrapped(directive - self.achieved(observation))

    def turned(self, observation: np.ndarray, offset: np.ndarray, way: int) -> np.ndarray:
        """Into the agent's frame (`way` -1), or out of it (1)."""
        if self.heading is None:
            return offset
        angle = way * self._layout.numbers(observation)[:, self.heading[0]]
        plane = (offset[:, 0] + 1j * offset[:, 1]) * np.exp(1j * angle)
        return np.column_stack([plane.real, plane.imag, offset[:, 2:]]).astype(np.float32)

    def distance(self, observation: np.ndarray, directive: np.ndarray) -> np.ndarray:
        """In tolerances."""
        scaled = self.offset(observation, directive) / self.tolerance
        return np.sqrt(np.einsum("ij,ij->i", scaled, scaled))

    def reached(self, observation: np.ndarray, directive: np.ndarray) -> np.ndarray:
        return self.distance(observation, directive) <= 1

    def show(self, observation: np.ndarray, directive: np.ndarray) -> np.ndarray:
        if self.goal.shown_as == "absolute":
            return directive
        offset = self.turned(observation, self.offset(observation, directive), -1)
        if limit := self.goal.offset_limit:
            offset /= self.tolerance
            offset *= limit / np.maximum(np.linalg.norm(offset, axis=1, keepdims=True), limit)
        return offset if self.goal.shown_as == "offset" else np.concatenate([directive, offset], 1)

    def check(self, observation: np.ndarray, directive: np.ndarray) -> np.ndarray | None:
        if not self.goal.ends_when_reached:
            return None
        reached = self.reached(observation, directive)
        return reached * np.uint8(End.REACHED) if np.count_nonzero(reached) else None

    def verdict(self, observation: np.ndarray, directive: np.ndarray) -> np.ndarray | None:
        if self.goal.ends_when_reached:
            return None
        return self.reached(observation, directive) * np.uint8(End.REACHED)

    def pay(self, block: Transitions, discount: float) -> tuple[np.ndarray, np.ndarray]:
        left, horizon = self.distance(block.next_observation, block.directive), 1 / (1 - discount)
        crashed = block.end & (End.TERMINATED | End.SUCCEEDED) == End.TERMINATED
        penalised = block.end & End.PENALTY != 0
        terminal = failed = crashed | penalised
        match self.goal.pay:
            case "time":
                reward = np.where(failed, np.float32(-horizon), (left <= 1) - np.float32(1))
                terminal = failed | (left <= 1)
            case "arrival":  # a state that ends the episode can be a goal
                reward = ((left <= 1) & ~penalised).astype(np.float32)
                terminal = failed | (left <= 1)
            case "distance":
                reward = np.where(failed, -(left + FAR) * horizon, -left)
            case "progress":
                gained = self.distance(block.observation, block.directive) - left
                reward = np.where(failed, np.float32(-horizon), gained)
        if self.goal.reward_share:
            reward += self.goal.reward_share * block.reward
        if bonus := self.goal.bonus:
            seen = block.observation, block.next_observation
            reward += number_for_each(bonus, "The bonus", self._layout, *seen)
        return reward, np.where(terminal, 0, np.float32(discount))

    def value_range(self, discount: float) -> tuple[float, float] | None:
        ranges = {"time": (-1 / (1 - discount), 0.0), "arrival": (0.0, 1.0)}
        return None if self.goal.reward_share or self.goal.bonus else ranges.get(self.goal.pay)

    def _per_dimension(self, setting: str, value: Any) -> np.ndarray:
        if np.size(value) not in (1, self.width):
            raise InputError(f"{setting} is {value}, but a goal has {self.width} dimensions.")
        return np.full(self.width, value, np.float32)


class TaskGoalRule(GoalRule):
    def __init__(self, goal: TaskGoal, spec: Spec) -> None:
        super().__init__(goal, spec)
        self.desired = None
        if isinstance(goal.desired, str):
            self.desired, self.hidden = self._layout.columns([goal.desired]), (goal.desired,)
            if len(self.desired) != self.width:
                raise InputError(
                    f"{goal.desired!r} has {len(self.desired)} entries, but the achieved goal "
                    f"has {self.width}."
                )
        else:
            self.fixed = self._per_dimension("desired", goal.desired)

    def accept(self, observation: np.ndarray, action: np.ndarray) -> np.ndarray:
        if self.desired is None:
            return np.tile(self.fixed, (len(observation), 1))
        return self._layout.numbers(observation).take(self.desired, 1)

    def check(self, observation: np.ndarray, directive: np.ndarray) -> np.ndarray | None:
        reached = self.reached(observation, directive)
        moved = self.accept(observation, directive) != directive
        if not (np.count_nonzero(reached) or np.count_nonzero(moved)):
            return None
        solved = reached * np.uint8(End.REACHED | End.SUCCEEDED)
        return solved | moved.any(1) * np.uint8(End.INTERRUPTED)
