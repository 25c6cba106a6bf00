"""`LevelEnv`: a trained level and those below it, as a Gymnasium environment."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np

from rl_coach_lite.core.actions import ActionLayout
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.transitions import End
from rl_coach_lite.environments.fed import FedEnvironment
from rl_coach_lite.environments.masks import mask_method
from rl_coach_lite.environments.spec import Spec
from rl_coach_lite.levels.controllers import Controller
from rl_coach_lite.levels.stack import Stack


class LevelEnv(gymnasium.Env[Any, Any]):
    """An environment whose action is a level's directive. `Policy.as_env` gives one.

    One step lasts until the level hands back, and earns the summed reward. `info` gains `duration`
    in primitive steps, and `reached`. The top level takes no directive: its one action, 0, lets it
    make one decision. If the level's skills have start rules, `info` also gains their
    `action_mask`.
    """

    def __init__(
        self,
        env: gymnasium.Env[Any, Any],
        spec: Spec,
        controllers: Sequence[Controller],
        mask_method_name: str | None,
    ) -> None:
        self._env = env
        self._spec = spec
        self._mask_method = mask_method(env, mask_method_name) if spec.mask_key else None
        self._bottom = FedEnvironment(spec, size=1)
        self._stack = Stack(controllers, self._bottom, record=False)
        self._directives = ActionLayout(controllers[0].rule.space)
        directive = controllers[0].level.directive
        self._is_top = directive is None or not directive.from_above
        self.observation_space = env.observation_space
        self.action_space = self._directives.space
        self.render_mode = env.render_mode
        self.metadata = {
            **env.metadata,
            "render_modes": [env.render_mode] if env.render_mode else [],
        }

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Resets the environment and the levels."""
        super().reset(seed=seed)
        observation, info = self._env.reset(seed=seed, options=options)
        masked_info = self._with_mask(info)
        self._spec.observations.require_mask(observation, masked_info)
        self._bottom.feed([observation], [masked_info])
        self._stack.reset()
        return observation, self._with_own_mask(info)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Gives the level a directive, and steps the environment until the level hands back.

        Raises:
            InputError: The action has another shape than the action space, is not finite, or is
                not among its choices, or may not start here. No step has then been taken.
        """
        try:
            directives: np.ndarray | None = self._directives.encode(action, clip=False)[None]
        except InputError as error:
            raise InputError(f"Level {self._stack.top.name!r} was given {error}") from None
        total_reward = 0.0
        duration = 0
        while True:
            self._stack.send(directives)
            directives = None
            primitive_action = self._spec.actions.decode(self._bottom.actions[0])
            observation, reward, terminated, truncated, info = self._env.step(primitive_action)
            total_reward += float(reward)
            duration += 1
            # In a terminal state, a mask method may not work.
            self._bottom.feed([observation], [info if terminated else self._with_mask(info)])
            if terminated or truncated:
                self._bottom.end_episodes(0)
            handback = self._stack.receive()
            top_decides_again = self._is_top and len(self._stack.top.waiting) > 0
            if handback is not None or top_decides_again:
                break
        reached = handback is not None and bool(handback.end[0] & End.REACHED)
        info = self._with_own_mask({**info, "duration": duration, "reached": reached})
        return observation, total_reward, bool(terminated), bool(truncated), info

    def render(self) -> Any:
        """The environment's picture."""
        return self._env.render()

    def close(self) -> None:
        """Closes the environment."""
        self._env.close()

    def _with_own_mask(self, info: dict[str, Any]) -> dict[str, Any]:
        mask = self._stack.top.rule.mask(self._bottom.observation)
        return info if mask is None else {**info, "action_mask": mask[0].astype(np.int8)}

    def _with_mask(self, info: dict[str, Any]) -> dict[str, Any]:
        if self._mask_method is None:
            return info
        return {self._spec.mask_key: self._mask_method(), **info}
