"""One environment, seen through rows of numbers."""

import inspect
import math
from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np

from rl_coach_lite.core.errors import CoachError, InputError
from rl_coach_lite.core.seeding import derive, seed_globals
from rl_coach_lite.core.transitions import End
from rl_coach_lite.environments.config import Env
from rl_coach_lite.environments.drawing import Marker, draw, release_renderer
from rl_coach_lite.environments.spec import Spec
from rl_coach_lite.snapshots import Snapshotting

SUCCESS_KEYS = ("is_success", "success")
Step = tuple[float, int, bool | None, list[float | str | None]]
"""The reward, `End` flags, success and the logged `info` values."""


class Simulator:
    """Writes each observation into a row that the caller owns, so the environment's stay its."""

    def __init__(self, config: Env, instance: int, spec: Spec | None = None) -> None:
        args = config.args_for(instance)
        self.config = config
        seed_globals(derive(0, "build", instance + 1))  # for what a constructor draws
        self._bare = config.build(args)
        self.env: Any = self._bare
        if config.snapshots:
            self.env = Snapshotting(self._bare, config.short_name, args)
        self._success_keys = (config.success_key,) if config.success_key else SUCCESS_KEYS
        # Seeding the Atari emulator reloads the game, which takes as long as an episode.
        self._seed_once = instance >= 0 and hasattr(self.env.unwrapped, "ale")
        self._seeded, self._logged = False, config.log_info
        self.spec = spec or self._describe()

    def reset(self, seed: int, row: np.ndarray) -> None:
        if not self._seeded:
            self.env.observation_space.seed(seed)
            self.env.action_space.seed(seed)
        skip_seed, self._seeded = self._seeded and self._seed_once, True
        observation, info = self.env.reset(seed=None if skip_seed else seed)
        self._write(observation, info, row, "reset")

    def step(self, action: np.ndarray, row: np.ndarray) -> Step:
        observation, reward, terminated, truncated, info = self.env.step(
            self.spec.actions.decode(action)
        )
        self._write(observation, info, row, "step")
        reward = float(reward) if isinstance(reward, float) else self._number(reward, "the reward")
        if not math.isfinite(reward):
            raise CoachError(f"The step of {self.config.name} gave the reward {reward}.")
        end = (End.TERMINATED if terminated else 0) | (End.TRUNCATED if truncated else 0)
        if not (info or self._logged):
            return reward, end, None, []
        success = None
        for key in self._success_keys:
            if info and key in info:
                success = info[key] is not None and bool(self._number(info[key], f"info[{key!r}]"))
                break
        return reward, end, success, [_loggable(info.get(key)) for key in self._logged]

    def render(self, goals: list[Marker]) -> np.ndarray:
        return draw(self.env, goals)

    def snapshot(self) -> bytes:
        return bytes(self.env.snapshot())

    @property
    def draws_globally(self) -> bool:
        """Its noise depends on what else runs in this process."""
        return bool(self.env.draws_globally)

    def restore(self, blob: bytes, seed: int | None = None) -> Any:
        """With a `seed`, it goes on with other noise."""
        observation = self.env.restore(blob)
        if seed is not None:
            self.env.reseed(seed)
        self._seeded = True
        return observation

    def close(self) -> None:
        self.env.close()
        release_renderer(self.env)

    def _write(self, observation: Any, info: Any, row: np.ndarray, call: str) -> None:
        layout = self.spec.observations
        layout.encode(observation, info or {}, row)
        if not layout.is_finite(row):
            raise CoachError(
                f"The {call} of {self.config.name} gave {layout.first_not_finite(row)}."
            )

    def _number(self, value: Any, what: str) -> float:
        try:
            return float(value.item() if hasattr(value, "item") else value)
        except (TypeError, ValueError):
            raise InputError(
                f"The step of {self.config.name} gave {value!r} as {what}, which is not one number."
            ) from None

    def _describe(self) -> Spec:
        """Tries one reset and one step, so that a misfit shows before any training."""
        env, config = self._bare, self.config
        try:
            inspect.signature(env.unwrapped.reset).bind(seed=0)
        except TypeError:
            raise InputError(
                f"The reset of {config.name}, a gymnasium.Env, must take seed and options. "
                "A class with the old API should not derive from Gymnasium's."
            ) from None
        first = self._checked(env.reset(seed=0), "reset", "observation, info")
        observation, info = first[0], first[1] or {}
        key = config.mask_key
        masked = key in info or (isinstance(observation, Mapping) and key in observation)
        spec = Spec(config.name, env.observation_space, env.action_space)
        shape = spec.actions.shape
        self.spec = spec = Spec(
            config.name,
            env.observation_space,
            env.action_space,
            key if masked and shape.choices else "",
            _goal_radius(env, observation, info),
            float(env.metadata.get("render_fps") or 0) or None,
        )
        rows = np.zeros((2, spec.observations.width), spec.observations.dtype)
        self._write(observation, info, rows[0], "reset")
        action, mask = np.zeros(shape.width, np.float32), spec.observations.mask(rows)
        if mask is not None:
            parts = np.split(mask[0], np.cumsum(shape.choices)[:-1])
            action[shape.continuous :] = [part.argmax() for part in parts]
        second = self._checked(
            env.step(spec.actions.decode(action)),
            "step",
            "observation, reward, terminated, truncated, info",
        )
        self._write(second[0], second[4], rows[1], "step")
        self._number(second[1], "the reward")
        for row in rows if config.check_bounds else ():
            spec.observations.check_bounds(row)
        if config.args.get("render_mode") == "rgb_array":
            self.render([])
        return spec

    def _checked(self, result: Any, call: str, expected: str) -> Any:
        whole = isinstance(result, tuple | list) and len(result) == expected.count(",") + 1
        if not whole or not isinstance(result[-1], Mapping | None):
            raise InputError(
                f"The {call} of {self.config.name}, a gymnasium.Env, must return ({expected}), "
                f"not {result!r:.80}. A class with the old API should not derive from Gymnasium's."
            )
        return result


def _loggable(value: Any) -> float | str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, np.ndarray | np.generic) and value.size == 1:
        value = value.item()
    return float(value) if isinstance(value, int | float) else str(value)


def _goal_radius(env: gymnasium.Env[Any, Any], observation: Any, info: Any) -> float | None:
    """The distance at which `compute_reward` jumps, if it has just two values."""
    is_goal_task = isinstance(observation, Mapping) and "desired_goal" in observation
    if not (is_goal_task and env.has_wrapper_attr("compute_reward")):
        return None
    if not isinstance(observation["desired_goal"], np.ndarray):
        return None
    if getattr(env.unwrapped, "reward_type", None) == "dense":
        # Gymnasium-Robotics' dense tasks judge success by the radius of their sparse twins.
        env.set_wrapper_attr("reward_type", "sparse")
        radius = _goal_radius(env, observation, info)
        env.set_wrapper_attr("reward_type", "dense")
        return radius
    goal = observation["desired_goal"].astype(float)
    compute_reward = env.get_wrapper_attr("compute_reward")

    def reward_at(distance: float) -> float:
        achieved = goal.copy()
        achieved.flat[0] += distance
        return float(np.ravel(compute_reward(achieved, goal, info))[0])

    near, far = 0.0, 1e6
    inside, outside = reward_at(near), reward_at(far)
    for _ in range(60):
        middle = (near + far) / 2
        reward = reward_at(middle)
        if inside == outside or reward not in (inside, outside):
            return None
        near, far = (middle, far) if reward == inside else (near, middle)
    return float(f"{far:.5g}")
