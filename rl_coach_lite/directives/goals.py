"""What the built-in goals have in common: each is a point, with a tolerance around it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat

from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.markers import AbsentMeans, FixedOnResume, WarnOnResume
from rl_coach_lite.core.transitions import End, Transitions
from rl_coach_lite.directives.base import Directive, LevelFacts, call_on_observations
from rl_coach_lite.directives.goal_rule import GoalRule, crashed, horizon, penalised, time_reward
from rl_coach_lite.environments.goal_contract import ACHIEVED
from rl_coach_lite.environments.spec import Spec

Tolerance = PositiveFloat | tuple[PositiveFloat, ...]
Shown = Literal["absolute", "offset", "both"]
RewardKind = Literal["time", "arrival", "distance", "progress"]

SHAPES_INPUTS = FixedOnResume("it gives the stored networks' inputs their meaning")
CHANGES_REWARDS = WarnOnResume("The level's critic has learned the old rewards.")
NEARER = 0.9  # a level that ends with less than this share of its way left follows its subgoals
CRASH_DISTANCE = 10  # with pay="distance", a crash is like staying so many tolerances further away


class Goal(Directive):
    """The settings that all built-in goals share."""

    achieved: Annotated[str | tuple[int, ...] | Callable[[Any], Any], SHAPES_INPUTS] = (
        "achieved_goal"
    )
    """The part of the observation that a goal is about: a key (with a slice, if need be), column
    indices, or a function from a batch of observations to a batch of goals."""
    tolerance: Tolerance | None = None
    """One radius, or one for each dimension. By default the environment's `compute_reward` says."""
    assume_ball: Annotated[bool, AbsentMeans(True), CHANGES_REWARDS] = False
    """Whether the default tolerance takes the environment's goal region for a ball whatever its
    shape, with the radius that it has along the first axis."""
    angles: tuple[NonNegativeInt, ...] = ()
    """The dimensions that wrap around at 2 pi."""
    shown_as: Annotated[Shown, SHAPES_INPUTS] = "absolute"
    """Whether the agent sees the goal itself, or where it lies from the achieved goal."""
    heading: Annotated[str | int | None, SHAPES_INPUTS] = None
    """The observation's entry with the angle that the agent faces. The first two dimensions of
    offsets, shown or given as a `RelativeGoal`, are then ahead and to the left."""
    offset_limit: Annotated[PositiveFloat | None, SHAPES_INPUTS] = None
    """Shows the offset in tolerances, cut to this length, so that any far goal looks familiar."""
    pay: Annotated[RewardKind, CHANGES_REWARDS] = "time"
    """The level's reward: -1 for each decision until the goal is reached, 1 on arrival, minus the
    distance that is left, or the distance gained. Distances are in tolerances."""
    ends_when_reached: bool = True
    """If False, the level keeps at its goal until `steps_limit`."""
    reward_share: Annotated[NonNegativeFloat, CHANGES_REWARDS] = 0
    """This much of the environment's reward is added to the level's."""
    bonus: Annotated[Callable[[Any, Any], Any] | None, CHANGES_REWARDS] = None
    """A further reward, from batches of the observations before and after. Only learning calls
    it."""


class GoalOutcome(NamedTuple):
    """What became of the goal in each of some transitions."""

    reached: np.ndarray
    crashed: np.ndarray


class PointRule(GoalRule):
    """The rule of a `Goal`: a point that is reached within a ball, or an ellipsoid, around it."""

    def __init__(self, goal: Goal, spec: Spec) -> None:
        self.goal = goal
        self._layout = spec.observations
        self.columns: np.ndarray | None = None  # None if `achieved` is a function
        has_achieved = any(field.is_under(ACHIEVED) for field in self._layout.fields)
        if goal.achieved == ACHIEVED and spec.info_goal and not has_achieved:
            raise InputError(
                f"{type(goal).__name__} cannot tell where a goal of {spec.name} is reached, since "
                f"the observation {spec.observation_space} has no key {ACHIEVED!r} and is no flat "
                "Box that holds the goal's entries. Name them with the directive's `achieved`."
            )
        if isinstance(goal.achieved, str):
            self.columns = self._layout.columns([goal.achieved])
        elif not callable(goal.achieved):
            self.columns = self._layout.columns(goal.achieved)
        super().__init__(self._measure_width(spec), goal.tolerance or self._default_tolerance(spec))
        self.shares_environment_reward = bool(goal.reward_share)

        if max(goal.angles, default=0) >= self.width:
            raise InputError(f"angles is {goal.angles}, but a goal has {self.width} dimensions.")
        self.angles = goal.angles

        self.heading: np.ndarray | None = None  # the column of the agent's angle
        if goal.heading is not None:
            self.heading = self._layout.columns([goal.heading])
            if len(self.heading) != 1 or self.width < 2:
                raise InputError("heading must name one angle, for goals that start with x and y.")

    def achieved(self, observation: np.ndarray) -> np.ndarray:
        """See `GoalRule.achieved`."""
        if self.columns is not None:
            return self._layout.numbers(observation).take(self.columns, 1)
        assert callable(self.goal.achieved)
        goals = self.goal.achieved(self._layout.decode(observation))
        return np.asarray(goals, np.float32, like=observation)

    def shares_goal_space(self, other: GoalRule) -> bool:
        """See `GoalRule.shares_goal_space`."""
        if isinstance(other, PointRule):
            return other.goal.achieved == self.goal.achieved
        return other.shares_goal_space(self)

    def turned(self, observation: np.ndarray, offset: np.ndarray, way: int) -> np.ndarray:
        """Rotates offsets into the agent's frame (`way` is -1), or out of it (`way` is 1)."""
        if self.heading is None:
            return offset
        angle = way * self._layout.numbers(observation)[:, self.heading[0]]
        plane = (offset[:, 0] + 1j * offset[:, 1]) * np.exp(1j * angle)
        return np.column_stack([plane.real, plane.imag, offset[:, 2:]]).astype(np.float32)

    def show(self, observation: np.ndarray, directive: np.ndarray) -> np.ndarray:
        """The goal, its offset or both, as `shown_as` says."""
        if self.goal.shown_as == "absolute":
            return directive
        offset = self.turned(observation, self.offset(observation, directive), -1)
        limit = self.goal.offset_limit
        if limit:
            offset /= self.tolerance
            length = np.linalg.norm(offset, axis=1, keepdims=True)
            offset *= limit / np.maximum(length, limit)
        if self.goal.shown_as == "offset":
            return offset
        return np.concatenate([directive, offset], 1)

    def check(self, observation: np.ndarray, directive: np.ndarray) -> np.ndarray | None:
        """Hands back at the goal, unless `ends_when_reached` is off."""
        if not self.goal.ends_when_reached:
            return None
        return super().check(observation, directive)

    def verdict(self, observation: np.ndarray, directive: np.ndarray) -> np.ndarray | None:
        """A level that keeps at its goal has reached it if it is there in the end."""
        if self.goal.ends_when_reached:
            return None
        return self.reached(observation, directive) * np.uint8(End.REACHED)

    def pay(self, block: Transitions, discount: float) -> tuple[np.ndarray, np.ndarray]:
        """The reward that the setting `pay` names, plus `reward_share` and `bonus`."""
        reward, terminal = self._goal_reward(block, discount)
        if self.goal.reward_share:
            reward += self.goal.reward_share * block.reward
        if self.goal.bonus:
            reward += call_on_observations(
                self.goal.bonus,
                "The bonus",
                self._layout,
                block.observation,
                block.next_observation,
            )
        return reward, np.where(terminal, 0, np.float32(discount))

    def value_range(self, discount: float) -> tuple[float, float] | None:
        """Only plain rewards for time or arrival have a known range."""
        if self.goal.reward_share or self.goal.bonus:
            return None
        if self.goal.pay == "time":
            return -horizon(discount), 0.0
        if self.goal.pay == "arrival":
            return 0.0, 1.0
        return None

    def advice(self, periods: Sequence[Mapping[str, float]], level: LevelFacts) -> str | None:
        """See `GoalRule.advice`. Where a subgoal is only a direction, coming nearer will do."""
        is_rewarded_on_the_way = not self._has_sparse_reward
        # A level that learns from the environment's reward makes do with what a fixed driver does.
        is_steered = bool(level.agents_above) and not (level.agents or level.above_has_directive)
        comes_nearer = periods[-1]["way left"] < NEARER * periods[-1]["way"]
        if comes_nearer and (is_rewarded_on_the_way or is_steered):
            return None
        return super().advice(periods, level)

    def learning_remedies(self, level: LevelFacts) -> list[str]:
        """See `GoalRule.learning_remedies`."""
        remedies = []
        if self._has_sparse_reward and all(agent.off_policy for agent in level.agents):
            remedies += super().learning_remedies(level)
        elif self._has_sparse_reward:
            remedies.append('pay="progress", so that it learns from its misses too')
        if level.observes is not None and self.goal.shown_as == "absolute":
            remedies.append('shown_as="offset", so that it sees the way')
        if level.observes == ():
            remedies.append("naming its speeds and joints in `observes`, if it has any")
        return remedies

    @property
    def _has_sparse_reward(self) -> bool:
        return self.goal.pay in ("time", "arrival")

    def _goal_reward(self, block: Transitions, discount: float) -> tuple[np.ndarray, np.ndarray]:
        """Each transition's reward for its goal, and whether it is terminal."""
        outcome = self._outcome(block)
        failed = outcome.crashed | penalised(block)
        if self.goal.pay == "time":
            return time_reward(outcome.reached, failed, discount), failed | outcome.reached
        if self.goal.pay == "arrival":
            # A crash does not spoil it, since a state that ends the episode can be a goal.
            arrived = outcome.reached & ~penalised(block)
            return arrived.astype(np.float32), failed | outcome.reached

        left = self.distance(block.next_observation, block.directive)
        if self.goal.pay == "distance":
            return np.where(failed, -(left + CRASH_DISTANCE) * horizon(discount), -left), failed
        gained = self.distance(block.observation, block.directive) - left
        return np.where(failed, np.float32(-horizon(discount)), gained), failed

    def _outcome(self, block: Transitions) -> GoalOutcome:
        return GoalOutcome(self.reached(block.next_observation, block.directive), crashed(block))

    def _measure_width(self, spec: Spec) -> int:
        """The number of dimensions of a goal, found by trying `achieved` on blank observations."""
        goals = self.achieved(np.zeros((3, self._layout.width), self._layout.dtype))
        if goals.ndim != 2 or len(goals) != 3 or not goals.shape[1]:
            raise InputError(f"achieved must give a row of numbers per observation in {spec.name}.")
        return int(goals.shape[1])

    def _default_tolerance(self, spec: Spec) -> ArrayLike:
        tolerance = default_tolerance(self.goal, spec)
        if tolerance is None:
            raise InputError(
                f"{type(self.goal).__name__} needs a tolerance, since {spec.name} has no sparse "
                "compute_reward to take one from."
            )
        return tolerance


def default_tolerance(goal: Goal, spec: Spec) -> float | tuple[float, ...] | None:
    """The size of the environment's goal region, if it has one that applies to this goal."""
    region = spec.goal_region
    if region is None or region.is_ball or goal.assume_ball:
        return spec.goal_radius
    return region.half_widths if goal.achieved == ACHIEVED else None
