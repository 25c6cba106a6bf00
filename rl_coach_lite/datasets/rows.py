"""Lays logged values out as a run's rows when they are read, so that they are held only once."""

from typing import Any

import numpy as np
from gymnasium import spaces

from rl_coach_lite.core.dataset import Dataset
from rl_coach_lite.core.spaces import Path, leaves
from rl_coach_lite.datasets.logs import ACTIONS, GOALS, MASKS, OBSERVATIONS, REWARDS, RawLogs
from rl_coach_lite.datasets.minari_sets import stored_path
from rl_coach_lite.environments.goal_contract import ACHIEVED, DESIRED
from rl_coach_lite.environments.spec import Spec


def as_dataset(logs: RawLogs, spec: Spec) -> Dataset:
    """The logs as the learners of a run in `spec` read them."""
    without_rewards = logs.lacking.get(REWARDS, "")
    return Dataset(_LogReader(logs, spec), logs.last_rows, logs.ends, without_rewards, logs.sha256)


def has_goals(logs: RawLogs, spec: Spec) -> bool:
    """Whether the logs say which goal the environment gave in its `info`."""
    goal = spec.info_goal
    if goal is None or GOALS not in logs.columns or goal.space.shape is None:
        return False
    shape = logs.columns[GOALS].shape[1:]
    is_whole_observation = goal.is_observation and shape == spec.observation_space.shape
    return shape == goal.space.shape or is_whole_observation


class _LogReader:
    """Implements `RowReader`."""

    def __init__(self, logs: RawLogs, spec: Spec) -> None:
        self._logs = logs
        self._spec = spec
        self._leaves = {
            path: logs.columns[OBSERVATIONS, *stored_path(path)]
            for path, _ in leaves(spec.observation_space)
        }
        self._goals = logs.columns[GOALS] if has_goals(logs, spec) else None
        self._masks = logs.columns.get((OBSERVATIONS, spec.mask_key), logs.columns.get(MASKS))
        info_layout = spec.observations.info_layout
        self._no_info = np.zeros(info_layout.width, np.float32)
        info_layout.encode({}, self._no_info)

    def observations(self, rows: np.ndarray, goals: np.ndarray | None) -> np.ndarray:
        layout = self._spec.observations
        values = self._values(rows)
        if self._spec.info_goal:
            values = self._with_info_goal(values, rows, goals)
        elif goals is not None:
            for path, column in self._leaves.items():
                if path[:1] == (ACHIEVED,):
                    values[DESIRED, *path[1:]] = column.take(goals, 0)
        result = np.empty((len(rows), layout.width), layout.dtype)
        layout.write_leaves(values, result)
        masks = layout.mask(result)
        if masks is not None and self._masks is None:
            masks[:] = 1
        elif masks is not None and self._masks is not None:
            masks[:] = self._masks.take(rows, 0).reshape(masks.shape) != 0
        if self._no_info.size:
            layout.kept_info(result)[:] = self._no_info
        return result

    def actions(self, rows: np.ndarray) -> np.ndarray:
        layout = self._spec.actions
        result = np.empty((len(rows), layout.shape.width), np.float32)
        for path, leaf in zip(layout.paths, layout.leaves, strict=True):
            values = self._logs.columns[ACTIONS, *stored_path(path)].take(rows, 0)
            result[:, leaf.span] = values.reshape(len(rows), leaf.first.size) - leaf.first
        continuous = result[:, : layout.shape.continuous]
        continuous[:] = continuous.clip(layout.low, layout.high)
        return result

    def rewards(self, rows: np.ndarray) -> np.ndarray:
        if REWARDS not in self._logs.columns:
            return np.zeros(len(rows), np.float32)
        return self._logs.columns[REWARDS].take(rows).astype(np.float32, copy=False)

    def _values(self, rows: np.ndarray) -> dict[Path, Any]:
        return {path: column.take(rows, 0) for path, column in self._leaves.items()}

    def _with_info_goal(
        self, values: dict[Path, Any], rows: np.ndarray, goals: np.ndarray | None
    ) -> dict[Path, Any]:
        """The leaves of an `InfoGoalLayout`, from those of the observations."""
        goal = self._spec.info_goal
        assert goal
        prefix = () if isinstance(self._spec.observation_space, spaces.Dict) else ("observation",)
        laid_out = {(*prefix, *path): value for path, value in values.items()}

        is_reachable = goal.entries is not None or goal.is_observation
        if self._goals is not None and (goals is None or not is_reachable):
            desired: dict[Path, Any] = {(): self._goals.take(rows, 0)}
            is_observation = self._goals.shape[1:] != goal.space.shape
        else:
            if goals is None:
                goals = self._logs.last_rows[np.searchsorted(self._logs.last_rows, rows)]
            desired = self._values(goals)
            is_observation = True
        if goal.entries:
            entries = slice(*goal.entries)
            width = self._leaves[()][0].size
            laid_out[ACHIEVED,] = values[()].reshape(len(rows), width)[:, entries]
            if is_observation:
                desired = {(): desired[()].reshape(len(rows), width)[:, entries]}
        for path, value in desired.items():
            laid_out[DESIRED, *path] = value
        return laid_out
