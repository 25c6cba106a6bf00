"""A wrapper that lets agents, which emit arrays, drive an environment that takes objects."""

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.wrappers import TransformAction

from rl_coach_lite.core.errors import InputError
from rl_coach_lite.environments.making import adapt


class ActionAdapter(TransformAction[Any, Any, Any]):
    """Wraps an environment whose actions are objects of its own, so that it takes arrays.

    Args:
        env: A Gymnasium environment, or one with the old `gym` API.
        to_action: Makes the environment's own action from a value of `space`.
        space: The action space that agents see. By default it is a `Box` with the `low` and
            `high` of the environment's action space.

    Raises:
        InputError: No `space` is given, and the environment's has no `low` and `high`.

    Example:
        ```python
        env = ActionAdapter(Robot(), lambda array: Command(speed=array[0], turn=array[1]))
        ```
    """

    def __init__(
        self, env: Any, to_action: Callable[[Any], Any], space: gymnasium.Space[Any] | None = None
    ) -> None:
        if space is None:
            own_space: Any = getattr(env, "action_space", None)
            if not (hasattr(own_space, "low") and hasattr(own_space, "high")):
                raise InputError(
                    f"The action space of {type(env).__name__} has no low and high. Give "
                    "ActionAdapter the space of what to_action takes, such as a Box."
                )
            space = spaces.Box(np.float32(own_space.low), np.float32(own_space.high))
        gymnasium.utils.RecordConstructorArgs.__init__(self, to_action=to_action, space=space)
        super().__init__(adapt(env, space), to_action, space)
