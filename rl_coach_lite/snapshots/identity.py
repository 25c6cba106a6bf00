"""Describes an environment in words that are the same in any process and folder.

A snapshot carries this description, and restores only into an environment that has the same.
"""

import re
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

import numpy as np

from rl_coach_lite.snapshots import kinds

_FOLDER_OF_FILE = re.compile(r"^.*[/\\](?=[^/\\]*\.py:)")
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")


def identify(env: Any, name: str, args: Mapping[str, Any]) -> dict[str, str]:
    """The environment's name with its arguments, its spaces, and its wrappers."""
    name = _FOLDER_OF_FILE.sub("", name)
    if arguments := describe_args(args):
        name = f"{name}({arguments})"
    return {
        "name": name,
        "observation space": _describe_space(env.observation_space),
        "action space": _describe_space(env.action_space),
        "layers": _describe_layers(env),
    }


def describe_args(args: Mapping[str, Any]) -> str:
    """Keyword arguments as text, in a fixed order and without `render_mode`."""
    keys = sorted(key for key in args if key != "render_mode")
    return ", ".join(f"{key}={_describe_value(args[key])}" for key in keys)


def _describe_space(space: Any) -> str:
    # MiniGrid's mission space prints a function, with its address in this process.
    return _ADDRESS.sub("", str(space))


def _describe_layers(env: Any) -> str:
    layers = []
    while env is not None:
        if not kinds.is_transparent(env):
            layer = type(env).__name__
            time_limit = vars(env).get("_max_episode_steps")
            layers.append(layer if time_limit is None else f"{layer}({time_limit})")
        env = kinds.wrapped_by(env)
    return " > ".join(layers)


def _describe_value(value: Any) -> str:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        items = sorted(f"{key}: {_describe_value(value[key])}" for key in value)
        return "{" + ", ".join(items) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_describe_value, value)) + "]"
    if isinstance(value, PurePath):
        return repr(str(value))
    if isinstance(value, str | int | float | bytes | None):
        return repr(value)
    return getattr(value, "__name__", type(value).__name__)  # a repr may hold an address
