"""A training batch that is one object: the vector entry point of a registered environment."""

import math
import time
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode

from rl_coach_lite.core.errors import CoachError, InputError
from rl_coach_lite.core.jobs import Episode
from rl_coach_lite.core.protocols import State
from rl_coach_lite.core.transitions import VOID, End, Handback
from rl_coach_lite.environments.config import Env
from rl_coach_lite.environments.making import build_vector
from rl_coach_lite.environments.simulator import SUCCESS_KEYS
from rl_coach_lite.environments.spec import Spec
from rl_coach_lite.snapshots import Snapshotting

_TALLIES = ("returns", "lengths", "successes", "resetting")


class _AsOne(gymnasium.Env[Any, Any]):
    """Lets `Snapshotting` take all the rows for one environment."""

    def __init__(self, rows: Any) -> None:
        self.rows = rows
        self.observation_space = rows.single_observation_space
        self.action_space = rows.single_action_space

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        return self.rows.reset(seed=seed)

    def step(self, action: Any) -> Any:
        return self.rows.step(action)

    def close(self) -> None:
        self.rows.close()


class VectorBatch:
    """Stands in for a `Batch` in ordinary training jobs.

    The entry point spends a step on each reset. That step is handed up as an episode of its own
    with the reward `VOID`, so every level starts afresh after it, and none records it.
    """

    def __init__(self, config: Env, spec: Spec) -> None:
        rows = build_vector(config.name, config.args_for(0), config.count, config.max_episode_steps)
        self.env: Any = _AsOne(rows)
        if config.snapshots:
            made_with = {**config.args, "max_episode_steps": config.max_episode_steps}
            self.env = Snapshotting(self.env, f"{config.count} of {config.short_name}", made_with)
            self.env.reset(seed=0)
        if need := _lack(rows, spec, config.snapshots and self.env.needs_replay()):
            self.close()
            raise InputError(f"env.vector needs {need}, which {config.name} lacks.")
        self.world, self.size, self._name, self._spec = self, config.count, config.name, spec
        self._success_keys = (config.success_key,) if config.success_key else SUCCESS_KEYS
        self._rows, self._ones = np.arange(self.size), np.ones(self.size, np.int32)
        self.observation = self.next_observation = np.zeros((self.size, 0), np.float32)

    def begin(self, next_seed: Callable[[], int]) -> None:
        self._next_seed, self.steps, self.seconds = next_seed, 0, 0.0
        self.episodes: list[Episode] = []

    def reset(self) -> None:
        self.observation = self._encoded(self.env.reset(seed=self._next_seed())[0])
        self.returns, self.lengths = np.zeros(self.size), np.zeros(self.size, int)
        self.successes = np.full(self.size, -1, np.int8)  # -1 until the task says
        self.resetting = np.zeros(self.size, bool)

    def send(self, rows: np.ndarray, actions: np.ndarray, testing: np.ndarray) -> None:
        began, space = time.perf_counter(), self._spec.action_space
        if isinstance(space, spaces.Box):
            actions = actions.reshape(-1, *space.shape).clip(space.low, space.high)
        else:
            assert isinstance(space, spaces.Discrete)
            actions = actions[:, 0] + int(space.start)
        observation, *self._last = self.env.step(actions.astype(space.dtype))
        self.next_observation = self._encoded(observation)
        self.steps += self.size
        self.seconds += time.perf_counter() - began

    def receive(self, closing: np.ndarray | None) -> Handback:
        self.observation, void = self.next_observation, self.resetting
        reward, terminated, truncated, info = self._last
        reward = np.array(reward, float)
        if not math.isfinite(reward.sum()):
            raise CoachError(f"The step of {self._name} gave the reward {reward.sum()}.")
        self.returns += reward
        self.lengths += 1
        if key := next((key for key in self._success_keys if key in info), None):
            said = np.where(info.get(f"_{key}", True), np.asarray(info[key], bool), -1)
            np.maximum(self.successes, said, out=self.successes)
        elif closing is not None:
            self.successes[closing & End.SUCCEEDED != 0] = 1
        self.resetting = np.logical_or(terminated, truncated)
        ends = void * np.uint8(End.TRUNCATED)
        for row in self.resetting.nonzero()[0].tolist():
            success = None if self.successes[row] < 0 else bool(self.successes[row])
            end = End.TERMINATED * bool(terminated[row]) | End.TRUNCATED * bool(truncated[row])
            ends[row] = end | End.SUCCEEDED * bool(success)
            tally = self.returns.item(row), self.lengths.item(row), success
            self.episodes.append(Episode(self.steps, *tally, []))
        if np.count_nonzero(void):
            reward[void], self.successes[void] = VOID, -1
            self.returns[void] = self.lengths[void] = 0
        return Handback(
            self._rows, reward, self._ones, self._ones, ends, not np.count_nonzero(ends)
        )

    def state(self) -> State:
        tallies = {name: getattr(self, name).copy() for name in _TALLIES}
        return {"snapshot": self.env.snapshot(), "observation": self.observation, **tallies}

    def restore(self, state: State) -> None:
        self.env.restore(state["snapshot"])
        for name in ("observation", *_TALLIES):
            setattr(self, name, state[name].copy())

    def close(self) -> None:
        self.env.close()

    def _encoded(self, observation: Any) -> np.ndarray:
        rows = self._spec.observations.encode_batch(observation, self.size)
        if not np.isfinite(self._spec.observations.numbers(rows)).all():
            row = next(row for row in rows if not self._spec.observations.is_finite(row))
            raise CoachError(f"{self._name} gave {self._spec.observations.first_not_finite(row)}.")
        return rows


def _lack(rows: Any, spec: Spec, replays: bool) -> str | None:
    mode = rows.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)
    if mode not in (AutoresetMode.NEXT_STEP, AutoresetMode.NEXT_STEP.value):
        return "Gymnasium's default of next-step autoreset"
    theirs = rows.single_observation_space, rows.single_action_space
    if theirs != (spec.observation_space, spec.action_space):
        return "a vector entry point with the spaces of the single environment"
    if spec.mask_key or not isinstance(spec.action_space, spaces.Box | spaces.Discrete):
        return "Box or Discrete actions without a mask"
    return "a state of plain data, or get_state() and set_state()" if replays else None
