"""Finds out what kind of `compute_reward` an environment has, by trying it on many goals.

Every call gets the `info` of a real step, and goals within their space's bounds, in the shape and
type that the environment itself gives.
"""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Literal, get_args

import gymnasium
import numpy as np
from gymnasium import spaces

from rl_coach_lite.core.kept_info import values_to_keep
from rl_coach_lite.core.observations import whole_entries
from rl_coach_lite.environments.goal_contract import (
    ACHIEVED,
    DESIRED,
    ArrayForm,
    CallForm,
    Calling,
    GoalContract,
    GoalFindings,
    GoalNeeds,
    GoalRegion,
)
from rl_coach_lite.environments.goal_judge import GoalCodec, WatchedInfo, call

log = logging.getLogger(__name__)

GOALS = 12  # around which points are tried
RANDOM_DIRECTIONS = 8  # from each goal, besides those along the axes
MOST_AXES = 32  # that are tried one by one
FURTHEST = 1e6  # the distance that stands in for a missing bound
PROBE_DISTANCES = (1e-3, 1e-2, 0.1, 1, 10, FURTHEST)
BALL_DISTANCES = (0.99, 1.01, 3)  # in radii
SMALLEST_PLATEAU = 1e-3  # a reward that is flat for less than this is smooth, but rounded


def probe_goals(
    env: gymnasium.Env[Any, Any],
    name: str,
    observation: Any,
    info: Mapping[str, Any],
    reports_success: bool,
    needs: GoalNeeds,
) -> GoalFindings:
    """Probes as far as the levels need it. `observation` and `info` are those of a real step."""
    is_needed = needs.tolerance or needs.rewards or (needs.success and not reports_success)
    if not (is_needed and _follows_contract(env)):
        return GoalFindings()
    try:
        with np.errstate(all="ignore"):
            probe = _Probe(env, observation, info)
            contract = probe.contract(reports_success)
            with _sparse_twin(env):
                region, radius = probe.region()
    except _UnusableError as error:
        log.warning("The compute_reward of %s is not used, since %s.", name, error)
        return GoalFindings()
    if probe.ignores_goals:
        log.warning(
            "With the first step's info, the compute_reward of %s gave the same reward for every "
            "goal. If it never looks at its goals, hindsight cannot work: give TaskGoal a "
            "tolerance, and put is_success in info.",
            name,
        )
    kept = values_to_keep(info, probe.info.read) if needs.rewards and probe.info.read else ()
    return GoalFindings(contract, region, radius, kept)


class _UnusableError(Exception):
    """Says why `compute_reward` cannot be used."""


def _follows_contract(env: gymnasium.Env[Any, Any]) -> bool:
    space = env.observation_space
    has_goals = isinstance(space, spaces.Dict) and {ACHIEVED, DESIRED} <= set(space.spaces)
    return has_goals and env.has_wrapper_attr("compute_reward")


@contextmanager
def _sparse_twin(env: gymnasium.Env[Any, Any]) -> Iterator[None]:
    """Makes a dense task of Gymnasium-Robotics sparse, which is how it judges success."""
    if getattr(env.unwrapped, "reward_type", None) != "dense":
        yield
        return
    env.set_wrapper_attr("reward_type", "sparse")
    try:
        yield
    finally:
        env.set_wrapper_attr("reward_type", "dense")


def _array_form(goal: Any) -> ArrayForm | None:
    if isinstance(goal, Mapping | tuple):
        return None
    array = np.asarray(goal)
    return ArrayForm(shape=array.shape, dtype=array.dtype.name)


class _Probe:
    """Tries an environment's goal functions on points of its goal space, which are rows."""

    def __init__(
        self, env: gymnasium.Env[Any, Any], observation: Any, info: Mapping[str, Any]
    ) -> None:
        space: Any = env.observation_space
        self.info = WatchedInfo(info)
        self.ignores_goals = False
        self._env = env
        self._rng = np.random.default_rng(0)
        self._achieved_form = _array_form(observation[ACHIEVED])
        self._desired_form = _array_form(observation[DESIRED])
        self._achieved = GoalCodec(space[ACHIEVED], self._achieved_form)
        self._desired = GoalCodec(space[DESIRED], self._desired_form)
        layout = self._achieved.layout
        if layout.images or layout.width != self._desired.layout.width:
            raise _UnusableError("its goals are images, or differ in size from what is achieved")

        self._start = self._row_of(observation[ACHIEVED], self._achieved)
        self._goal = self._row_of(observation[DESIRED], self._desired)
        self._width = len(self._goal)
        self._is_whole = whole_entries(layout.fields)
        self._set_bounds(*layout.bounds())
        self._goals = self._some_goals()

        self._reward = self._find_calling("compute_reward")
        self._terminated: Calling | None = None
        if env.has_wrapper_attr("compute_terminated"):
            try:
                self._terminated = self._find_calling("compute_terminated")
            except _UnusableError:
                self._terminated = None  # GoalEnv's own only raises NotImplementedError

    def contract(self, reports_success: bool) -> GoalContract:
        """Tries points near and far around each goal, and says what kind of functions they show."""
        points = np.stack([self._probe_points(goal) for goal in self._goals])
        all_points = points.reshape(-1, self._width)
        all_goals = np.repeat(self._goals, points.shape[1], 0)
        rewards = self._rewards(all_points, all_goals)
        terminated = self._ends(all_points, all_goals)
        reads_info = bool(self.info.read)

        values = np.unique(rewards)
        self.ignores_goals = len(values) == 1
        if self.ignores_goals and not reads_info:
            raise _UnusableError(f"it gives {values[0]:g} for every goal")
        if not (terminated.any() or reads_info):
            self._terminated = None

        by_goal = rewards.reshape(len(self._goals), -1)
        distances = np.linalg.norm(points[0] - self._goal, axis=1)
        miss = np.lexsort((-distances, by_goal[0]))[0]  # the furthest of the worst
        success_from: Literal["reward", "terminated"] | None = None
        if self._has_region(by_goal):
            success_from = "reward"
        elif terminated[0] and not terminated[miss]:  # the first point is the goal itself
            success_from = "terminated"

        sparse_reward = None
        if len(values) == 2 and not reads_info:
            sparse_reward = float(values[1])
        reward_calling = self._with_batches(
            "compute_reward", self._reward, all_points, all_goals, rewards
        )
        terminated_calling = None
        if self._terminated:
            terminated_calling = self._with_batches(
                "compute_terminated", self._terminated, all_points, all_goals, terminated
            )
        return GoalContract(
            achieved_form=self._achieved_form,
            desired_form=self._desired_form,
            reward=reward_calling,
            terminated=terminated_calling,
            reports_success=reports_success,
            success_from=success_from,
            sparse_reward=sparse_reward,
            missed_achieved=tuple(points[0, miss].tolist()),
            missed_desired=tuple(self._goal.tolist()),
        )

    def region(self) -> tuple[GoalRegion, float | None]:
        """The region around a goal, and how far it reaches along the first axis."""
        try:
            forward, backward = self._edges(0)
            radius = forward or backward
            if radius and self._is_ball(radius):
                return GoalRegion(is_ball=True, half_widths=(radius,) * self._width), radius
            return GoalRegion(is_ball=False, half_widths=self._half_widths()), radius
        except _UnusableError:  # such as a dense task that has no sparse twin
            return GoalRegion(is_ball=False), None

    def _row_of(self, goal: Any, codec: GoalCodec) -> np.ndarray:
        return np.concatenate([field.read(goal) for field in codec.layout.fields]).astype(float)

    def _set_bounds(self, low: np.ndarray, high: np.ndarray) -> None:
        """Keeps the bounds that are finite, and that the real step has kept to."""
        seen = np.array([self._start, self._goal])
        has_low = (low > -FURTHEST) & (low <= seen.min(0))
        has_high = (high < FURTHEST) & (high >= seen.max(0))
        self._low = np.where(has_low, low, self._goal - FURTHEST)
        self._high = np.where(has_high, high, self._goal + FURTHEST)

    def _valid(self, points: np.ndarray) -> np.ndarray:
        """The nearest points that the space holds, as exactly as the environment will get them."""
        points = np.where(self._is_whole, np.rint(points), points).clip(self._low, self._high)
        if self._achieved_form is None:
            return points
        return self._achieved.decode(points).reshape(points.shape).astype(float)

    def _some_goals(self) -> np.ndarray:
        """The real goal, what was really achieved, and random goals in the space around them."""
        spread = 2 * max(np.abs([self._start, self._goal]).max(), 1)
        is_bounded = self._high - self._low < FURTHEST
        low = np.where(is_bounded, self._low, np.maximum(self._low, -spread))
        high = np.where(is_bounded, self._high, np.minimum(self._high, spread))
        random = self._rng.uniform(low, high, (GOALS - 2, self._width))
        return np.vstack([self._goal, self._start, self._valid(random)])

    def _directions(self) -> np.ndarray:
        """Unit vectors: both ways along each axis and the diagonal, and some at random."""
        axes = np.eye(min(self._width, MOST_AXES), self._width)
        random = self._rng.normal(size=(RANDOM_DIRECTIONS // 2, self._width))
        directions = np.vstack([axes, np.ones(self._width), random])
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        return np.vstack([directions, -directions])

    def _probe_points(self, goal: np.ndarray) -> np.ndarray:
        """The goal itself, the other goals, and points at many distances from it."""
        directions = self._directions()
        some = self._rng.permutation(directions)[:RANDOM_DIRECTIONS]
        around = [goal + distance * some for distance in PROBE_DISTANCES]
        return np.vstack([goal, self._goals, self._valid(np.vstack(around))])

    def _has_region(self, rewards_by_goal: np.ndarray) -> bool:
        """Whether the highest reward marks where a goal is reached, unlike a smooth reward's."""
        if self._is_whole.all() or all(len(np.unique(row)) <= 2 for row in rewards_by_goal):
            return True
        nearby = self._valid(self._goal + SMALLEST_PLATEAU * self._directions())
        return bool((self._rewards(nearby, self._goal) == rewards_by_goal[0, 0]).all())

    def _edges(self, axis: int) -> tuple[float | None, float | None]:
        """Where the real goal's reward drops along an axis: forward, and backward."""
        direction = np.eye(1, self._width, axis)
        forward = self._edge(direction, self._high[axis] - self._goal[axis])
        backward = self._edge(-direction, self._goal[axis] - self._low[axis])
        return forward, backward

    def _edge(self, direction: np.ndarray, room: float) -> float | None:
        """Bisects for the distance at which the reward jumps down, if it does within `room`."""

        def reward_at(distance: float) -> float:
            return float(
                self._rewards(self._valid(self._goal + distance * direction), self._goal)[0]
            )

        inside = reward_at(0)
        if reward_at(room) >= inside:
            return None
        near = 0.0
        far = room
        is_sparse = True
        outside = reward_at(room)
        for _ in range(60):
            middle = (near + far) / 2
            reward = reward_at(middle)
            is_sparse = is_sparse and reward in (inside, outside)
            if reward >= inside:
                near = middle
            else:
                far = middle
        rounding = 1e-6 * (1 + np.abs(self._goal).max())
        if far < (rounding if is_sparse else SMALLEST_PLATEAU):
            return None
        return float(f"{far:.5g}")

    def _half_widths(self) -> tuple[float, ...] | None:
        if self._width > MOST_AXES:
            return None
        half_widths = []
        for axis in range(self._width):
            edges = [edge for edge in self._edges(axis) if edge]
            if not edges:
                return None
            half_widths.append(min(edges))
        return tuple(half_widths)

    def _is_ball(self, radius: float) -> bool:
        """Whether a ball of this radius around each goal explains both functions."""
        if self._is_whole.any():
            return False
        inside_reward = self._rewards(self._goal[None], self._goal)[0]
        outside_rewards = set()
        for goal in self._goals:
            shells = [goal + radius * factor * self._directions() for factor in BALL_DISTANCES]
            # An angle that wraps around, or a sign that does not count, shows only far away.
            turns = 2 * np.pi * np.eye(min(self._width, MOST_AXES), self._width)
            far = [goal + turns, goal - turns, -goal, self._low, self._high, self._goals]
            points = self._valid(np.vstack([goal, *shells, *far]))
            distances = np.linalg.norm(points - goal, axis=1) / radius
            is_clear = np.abs(distances - 1) > 0.005  # rounding may put the others on either side
            points = points[is_clear]
            is_inside = distances[is_clear] < 1

            rewards = self._rewards(points, goal)
            outside_rewards.update(rewards[~is_inside].tolist())
            if ((rewards == inside_reward) != is_inside).any():
                return False
            if self._terminated and (self._ends(points, goal) != is_inside).any():
                return False
        return len(outside_rewards) == 1 and not self.info.read

    def _find_calling(self, name: str) -> Calling:
        """The first form in which a function gives one number for the real step."""
        forms: tuple[CallForm, ...] = ("single",)
        if self._achieved_form and self._desired_form:  # only arrays can be stacked
            forms = get_args(CallForm)
        failures = []
        for form in forms:
            read_before = set(self.info.read)
            try:
                self._call(name, Calling(form=form), self._start[None], self._goal)
            except _UnusableError as error:
                self.info.read = read_before
                failures.append(error)
            else:
                return Calling(form=form)
        raise failures[0]

    def _with_batches(
        self,
        name: str,
        calling: Calling,
        points: np.ndarray,
        goals: np.ndarray,
        expected: np.ndarray,
    ) -> Calling:
        """Adds a form in which a function takes batches, and gives what it gave step by step."""
        # One step's info cannot show that a batch of different ones would be read rightly.
        if self.info.read or not (self._achieved_form and self._desired_form):
            return calling
        for form in ("array of dicts", "dict of arrays"):
            batched = Calling(form=calling.form, batch_form=form)
            try:
                results = self._call(name, batched, points, goals)
            except _UnusableError:
                continue
            finally:
                self.info.read = set()
            if np.allclose(results, expected, rtol=1e-5, atol=1e-8, equal_nan=True):
                return batched
        return calling

    def _rewards(self, points: np.ndarray, goals: np.ndarray) -> np.ndarray:
        return self._call("compute_reward", self._reward, points, goals)

    def _ends(self, points: np.ndarray, goals: np.ndarray) -> np.ndarray:
        if self._terminated is None:
            return np.zeros(len(points), bool)
        return self._call("compute_terminated", self._terminated, points, goals) != 0

    def _call(
        self, name: str, calling: Calling, points: np.ndarray, goals: np.ndarray
    ) -> np.ndarray:
        """A function's result for each point. `goals` has a row for each, or is one for all."""
        function: Callable[..., Any] = self._env.get_wrapper_attr(name)
        achieved = self._achieved.decode(points)
        desired = self._desired.decode(np.broadcast_to(goals, points.shape))
        try:
            return call(function, calling, achieved, desired, [self.info] * len(points))
        except Exception as error:
            raise _UnusableError(
                f"{name} failed on goals within their space ({type(error).__name__}: {error})"
            ) from error
