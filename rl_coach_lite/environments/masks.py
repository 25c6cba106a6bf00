"""Action masks: which of its discrete choices an environment allows in the present state."""

from collections.abc import Callable, Sequence
from typing import Any

import gymnasium
import numpy as np

MASK_METHOD = "action_masks"  # as for sb3-contrib


def mask_method(
    env: gymnasium.Env[Any, Any], name: str | None = MASK_METHOD
) -> Callable[[], Any] | None:
    """The method `name` of the outermost layer of `env` that has one, or None."""
    if name is None:
        return None
    if env.has_wrapper_attr(name):
        method = env.get_wrapper_attr(name)
    else:
        # An environment with the old gym API lies inside an adapter, not inside a wrapper.
        method = getattr(getattr(env.unwrapped, "inner", None), name, None)
    return method if callable(method) else None


def first_allowed(mask: np.ndarray, choices: Sequence[int]) -> list[int]:
    """The lowest index that a flat mask allows in each discrete entry, which has `choices` each."""
    parts = np.split(mask, np.cumsum(choices)[:-1])
    return [int(part.argmax()) for part in parts]
