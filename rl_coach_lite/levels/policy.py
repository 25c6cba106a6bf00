"""`Policy`: trained levels that act on the observations that a user's own loop gives them."""

from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import VectorEnv

from rl_coach_lite.core.batches import is_batch, split_infos, split_observations
from rl_coach_lite.core.errors import InputError, unknown
from rl_coach_lite.core.jobs import Phase, Weights
from rl_coach_lite.core.observations import ObservationLayout
from rl_coach_lite.core.skill_use import SkillUse
from rl_coach_lite.core.spaces import assemble
from rl_coach_lite.environments.fed import FedEnvironment
from rl_coach_lite.environments.masks import MASK_METHOD
from rl_coach_lite.environments.spec import Spec
from rl_coach_lite.environments.statistics import restore_wrappers, statistics_in
from rl_coach_lite.levels.binding import bind_levels, naming
from rl_coach_lite.levels.config import Level
from rl_coach_lite.levels.controllers import Controller, new_skill_counts
from rl_coach_lite.levels.level_env import LevelEnv
from rl_coach_lite.levels.skill_numbers import SkillNumbers
from rl_coach_lite.levels.stack import Stack


def load_levels(
    levels: Mapping[str, Level], spec: Spec, weights: Sequence[Weights], steps: int
) -> list[Controller]:
    """A controller for each level, top first, that acts as it did `steps` into its run."""
    controllers = bind_levels(levels, spec)
    for controller, own_weights in zip(controllers, weights, strict=True):
        controller.load(own_weights, steps)
    return controllers


class Policy:
    """Every level of a trained agent, with its filters and action scaling. `load` gives one.

    It keeps each level's directive and recurrent state from one `act` to the next, so call `reset`
    when an episode starts.

    Attributes:
        observation_space: That of the environment that it was trained in.
        action_space: Likewise.
    """

    def __init__(
        self,
        levels: Mapping[str, Level],
        spec: Spec,
        weights: Sequence[Weights],
        steps: int,
        mask_method: str | None = MASK_METHOD,
    ) -> None:
        self.observation_space = spec.observation_space
        self.action_space = spec.action_space
        self._spec = spec
        self._given_layout = ObservationLayout(spec.observation_space)
        self._info_keys = [spec.mask_key] if spec.mask_key else []
        if spec.info_goal:
            self._info_keys.append(spec.info_goal.key)
        self._mask_method = mask_method
        self._wrapper_statistics = statistics_in(weights[0])
        self._controllers = load_levels(levels, spec, weights, steps)
        self._skill_counts = new_skill_counts(self._controllers)
        self._rng = np.random.default_rng()
        self._has_acted = False  # since the last reset
        self._is_batched = False
        self._first_goals: list[Any] = []  # they wait for `act` to show the size of the batch
        self._start(size=1)

    def reset(self, seed: int | None = None, *, rows: Any = None, goal: Any = None) -> None:
        """Starts an episode: the next observation is taken for its first.

        Args:
            seed: Makes the draws of `act(deterministic=False)` repeatable.
            rows: In a batch, the environments that start anew: their indices, or a boolean for
                each environment. By default, all of them.
            goal: The goal of the episodes that start, in place of `info["goal"]`. For a policy
                from logs without goals, that is any observation. It may also be a batch, with a
                goal for each environment that starts anew.

        Raises:
            InputError: The goal does not fit, or this policy takes none.
        """
        goals = [] if goal is None else self._split_goals(goal)
        if seed is not None:
            self._rng = np.random.default_rng(seed)
        if rows is None:
            self._start(len(goals) if len(goals) > 1 else self._environment.size)
            self._first_goals = goals
            return
        if self._has_acted:
            self._environment.end_episodes(self._indices(rows))
        elif goals:
            self._hand_out_first_goals()
        if goals:
            self._environment.set_goals(self._indices(rows), goals)

    def act(
        self,
        observation: Any,
        deterministic: bool = True,
        info: Mapping[str, Any] | Sequence[Mapping[str, Any]] | None = None,
        *,
        batched: bool | None = None,
    ) -> Any:
        """The next action for the environment, or a batch of them for a batch of observations.

        Args:
            observation: As an environment gives it, or a batch as a Gymnasium vector environment
                does. Each row of a batch has its own directives and recurrent state.
            deterministic: Act greedily. Otherwise explore, as at the end of training.
            info: The environment's, or for a batch the vector environment's or a list. It is read
                only for an action mask, and for a goal, which is kept until the next `reset`.
            batched: Whether `observation` is a batch. By default its shape tells, and a batch of
                one row counts as a single observation, unless the last call was given a batch.

        Raises:
            InputError: The observation does not fit its space, a mask or a goal is missing, or no
                skill may start.
        """
        layout = self._given_layout
        if batched is None:
            batched = is_batch(observation, layout, fewest_rows=1 if self._is_batched else 2)
        if batched:
            observations = split_observations(observation, layout)
            infos = split_infos(info, self._info_keys, len(observations))
        else:
            observations = [observation]
            infos = [info or {}]  # type: ignore[list-item]
        if self._spec.mask_key:
            for single, single_info in zip(observations, infos, strict=True):
                self._spec.observations.require_mask(single, single_info)
        if len(observations) != self._environment.size:
            self._resize(len(observations))

        self._hand_out_first_goals()
        self._environment.feed(observations, infos)
        if self._has_acted:
            self._stack.receive()
        self._has_acted = True
        self._is_batched = batched
        self._stack.top.set_phase(Phase.TEST if deterministic else Phase.TRAIN, self._rng)
        try:
            self._stack.send()
        except InputError:
            # Some levels have decided and others have not, so all begin anew at the next call.
            self._stack.reset()
            self._has_acted = False
            raise

        rows = self._environment.actions
        if not batched:
            return self._spec.actions.decode(rows[0])
        leaves = iter(self._spec.actions.decode_leaves(rows))
        return assemble(self.action_space, leaves.__next__)

    @property
    def directives(self) -> dict[str, np.ndarray]:
        """What each level was obeying at the last `act`, by level name; for a batch, row by row.

        The array of a level of skills holds the skill's number, and has the skill's `name`.
        """
        if not self._has_acted:
            return {}
        rows = slice(None) if self._is_batched else 0
        directives: dict[str, np.ndarray] = {}
        for level in self._stack.levels:
            directive = level.directive[rows].copy()
            if level.rule.names:
                directives[level.name] = SkillNumbers.of(directive, level.rule.names)
            elif level.rule.width:
                directives[level.name] = directive
        return directives

    @property
    def skills(self) -> dict[str, dict[str, SkillUse]]:
        """Each skill's `share`, `duration` and `success` since loading, by level and skill name.

        A turn counts once `act` has seen it end.
        """
        return {level: counts.uses() for level, counts in self._skill_counts.items()}

    def restore_wrappers(self, env: gymnasium.Env[Any, Any] | VectorEnv[Any, Any, Any]) -> None:
        """Gives wrappers such as Gymnasium's `NormalizeObservation` the statistics of training.

        Args:
            env: A new environment, with the wrappers that the policy was trained behind. In a
                vector environment they may lie around it, or around each row of a `SyncVectorEnv`.

        Raises:
            InputError: It lacks a wrapper that normalised the observations in training.
        """
        restore_wrappers(env, self._spec.wrapper_statistics, self._wrapper_statistics)

    def as_env(self, level: str | int, env: gymnasium.Env[Any, Any]) -> LevelEnv:
        """A level and those below it as an environment, whose action is the level's directive.

        Args:
            level: Its name, or its index from the top.
            env: The environment in which the levels act, greedily.
        """
        names = [controller.name for controller in self._controllers]
        if level not in names and level not in range(len(names)):
            raise unknown("level", str(level), names)
        sees_the_same = env.observation_space.shape == self.observation_space.shape
        if not sees_the_same or env.action_space.shape != self.action_space.shape:
            raise InputError(f"{env} does not have the spaces of {self._spec.name}.")
        self.restore_wrappers(env)
        first = names.index(level) if isinstance(level, str) else level
        return LevelEnv(env, self._spec, self._controllers[first:], self._mask_method)

    def _split_goals(self, goal: Any) -> list[Any]:
        """A list with one goal, or with those of a batch. Refuses any that does not fit."""
        info_goal = self._spec.info_goal
        if info_goal is None:
            raise InputError(
                "This policy takes no goal at a reset: it seeks none, or reads it from the "
                "observation's 'desired_goal'."
            )
        space = self.observation_space if info_goal.is_observation else info_goal.space
        layout = ObservationLayout(space)
        goals = [goal]
        if is_batch(goal, layout, fewest_rows=1):
            goals = split_observations(goal, layout)
        row = np.empty(layout.width, layout.dtype)
        for each in goals:
            with naming("The goal does not fit"):
                layout.encode(each, {}, row)
            if not layout.is_finite(row):
                raise InputError(f"The goal has {layout.first_not_finite(row)}.")
        return goals

    def _hand_out_first_goals(self) -> None:
        if self._first_goals:
            self._environment.set_goals(np.arange(self._environment.size), self._first_goals)
            self._first_goals = []

    def _start(self, size: int) -> None:
        self._environment = FedEnvironment(self._spec, size)
        self._stack = Stack(self._controllers, self._environment, record=False)
        self._stack.count_skills(self._skill_counts)
        self._has_acted = False

    def _resize(self, size: int) -> None:
        remembers = any(level.state or level.rule.width for level in self._controllers)
        if self._has_acted and remembers:
            raise InputError(
                f"The policy is in the middle of {self._environment.size} episode(s), and was "
                f"given {size} observation(s). Call reset() to start others."
            )
        self._start(size)

    def _indices(self, rows: Any) -> np.ndarray:
        size = self._environment.size
        chosen = np.atleast_1d(rows)
        try:
            return np.arange(size)[chosen if chosen.size else []]
        except IndexError:
            raise InputError(
                f"rows must be indices below {size}, or {size} booleans, not {rows!r:.80}."
            ) from None
