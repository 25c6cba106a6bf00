"""`VectorBatch`: training environments that are one object, an id's vector entry point."""

import math
import time
from collections.abc import Callable, Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode

from rl_coach_lite.core.errors import InputError, NotFiniteError
from rl_coach_lite.core.jobs import Episode, Weights
from rl_coach_lite.core.protocols import State
from rl_coach_lite.core.transitions import VOID, End, Handback
from rl_coach_lite.environments.config import Env
from rl_coach_lite.environments.layers import layers
from rl_coach_lite.environments.making import build_vector
from rl_coach_lite.environments.spec import Spec
from rl_coach_lite.snapshots import Snapshotting

_TALLIES = ("returns", "lengths", "successes", "resetting")  # the arrays that checkpoints hold
_UNKNOWN = -1  # in `successes`, until the task says


class _AsOne(gymnasium.Env[Any, Any]):
    """Lets `Snapshotting` take a vector environment for one environment. Snapshots name it."""

    def __init__(self, rows: Any) -> None:
        self.rows = rows
        self.observation_space = rows.single_observation_space
        self.action_space = rows.single_action_space

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        """Resets every row."""
        return self.rows.reset(seed=seed)

    def step(self, action: Any) -> Any:
        """Steps every row."""
        return self.rows.step(action)

    def close(self) -> None:
        """Closes the vector environment."""
        self.rows.close()


class VectorBatch:
    """Stands in for a `Batch` in ordinary training jobs.

    The entry point spends a step on each reset. That step is handed up as an episode of its own
    with the reward `VOID`, so every level starts afresh after it, and none records it.
    """

    interrupted = False  # evaluations have an environment of their own

    def __init__(self, config: Env, spec: Spec) -> None:
        self.world = self
        self.size = config.count
        self._name = config.name
        self._spec = spec
        self._success_keys = config.success_keys
        self._rows = np.arange(self.size)
        self._ones = np.ones(self.size, np.int32)
        self.observation = np.zeros((self.size, 0), np.float32)
        self.next_observation = self.observation

        vector = build_vector(config.name, config.args_for(0), self.size, config.max_episode_steps)
        self._mask_method = _mask_method(vector, config.mask_method)
        self.env: Any = _AsOne(vector)
        if config.snapshots:
            made_with = {**config.args, "max_episode_steps": config.max_episode_steps}
            self.env = Snapshotting(self.env, f"{self.size} of {config.short_name}", made_with)
        if need := self._unmet_need(vector, config.snapshots):
            self.close()
            raise InputError(f"env.vector needs {need}, which {config.name} lacks.")

    def begin(self, next_seed: Callable[[], int]) -> None:
        """Starts a job. A `reset` takes its seed from `next_seed`."""
        self._next_seed = next_seed
        self.steps = 0
        self.seconds = 0.0
        self.episodes: list[Episode] = []

    def reset(self) -> None:
        """Starts a new episode in every row."""
        observation, info = self.env.reset(seed=self._next_seed())
        self.observation = self._encode(observation, info)
        self.returns = np.zeros(self.size)
        self.lengths = np.zeros(self.size, int)
        self.successes = np.full(self.size, _UNKNOWN, np.int8)
        self.resetting = np.zeros(self.size, bool)

    def is_live(self, row: int) -> bool:
        """See `ObservationSource.is_live`."""
        return not self.resetting[row]

    def send(self, rows: np.ndarray, actions: np.ndarray, testing: np.ndarray) -> None:
        """Steps every row. See `Environment.send`."""
        began = time.perf_counter()
        space = self._spec.action_space
        if isinstance(space, spaces.Box):
            actions = actions.reshape(-1, *space.shape).clip(space.low, space.high)
        else:
            assert isinstance(space, spaces.Discrete)
            actions = actions[:, 0] + int(space.start)
        self._last = self.env.step(actions.astype(space.dtype))
        self.next_observation = self._encode(self._last[0], self._last[-1])
        self.steps += self.size
        self.seconds += time.perf_counter() - began

    def receive(self, closing: np.ndarray | None) -> Handback:
        """Hands back every row. See `Environment.receive`."""
        self.observation = self.next_observation
        _, reward, terminated, truncated, info = self._last
        reward = np.array(reward, float)
        if not math.isfinite(reward.sum()):
            raise NotFiniteError(f"The step of {self._name} gave the reward {reward.sum()}.")
        self.returns += reward
        self.lengths += 1
        self._note_successes(info, closing)

        was_reset = self.resetting
        self.resetting = np.logical_or(terminated, truncated)
        ends = was_reset * np.uint8(End.TRUNCATED)
        for row in self.resetting.nonzero()[0].tolist():
            ends[row] = self._end_episode(row, terminated[row], truncated[row])
        if np.count_nonzero(was_reset):
            reward[was_reset] = VOID
            self.successes[was_reset] = _UNKNOWN
            self.returns[was_reset] = 0
            self.lengths[was_reset] = 0
        none_ended = not np.count_nonzero(ends)
        return Handback(self._rows, reward, self._ones, self._ones, ends, none_ended)

    def statistics(self) -> Weights:
        """Nothing: an environment whose wrappers keep statistics is refused."""
        return {}

    def load_statistics(self, weights: Weights) -> None:
        """Does nothing, for the same reason."""

    def state(self) -> State:
        """The vector environment's snapshot, with every row's observation and tallies."""
        tallies = {name: getattr(self, name).copy() for name in _TALLIES}
        return {"snapshot": self.env.snapshot(), "observation": self.observation, **tallies}

    def restore(self, state: State) -> None:
        """Goes back to a result of `state`."""
        self.env.restore(state["snapshot"])
        for name in ("observation", *_TALLIES):
            setattr(self, name, state[name].copy())

    def close(self) -> None:
        """Closes the vector environment."""
        self.env.close()

    def _note_successes(self, info: Mapping[str, Any], closing: np.ndarray | None) -> None:
        for key in self._success_keys:
            if key in info:
                has_key = info.get(f"_{key}", True)
                said = np.where(has_key, np.asarray(info[key], bool), _UNKNOWN)
                np.maximum(self.successes, said, out=self.successes)
                return
        if closing is not None:  # the task does not say, but the top level may reach its goal
            self.successes[closing & End.SUCCEEDED != 0] = 1

    def _end_episode(self, row: int, terminated: bool, truncated: bool) -> int:
        """Adds a row's episode to `episodes`, and returns its `End` flags."""
        success = None if self.successes[row] == _UNKNOWN else bool(self.successes[row])
        total_reward = self.returns.item(row)
        self.episodes.append(Episode(self.steps, total_reward, self.lengths.item(row), success, []))
        end = (End.TERMINATED if terminated else 0) | (End.TRUNCATED if truncated else 0)
        return end | (End.SUCCEEDED if success else 0)

    def _encode(self, observation: Any, info: Mapping[str, Any]) -> np.ndarray:
        layout = self._spec.observations
        masks = self._masks(observation, info) if self._spec.mask_key else None
        rows = layout.encode_batch(observation, self.size, masks)
        if not np.isfinite(layout.numbers(rows)).all():
            row = next(row for row in rows if not layout.is_finite(row))
            raise NotFiniteError(f"{self._name} gave {layout.first_not_finite(row)}.")
        return rows

    def _masks(self, observation: Any, info: Mapping[str, Any]) -> Any:
        """The action mask of each row, or None if the vector environment gives none."""
        key = self._spec.mask_key
        if isinstance(observation, Mapping) and key in observation:
            return observation[key]
        if key in info:
            has_key = np.reshape(info.get(f"_{key}", True), (-1, 1))
            return np.where(has_key, np.reshape(info[key], (self.size, -1)), 1)
        return self._mask_method() if self._mask_method else None

    def _unmet_need(self, vector: Any, snapshots: bool) -> str | None:
        spec = self._spec
        mode = vector.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)
        if mode not in (AutoresetMode.NEXT_STEP, AutoresetMode.NEXT_STEP.value):
            return "Gymnasium's default of next-step autoreset"
        single_spaces = (vector.single_observation_space, vector.single_action_space)
        if single_spaces != (spec.observation_space, spec.action_space):
            return "a vector entry point with the spaces of the single environment"
        if not isinstance(spec.action_space, spaces.Box | spaces.Discrete):
            return "Box or Discrete actions"
        if spec.info_goal:
            return "a goal in the observation and not in info (or set env.goal_key=None)"
        if spec.wrapper_statistics:
            return "wrappers that keep no statistics (use the filter NormalizeObservation)"
        if not (snapshots or spec.mask_key):
            return None
        observation, info = self.env.reset(seed=0)
        if spec.mask_key and self._masks(observation, info) is None:
            return "a vector entry point that gives the action masks of the single environment"
        if snapshots and self.env.needs_replay():
            return "a state of plain data, or get_state() and set_state()"
        return None


def _mask_method(vector: Any, name: str | None) -> Callable[[], Any] | None:
    """A function that gives every row's mask, if the vector environment has the method `name`."""
    if name is None:
        return None
    for layer in layers(vector):
        if callable(method := getattr(layer, name, None)):
            return method
    # Gymnasium's own vector environments pass a call on to each single environment.
    call = getattr(vector.unwrapped, "call", None)
    return (lambda: call(name)) if call else None
