"""A trained stack for use elsewhere: as a policy, or one of its levels as an environment."""

from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np

from rl_coach_lite.core.actions import ActionLayout
from rl_coach_lite.core.errors import InputError, unknown
from rl_coach_lite.core.jobs import Phase, Weights
from rl_coach_lite.core.transitions import End
from rl_coach_lite.environments.fed import FedEnvironment
from rl_coach_lite.environments.spec import Spec
from rl_coach_lite.levels.binding import bind_levels
from rl_coach_lite.levels.config import Level
from rl_coach_lite.levels.stack import Stack


class Policy:
    """Every level, with its filters and action scaling. Call `reset` when an episode starts."""

    def __init__(
        self, levels: Mapping[str, Level], spec: Spec, weights: Sequence[Weights], steps: int
    ) -> None:
        self.observation_space, self.action_space = spec.observation_space, spec.action_space
        self._levels, self._spec, self._weights, self._steps = levels, spec, weights, steps
        self._world, self._stack = self._build(0)
        self._rng = np.random.default_rng()
        self._started = False

    def reset(self, seed: int | None = None) -> None:
        """`seed` makes the draws of `act(deterministic=False)` repeatable."""
        if seed is not None:
            self._rng = np.random.default_rng(seed)
        self._stack.reset()
        self._started = False

    def act(
        self, observation: Any, deterministic: bool = True, info: Mapping[str, Any] | None = None
    ) -> Any:
        """The next primitive action. `info` is read only for an action mask."""
        self._world.feed(observation, info or {})
        if self._started:
            self._stack.receive()
        self._started = True
        self._stack.top.set_phase(Phase.TEST if deterministic else Phase.TRAIN, self._rng)
        self._stack.send()
        return self._world.action

    @property
    def directives(self) -> dict[str, np.ndarray]:
        """What each level was obeying at the last `act`, by level name."""
        levels = self._stack.levels if self._started else []
        return {lv.name: lv.directive[0].copy() for lv in levels if lv.rule.width}

    def as_env(self, level: str | int, env: gymnasium.Env[Any, Any]) -> "LevelEnv":
        """`level` and those below it, acting greedily in `env`. An action is a directive."""
        names = list(self._levels)
        if level not in names and level not in range(len(names)):
            raise unknown("level", str(level), names)
        if (env.observation_space.shape, env.action_space.shape) != (
            self.observation_space.shape,
            self.action_space.shape,
        ):
            raise InputError(f"{env} does not have the spaces of {self._spec.name}.")
        return LevelEnv(env, *self._build(names.index(level) if isinstance(level, str) else level))

    def _build(self, first: int) -> tuple[FedEnvironment, Stack]:
        world = FedEnvironment(self._spec)
        stack = Stack(bind_levels(self._levels, self._spec)[first:], world, record=False)
        stack.top.sync(self._weights[first:], self._steps)
        return world, stack


class LevelEnv(gymnasium.Env[Any, Any]):
    """One step lasts until the level hands back, and earns the summed reward.

    `info` gains `duration` in primitive steps, and `reached`. The top level takes no directive:
    its one action, 0, lets it make one decision.
    """

    def __init__(self, env: gymnasium.Env[Any, Any], world: FedEnvironment, stack: Stack) -> None:
        self._env, self._world, self._stack = env, world, stack
        self._layout = ActionLayout(stack.top.rule.space)
        self.observation_space, self.action_space = env.observation_space, self._layout.space
        directive = stack.top.controller.level.directive
        self._is_top = not (directive and directive.from_above)
        self.render_mode = env.render_mode
        self.metadata = {**env.metadata, "render_modes": [env.render_mode] * bool(env.render_mode)}

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        observation, info = self._env.reset(seed=seed, options=options)
        self._world.feed(observation, info)
        self._stack.reset()
        return observation, info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        stack, total, duration = self._stack, 0.0, 0
        directives: np.ndarray | None = np.asarray(action, np.float32).reshape(1, -1)
        while True:
            stack.send(directives)
            observation, reward, terminated, truncated, info = self._env.step(self._world.action)
            self._world.feed(observation, info, End.TRUNCATED * bool(terminated or truncated))
            handback, directives = stack.receive(), None
            total, duration = total + float(reward), duration + 1
            if handback or (len(stack.top.waiting) and self._is_top):
                break
        reached = handback is not None and bool(handback.end[0] & End.REACHED)
        info = {**info, "duration": duration, "reached": reached}
        return observation, total, bool(terminated), bool(truncated), info

    def render(self) -> Any:
        return self._env.render()

    def close(self) -> None:
        self._env.close()
