"""Lets agents, which emit arrays, drive an environment that takes objects."""

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.wrappers import TransformAction

from rl_coach_lite.core.errors import InputError
from rl_coach_lite.environments.making import adapt


class ActionAdapter(TransformAction[Any, Any, Any]):
    """`to_action` makes the environment's own action from a value of `space`.

    By default that is a `Box` with the `low` and `high` of the environment's action space.
    """

    def __init__(
        self, env: Any, to_action: Callable[[Any], Any], space: gymnasium.Space[Any] | None = None
    ) -> None:
        if space is None:
            own: Any = getattr(env, "action_space", None)
            if not (hasattr(own, "low") and hasattr(own, "high")):
                raise InputError(
                    f"The action space of {type(env).__name__} has no low and high. Give "
                    "ActionAdapter the space of what to_action takes, such as a Box."
                )
            space = spaces.Box(np.float32(own.low), np.float32(own.high))
        gymnasium.utils.RecordConstructorArgs.__init__(self, to_action=to_action, space=space)
        super().__init__(adapt(env, space), to_action, space)
