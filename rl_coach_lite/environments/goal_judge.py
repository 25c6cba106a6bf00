"""Calls an environment's `compute_reward` and `compute_terminated` on goals that are rows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium import Space

from rl_coach_lite.core.errors import CoachError, InputError
from rl_coach_lite.core.kept_info import InfoLayout
from rl_coach_lite.core.observations import ObservationLayout
from rl_coach_lite.environments.goal_contract import (
    ACHIEVED,
    DESIRED,
    ArrayForm,
    CallForm,
    Calling,
    GoalContract,
    Verdicts,
)

Goals = Any  # an array or a list, with one goal in the environment's own form for each step
Info = dict[Any, Any]


class WatchedInfo(dict[Any, Any]):
    """A copy of an `info` that notes which of its keys are read."""

    def __init__(self, info: Mapping[Any, Any]) -> None:
        super().__init__(info)
        self.read: set[Any] = set()

    def __getitem__(self, key: Any) -> Any:
        self.read.add(key)
        return super().__getitem__(key)

    def __contains__(self, key: object) -> bool:
        self.read.add(key)
        return super().__contains__(key)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.keys())

    def __len__(self) -> int:
        return len(self.keys())

    def get(self, key: Any, default: Any = None) -> Any:
        """See `dict.get`."""
        self.read.add(key)
        return super().get(key, default)

    def keys(self) -> Any:
        """Counts as reading every key that holds plain data, as do the methods below."""
        for key, value in super().items():
            if isinstance(value, str | int | float | np.ndarray | np.generic):
                self.read.add(key)
        return super().keys()

    def values(self) -> Any:
        """See `keys`."""
        self.keys()
        return super().values()

    def items(self) -> Any:
        """See `keys`."""
        self.keys()
        return super().items()

    def copy(self) -> dict[Any, Any]:
        """See `keys`."""
        return dict(self.items())


class GoalCodec:
    """Turns goals that are rows of numbers back into what the environment gives."""

    def __init__(self, space: Space[Any], form: ArrayForm | None) -> None:
        self.layout = ObservationLayout(space)
        self._form = form

    def decode(self, rows: np.ndarray) -> Goals:
        """A goal for each row."""
        if self._form is None:
            return [self.layout.decode(row) for row in rows]
        if np.dtype(self._form.dtype).kind != "f":
            rows = np.rint(rows)
        return rows.astype(self._form.dtype).reshape(len(rows), *self._form.shape)


def call(
    function: Callable[..., Any],
    calling: Calling,
    achieved: Goals,
    desired: Goals,
    infos: Sequence[Info],
) -> np.ndarray:
    """A goal function's result for each step, from as few calls as it allows."""
    if calling.batch_form and len(infos) > 1:
        return _call_on_batch(function, calling.batch_form, achieved, desired, infos)
    results = np.empty(len(infos))
    for step, info in enumerate(infos):
        if calling.form == "single":
            results[step] = np.asarray(function(achieved[step], desired[step], info)).item()
        else:
            one = slice(step, step + 1)
            results[one] = _call_on_batch(
                function, calling.form, achieved[one], desired[one], [info]
            )
    return results


def _call_on_batch(
    function: Callable[..., Any],
    form: CallForm,
    achieved: Goals,
    desired: Goals,
    infos: Sequence[Info],
) -> np.ndarray:
    batched_info: Any
    if form == "array of dicts":
        batched_info = np.empty(len(infos), object)
        for step, info in enumerate(infos):
            batched_info[step] = info
    else:
        batched_info = _dict_of_arrays(infos)
    results = function(np.array(achieved), np.array(desired), batched_info)
    return np.asarray(results, float).reshape(len(infos))


def _dict_of_arrays(infos: Sequence[Info]) -> Info:
    """Stacks the values of infos that have the same keys. Reading it counts for the first."""
    first = infos[0]
    stacked = WatchedInfo({})
    for key in dict.keys(first):  # the methods of `dict` itself do not count as reading
        stacked[key] = np.array([dict.get(info, key) for info in infos])
    if isinstance(first, WatchedInfo):
        stacked.read = first.read
    return stacked


class GoalJudge:
    """Asks one open environment what it makes of goals."""

    def __init__(
        self, env: gymnasium.Env[Any, Any], contract: GoalContract, kept_info: InfoLayout
    ) -> None:
        self._env = env
        self._contract = contract
        self._kept_info = kept_info
        space: Any = env.observation_space
        self._achieved = GoalCodec(space[ACHIEVED], contract.achieved_form)
        self._desired = GoalCodec(space[DESIRED], contract.desired_form)

    def judge(self, achieved: np.ndarray, desired: np.ndarray, info: np.ndarray) -> Verdicts:
        """The verdicts on stored steps, with any desired goals. It is a `Judge`."""
        return self._verdicts(
            self._achieved.decode(achieved),
            self._desired.decode(desired),
            self._kept_info.decode(info),
        )

    def succeeded(self, observation: Any, info: Mapping[Any, Any]) -> bool | None:
        """Whether a real step reached its goal, or None if the goal functions do not tell."""
        if self._contract.success_from is None:
            return None
        verdicts = self._verdicts([observation[ACHIEVED]], [observation[DESIRED]], [dict(info)])
        return bool(verdicts.reached[0])

    def check_kept(self, observation: Any, info: Mapping[Any, Any]) -> None:
        """Refuses a real step whose reward depends on a part of `info` that is not stored."""
        lost = info.keys() - self._kept_info.keys
        if not lost:
            return
        watched = WatchedInfo(info)
        self._verdicts([observation[ACHIEVED]], [observation[DESIRED]], [watched])
        for key in lost & watched.read:
            raise InputError(
                f"compute_reward read info[{key!r}], which is not stored for other goals, since "
                "it was neither in the first step's info nor read then. Give it at every step, "
                "and read it in every call."
            )

    def _verdicts(self, achieved: Goals, desired: Goals, infos: Sequence[Info]) -> Verdicts:
        contract = self._contract
        reward = self._rewards(achieved, desired, infos)
        if not np.isfinite(reward).all():
            step = int(np.argmin(np.isfinite(reward)))
            raise CoachError(
                f"compute_reward gave {reward[step]} for the achieved goal {achieved[step]} and "
                f"the desired goal {desired[step]}."
            )
        terminated = self._terminated(achieved, desired, infos)

        if contract.sparse_reward is not None:
            reached = reward >= contract.sparse_reward
        elif contract.success_from == "reward":
            # The reward may hold other terms, so it is compared with a hit and a miss that have
            # the same info.
            missed_achieved = self._achieved.decode(_repeated(contract.missed_achieved, infos))
            missed_desired = self._desired.decode(_repeated(contract.missed_desired, infos))
            reached = reward > self._rewards(missed_achieved, missed_desired, infos)
            if reached.any():
                reached &= reward >= self._rewards(desired, desired, infos)
        elif contract.success_from == "terminated" and terminated.any():
            # A crash would end the episode whatever the goal.
            reached = terminated & ~self._terminated(achieved, self._far_from(desired), infos)
        else:
            reached = np.zeros(len(infos), bool)
        return Verdicts(reward, reached, terminated)

    def _far_from(self, desired: Goals) -> Goals:
        """For each goal, the further of the two goals that the contract knows to be far apart."""
        ends = np.array([self._contract.missed_achieved, self._contract.missed_desired])
        rows = np.empty((len(desired), ends.shape[1]), np.float32)
        for row, goal in zip(rows, desired, strict=True):
            self._desired.layout.encode(goal, {}, row)
        distances = np.linalg.norm(rows[:, None] - ends, axis=2)
        return self._desired.decode(ends[distances.argmax(1)])

    def _rewards(self, achieved: Goals, desired: Goals, infos: Sequence[Info]) -> np.ndarray:
        function = self._env.get_wrapper_attr("compute_reward")
        return call(function, self._contract.reward, achieved, desired, infos)

    def _terminated(self, achieved: Goals, desired: Goals, infos: Sequence[Info]) -> np.ndarray:
        if self._contract.terminated is None:
            return np.zeros(len(infos), bool)
        function = self._env.get_wrapper_attr("compute_terminated")
        return call(function, self._contract.terminated, achieved, desired, infos) != 0


def _repeated(goal: Sequence[float], infos: Sequence[Info]) -> np.ndarray:
    return np.tile(goal, (len(infos), 1))
