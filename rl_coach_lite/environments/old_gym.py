"""Environments written for the `gym` package, before or after its change of API."""

import inspect
from typing import Any, SupportsFloat

import gymnasium
import numpy as np
from gymnasium import spaces

from rl_coach_lite.core.spaces import unsupported


def _convert(space: Any) -> gymnasium.Space[Any]:
    if isinstance(space, gymnasium.Space):
        return space
    kinds = {kind.__name__ for kind in type(space).__mro__}
    if "Box" in kinds:
        return spaces.Box(space.low, space.high, space.shape, space.dtype)
    if "Discrete" in kinds:
        return spaces.Discrete(space.n, start=getattr(space, "start", 0))
    if "MultiDiscrete" in kinds:
        return spaces.MultiDiscrete(space.nvec, space.dtype)
    if "MultiBinary" in kinds:
        return spaces.MultiBinary(space.n)
    if "Tuple" in kinds:
        return spaces.Tuple([_convert(part) for part in space.spaces])
    if "Dict" in kinds:
        return spaces.Dict([(key, _convert(part)) for key, part in space.spaces.items()])
    raise unsupported(space)


class OldGym(gymnasium.Env[Any, Any]):
    """Accepts `seed()` with a bare `reset()` and a four-value step, or gym 0.26's own API."""

    def __init__(self, inner: Any, action_space: gymnasium.Space[Any] | None = None) -> None:
        self.inner = inner
        self.observation_space = _convert(inner.observation_space)
        self.action_space = _convert(inner.action_space if action_space is None else action_space)
        self.metadata = dict(getattr(inner, "metadata", {}))
        self.render_mode = getattr(inner, "render_mode", None)
        innermost = getattr(inner, "unwrapped", inner)
        self._reset_takes_seed = "seed" in inspect.signature(innermost.reset).parameters

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        if self._reset_takes_seed:
            result = self.inner.reset(seed=seed, **({"options": options} if options else {}))
        else:
            if seed is not None and hasattr(self.inner, "seed"):
                self.inner.seed(seed)
            result = self.inner.reset()
        return result if self._has_info(result) else (result, {})

    def _has_info(self, result: Any) -> bool:
        if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)):
            return False
        space = self.observation_space
        is_pair = isinstance(space, spaces.Tuple) and isinstance(space[-1], spaces.Dict)
        return not (is_pair and result[1].keys() == space[-1].keys())  # type: ignore[index]

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        result = self.inner.step(action)
        if len(result) != 4:
            return result
        observation, reward, done, info = result
        truncated = bool(done and info and info.get("TimeLimit.truncated"))
        return observation, reward, bool(done) and not truncated, truncated, info or {}

    def render(self) -> np.ndarray | None:
        takes_mode = "mode" in inspect.signature(self.inner.render).parameters
        return self.inner.render(mode="rgb_array") if takes_mode else self.inner.render()

    def close(self) -> None:
        if hasattr(self.inner, "close"):
            self.inner.close()
