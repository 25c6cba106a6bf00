"""An adapter for environments written for the `gym` package, before or after its change of API."""

import inspect
from typing import Any, SupportsFloat

import gymnasium
import numpy as np
from gymnasium import spaces

from rl_coach_lite.core.spaces import unsupported

# The optional methods by which an environment tells of its goals, masks, picture and keys.
_FORWARDED = frozenset(
    {
        "compute_reward",
        "compute_terminated",
        "compute_truncated",
        "action_masks",
        "goal_to_pixel",
        "keyboard",
        "get_keys_to_action",
    }
)
_RENAMED_METADATA = {"render.modes": "render_modes", "video.frames_per_second": "render_fps"}


class OldGym(gymnasium.Env[Any, Any]):
    """A `gymnasium.Env` around an environment of gym 0.26, or of the API before it.

    The earlier API has `seed()`, a bare `reset()`, a four-value `step` and `render(mode)`.
    """

    def __init__(self, inner: Any, action_space: gymnasium.Space[Any] | None = None) -> None:
        self.inner = inner
        if action_space is None:
            action_space = inner.action_space
        self.observation_space = _convert_space(inner.observation_space)
        self.action_space = _convert_space(action_space)
        metadata = getattr(inner, "metadata", {})
        self.metadata = {_RENAMED_METADATA.get(key, key): metadata[key] for key in metadata}
        self.render_mode = getattr(inner, "render_mode", None)
        if self._render_takes_mode():
            self.render_mode = "rgb_array"
        self._reset_takes_seed = "seed" in inspect.signature(self.innermost.reset).parameters

    def __getattr__(self, name: str) -> Any:
        if name in _FORWARDED:
            return getattr(self.inner, name)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    @property
    def innermost(self) -> Any:
        """The environment inside all of gym's wrappers, whose signatures say nothing."""
        return getattr(self.inner, "unwrapped", self.inner)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Seeds and resets the environment in the way that it knows."""
        super().reset(seed=seed)
        if not self._reset_takes_seed:
            if seed is not None and hasattr(self.inner, "seed"):
                self.inner.seed(seed)
            result = self.inner.reset()
        elif options:
            result = self.inner.reset(seed=seed, options=options)
        else:
            result = self.inner.reset(seed=seed)
        if self._has_info(result):
            return result
        return result, {}

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        """Steps the environment, and splits a single `done` into terminated and truncated."""
        result = self.inner.step(action)
        if len(result) != 4:
            return result
        observation, reward, done, info = result
        info = info or {}
        truncated = bool(done and info.get("TimeLimit.truncated"))
        terminated = bool(done) and not truncated
        return observation, reward, terminated, truncated, info

    def render(self) -> np.ndarray | None:
        """The current frame, or None if the environment cannot give one."""
        if self._render_takes_mode():
            return self.inner.render(mode="rgb_array")
        if not hasattr(self.inner, "render"):
            return None
        try:
            return self.inner.render()
        except NotImplementedError:  # gym.Env's own
            return None

    def close(self) -> None:
        """Closes the environment, if it can be closed."""
        if hasattr(self.inner, "close"):
            self.inner.close()

    def _render_takes_mode(self) -> bool:
        for env in (self.inner, self.innermost):
            render = getattr(env, "render", None)
            if callable(render) and "mode" in inspect.signature(render).parameters:
                return True
        return False

    def _has_info(self, result: Any) -> bool:
        """Whether a reset gave (observation, info), and not an observation that is such a pair."""
        if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)):
            return False
        if not isinstance(self.observation_space, spaces.Tuple):
            return True
        last_part = self.observation_space[-1]
        return not (isinstance(last_part, spaces.Dict) and result[1].keys() == last_part.keys())


def _convert_space(space: Any) -> gymnasium.Space[Any]:
    """Gymnasium's equal of one of gym's spaces. They are told by name, so gym is not imported."""
    if isinstance(space, gymnasium.Space):
        return space
    class_names = {base.__name__ for base in type(space).__mro__}
    if "Box" in class_names:
        return spaces.Box(space.low, space.high, space.shape, space.dtype)
    if "Discrete" in class_names:
        return spaces.Discrete(space.n, start=getattr(space, "start", 0))
    if "MultiDiscrete" in class_names:
        return spaces.MultiDiscrete(space.nvec, space.dtype)
    if "MultiBinary" in class_names:
        return spaces.MultiBinary(space.n)
    if "Text" in class_names:
        return spaces.Text(space.max_length, min_length=space.min_length)
    if "Tuple" in class_names:
        return spaces.Tuple([_convert_space(part) for part in space.spaces])
    if "Dict" in class_names:
        return spaces.Dict([(key, _convert_space(part)) for key, part in space.spaces.items()])
    raise unsupported(space)
