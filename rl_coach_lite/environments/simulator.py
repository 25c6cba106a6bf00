"""`Simulator`: one environment, whose observations and actions are rows of numbers."""

import inspect
import logging
import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from rl_coach_lite.core import codec
from rl_coach_lite.core.errors import InputError, NotFiniteError
from rl_coach_lite.core.jobs import Weights
from rl_coach_lite.core.seeding import derive, seed_globals
from rl_coach_lite.core.transitions import End
from rl_coach_lite.environments.config import Env
from rl_coach_lite.environments.drawing import Marker, draw, release_renderer
from rl_coach_lite.environments.game_simulator import describe_game
from rl_coach_lite.environments.games import GameEnv
from rl_coach_lite.environments.goal_contract import GoalNeeds, Verdicts
from rl_coach_lite.environments.goal_discovery import find_info_goal, info_goal_radius
from rl_coach_lite.environments.goal_judge import GoalJudge
from rl_coach_lite.environments.goal_probe import probe_goals
from rl_coach_lite.environments.info_goal import GoalMemory
from rl_coach_lite.environments.layers import layers
from rl_coach_lite.environments.masks import first_allowed, mask_method
from rl_coach_lite.environments.spec import Spec
from rl_coach_lite.environments.statistics import WrapperStatistics, find_running, read_candidates
from rl_coach_lite.environments.text_entries import readable_space
from rl_coach_lite.snapshots import Snapshotting

log = logging.getLogger(__name__)
GOAL_REACHED = "reached"
GOAL_MISSED = "missed"
Step = tuple[float, int, bool | str | None, list[float | str | None]]
"""The reward, `End` flags, success and the logged `info` values. A bare tuple, for speed.

Success is a bool if `info` reports it, or `GOAL_REACHED` or `GOAL_MISSED` if the goals tell."""


class Simulator:
    """Steps one environment, and writes each observation into a row that the caller owns.

    Without a `spec`, it finds one by trying a reset and a step.
    """

    def __init__(self, config: Env, instance: int, spec: Spec | None = None) -> None:
        args = config.args_for(instance)
        seed_globals(derive(0, "build", instance + 1))  # for what a constructor draws
        self.config = config
        self.spec: Spec
        self._built = config.build(args)
        self.env: Any = self._built
        self.innermost = layers(self._built)[-1]
        self._success_keys = config.success_keys
        self._logged = config.log_info
        # Seeding the Atari emulator reloads the game, which takes as long as an episode.
        self._seed_once = instance >= 0 and hasattr(self.env.unwrapped, "ale")
        self._seeded = False
        self._trial: tuple[Any, dict[str, Any]] | None = None  # a real step's observation and info
        try:
            if spec and isinstance(self._built, GameEnv):
                raise InputError(f"{config.name} is a game of several players, and this needs one.")
            if config.takes_snapshots:
                self.env = Snapshotting(self._built, config.short_name, args)
            self._adopt(spec or self._describe())
        except BaseException:
            self._built.close()  # a simulator that exists once could not be opened again
            raise

    def reset(self, seed: int, row: np.ndarray) -> None:
        """Starts an episode, and writes its first observation into `row`."""
        if not self._seeded:
            self.env.observation_space.seed(seed)
            self.env.action_space.seed(seed)
        skip_seed = self._seeded and self._seed_once
        self._seeded = True
        if self._goal is not None:
            self._goal.forget()
        observation, info = self.env.reset(seed=None if skip_seed else seed)
        self._write(observation, info, row, "reset")

    def step(self, action: np.ndarray, row: np.ndarray) -> Step:
        """Takes one step, and writes the observation after it into `row`."""
        observation, reward, terminated, truncated, info = self.env.step(
            self.spec.actions.decode(action)
        )
        self._write(observation, info, row, "step", terminated)
        if self._statistics.raw_reward is not None:
            reward = self._statistics.raw_reward
        reward = float(reward) if isinstance(reward, float) else self._number(reward, "the reward")
        if not math.isfinite(reward):
            raise NotFiniteError(f"The step of {self.config.name} gave the reward {reward}.")
        end = (End.TERMINATED if terminated else 0) | (End.TRUNCATED if truncated else 0)
        success: bool | str | None = (
            self._judge_step(observation, info or {}) if self._judges_steps else None
        )
        if self.config.success_on_termination:
            success = bool(terminated)
        if not (info or self._logged):
            return reward, end, success, []
        for key in self._success_keys:
            if info and key in info:
                success = info[key] is not None and bool(self._number(info[key], f"info[{key!r}]"))
                break
        return reward, end, success, [loggable(info.get(key)) for key in self._logged]

    def probe_goals(self, needs: GoalNeeds) -> Spec:
        """Its spec, with as much as `needs` asks to know of the environment's `compute_reward`."""
        if self._trial is None:  # it was opened with a spec, by a run that has probed it
            return self.spec
        if self.spec.info_goal:  # compute_reward is about goals in the observation
            return self.spec
        observation, info = self._trial
        findings = probe_goals(
            self._built, self.config.name, observation, info, self._reports_success(), needs
        )
        return self.spec.with_goals(findings)

    def adopt_goals(self, spec: Spec) -> None:
        """Takes over what another spec knows of `compute_reward`."""
        self.spec = self.spec.with_goals(spec.goal_findings)
        self._set_up_judge()

    def judge_goals(self, achieved: np.ndarray, desired: np.ndarray, info: np.ndarray) -> Verdicts:
        """What the environment makes of stored steps with other goals. It is a `Judge`."""
        assert self._judge
        return self._judge.judge(achieved, desired, info)

    def render(self, goals: list[Marker]) -> np.ndarray:
        """A picture of the environment, with `goals` drawn into it."""
        return draw(self.env, goals)

    def snapshot(self) -> bytes:
        """The environment's state, for `restore`."""
        blob = bytes(self.env.snapshot())
        if self._goal is None:
            return blob
        return codec.pack("snapshot", {"environment": blob, "goal": self._goal.goal})

    @property
    def draws_globally(self) -> bool:
        """Whether its noise depends on what else runs in this process."""
        return bool(self.env.draws_globally)

    def restore(self, blob: bytes, seed: int | None = None) -> Any:
        """Goes back to a snapshot, and returns its observation. A `seed` gives it other noise."""
        if self._goal is not None:
            parts = codec.unpack("snapshot", blob)
            self._goal.goal = parts["goal"]
            blob = parts["environment"]
        observation = self.env.restore(blob)
        if seed is not None:
            self.env.reseed(seed)
        self._seeded = True
        return observation

    def write_restored(self, observation: Any, row: np.ndarray) -> None:
        """Writes the observation that `restore` returned into `row`."""
        info = {} if self._goal is None else self._goal.complete({})
        self.spec.observations.encode(observation, info, row)

    def statistics(self) -> Weights:
        """The running statistics of its wrappers."""
        return self._statistics.read()

    def load_statistics(self, statistics: Weights, raw_rewards: bool) -> None:
        """Sets its wrappers' statistics. With `raw_rewards`, steps give unnormalised rewards."""
        self._statistics.load(statistics)
        if raw_rewards:
            self._statistics.spy_on_rewards()
        else:
            self._statistics.stop_spying()

    def close(self) -> None:
        """Closes the environment and its renderer."""
        self._statistics.stop_spying()
        self.env.close()
        release_renderer(self.env)

    def _adopt(self, spec: Spec) -> None:
        self.spec = spec
        self._statistics = WrapperStatistics(self._built, spec.wrapper_statistics)
        self._goal = GoalMemory(spec.info_goal.key) if spec.info_goal else None
        self._mask_method = None
        if spec.mask_key:
            self._mask_method = mask_method(self._built, self.config.mask_method)
        self._expects_no_mask = bool(spec.actions.shape.choices) and not spec.mask_key
        self._set_up_judge()

    def _set_up_judge(self) -> None:
        contract = self.spec.goal_contract
        self._judge: GoalJudge | None = None
        self._judges_steps = False
        if contract:
            self._judge = GoalJudge(self._built, contract, self.spec.observations.info_layout)
            self._judges_steps = bool(self.spec.goal_info) or not contract.reports_success

    def _judge_step(self, observation: Any, info: Mapping[str, Any]) -> str | None:
        """Whether the step reached its goal, if `info` cannot be expected to say."""
        assert self._judge and self.spec.goal_contract
        if self.spec.goal_info:
            self._judge.check_kept(observation, info)
        if self.spec.goal_contract.reports_success:
            return None
        reached = self._judge.succeeded(observation, info)
        if reached is None:
            return None
        return GOAL_REACHED if reached else GOAL_MISSED

    def _write(
        self, observation: Any, info: Any, row: np.ndarray, call: str, terminated: bool = False
    ) -> None:
        # Nothing is chosen in a terminal state, where a mask method may not even work.
        if self._mask_method is not None and not terminated:
            info = {self.spec.mask_key: self._mask_method(), **(info or {})}
        elif info and self._expects_no_mask and self.config.mask_key in info:
            self._warn_of_late_mask()
        if self._goal is not None:
            info = self._goal.complete(info)
        layout = self.spec.observations
        layout.encode(observation, info or {}, row)
        if not layout.is_finite(row):
            raise NotFiniteError(
                f"The {call} of {self.config.name} gave {layout.first_not_finite(row)}."
            )

    def _warn_of_late_mask(self) -> None:
        self._expects_no_mask = False
        log.warning(
            "%s gave an action mask in info[%r], but none at its first reset, so the mask is "
            "ignored and forbidden actions may be played. Give it at every reset too.",
            self.config.name,
            self.config.mask_key,
        )

    def _number(self, value: Any, what: str) -> float:
        try:
            return float(value.item() if hasattr(value, "item") else value)
        except (TypeError, ValueError):
            raise InputError(
                f"The step of {self.config.name} gave {value!r} as {what}, which is not one number."
            ) from None

    def _describe(self) -> Spec:
        """Tries one reset and one step, so that a mismatch shows before any training."""
        env = self._built
        config = self.config
        if isinstance(env, GameEnv):  # a `GameSimulator` plays it
            return describe_game(env, config)
        candidates = read_candidates(env)
        observation, info = self._trial_reset()

        space = readable_space(env.observation_space, config.name)
        spec = Spec(config.name, space, config.bounded(env.action_space))
        spec = replace(
            spec,
            mask_key=config.mask_key if self._has_mask(spec, observation, info) else "",
            fps=float(env.metadata.get("render_fps") or 0) or None,
            info_goal=find_info_goal(config, self.innermost, space, info),
        )
        self._adopt(spec)
        layout = spec.observations
        rows = np.zeros((2, layout.width), layout.dtype)
        self._write(observation, info, rows[0], "reset")
        self._trial_step(rows)
        if spec.info_goal:
            has_success = self._reports_success()
            radius = info_goal_radius(
                config, spec.info_goal, self.innermost, rows[0], layout, has_success
            )
            spec = replace(spec, goal_radius=radius)

        if config.check_bounds:
            for row in rows:
                layout.check_bounds(row)
        if config.args.get("render_mode") == "rgb_array":
            self.render([])
        return replace(spec, wrapper_statistics=find_running(candidates, read_candidates(env)))

    def _reports_success(self) -> bool:
        """Whether the trial step's `info` said if the episode was a success."""
        assert self._trial
        _, info = self._trial
        return any(key in info for key in self._success_keys)

    def _has_mask(self, spec: Spec, observation: Any, info: Mapping[str, Any]) -> bool:
        if not spec.actions.shape.choices:
            return False
        key = self.config.mask_key
        if key in info or (isinstance(observation, Mapping) and key in observation):
            return True
        if self.config.mask_method is None and mask_method(self._built):
            log.warning(
                "%s has action_masks(), but env.mask_method is None, as it is for runs that were "
                "stored without that setting. So forbidden actions may be played.",
                self.config.name,
            )
        return mask_method(self._built, self.config.mask_method) is not None

    def _trial_reset(self) -> tuple[Any, dict[str, Any]]:
        try:
            inspect.signature(self._built.unwrapped.reset).bind(seed=0)
        except TypeError:
            raise InputError(
                f"The reset of {self.config.name}, a gymnasium.Env, must take seed and options. "
                "A class with the old API should not derive from Gymnasium's."
            ) from None
        result = self._built.reset(seed=0)
        self._check_result(result, "reset", "observation, info")
        return result[0], result[1] or {}

    def _trial_step(self, rows: np.ndarray) -> None:
        """Plays an action that is allowed in `rows[0]`, and writes what follows into `rows[1]`."""
        shape = self.spec.actions.shape
        action = np.zeros(shape.width, np.float32)
        mask = self.spec.observations.mask(rows)
        if mask is not None:
            action[shape.continuous :] = first_allowed(mask[0], shape.choices)
        result = self._built.step(self.spec.actions.decode(action))
        self._check_result(result, "step", "observation, reward, terminated, truncated, info")
        observation, reward, terminated, _, info = result
        self._write(observation, info, rows[1], "step", terminated)
        self._number(reward, "the reward")
        self._trial = (observation, dict(info or {}))

    def _check_result(self, result: Any, call: str, expected: str) -> None:
        whole = isinstance(result, tuple | list) and len(result) == expected.count(",") + 1
        if not whole or not isinstance(result[-1], Mapping | None):
            raise InputError(
                f"The {call} of {self.config.name}, a gymnasium.Env, must return ({expected}), "
                f"not {result!r:.80}. A class with the old API should not derive from Gymnasium's."
            )


def loggable(value: Any) -> float | str | None:
    """A value of `info` as a number or as text, for episodes.csv."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, np.ndarray | np.generic) and value.size == 1:
        value = value.item()
    return float(value) if isinstance(value, int | float) else str(value)
