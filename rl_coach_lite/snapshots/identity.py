"""What tells one environment from another, in any process and folder."""

import re
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

import numpy as np

from rl_coach_lite.snapshots import kinds


def _describe(value: Any) -> str:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return "{" + ", ".join(sorted(f"{key}: {_describe(value[key])}" for key in value)) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_describe, value)) + "]"
    if isinstance(value, PurePath):
        return repr(str(value))
    if isinstance(value, str | int | float | bytes | None):
        return repr(value)
    return getattr(value, "__name__", type(value).__name__)  # a repr may hold an address


def _layer(env: Any) -> str:
    limit = vars(env).get("_max_episode_steps")
    return type(env).__name__ + ("" if limit is None else f"({limit})")


def describe_args(args: Mapping[str, Any]) -> str:
    return ", ".join(
        f"{key}={_describe(args[key])}" for key in sorted(args) if key != "render_mode"
    )


def identify(env: Any, name: str, args: Mapping[str, Any]) -> dict[str, str]:
    shown = describe_args(args)
    name = re.sub(r"^.*[/\\](?=[^/\\]*\.py:)", "", name)
    identity = {
        "name": f"{name}({shown})" if shown else name,
        "observation space": str(env.observation_space),
        "action space": str(env.action_space),
    }
    layers = []
    while env is not None:
        if not kinds.is_transparent(env):
            layers.append(_layer(env))
        env = kinds.inner(env)
    return {**identity, "layers": " > ".join(layers)}
