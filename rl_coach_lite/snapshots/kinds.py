"""What in an environment is state, what is constant, and what only draws."""

import enum
import inspect
import logging
import re
from pathlib import PurePath
from types import BuiltinFunctionType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

_LIBRARIES = ("gymnasium", "gymnasium_robotics", "ale_py", "gym", "rl_coach_lite")
_CONSTANTS = (
    ModuleType,
    type,
    enum.Enum,
    PurePath,
    logging.Logger,
    re.Pattern,
    np.dtype,
    np.ufunc,
    range,
)
_DRAWING = {"Surface", "Clock", "Font", "MujocoRenderer"}
_RESOURCE = ("close", "fileno", "__del__", "thisown")  # its integers may be handles
# By the name of a library's class, for it and its subclasses.
_NOT_STATE = {
    "Env": ("spec", "metadata", "render_mode"),
    "Wrapper": ("env", "_metadata", "_cached_spec", "_saved_kwargs"),
    "EzPickle": ("_ezpickle_args", "_ezpickle_kwargs"),
    "MujocoEnv": ("fullpath",),
    "BaseRobotEnv": ("fullpath",),
    "MazeEnv": ("tmp_xml_file_path",),
    "AtariEnv": ("_action_set",),
    "RecordEpisodeStatistics": ("episode_start_time", "time_queue"),
}


def from_library(kind: Any) -> bool:
    return str(kind.__module__).partition(".")[0] in _LIBRARIES


def _library_bases(kind: type) -> set[str]:
    return {base.__name__ for base in kind.__mro__ if from_library(base)}


def is_env(value: Any) -> bool:
    return all(callable(getattr(type(value), name, None)) for name in ("step", "reset"))


def is_space(value: Any) -> bool:
    return "Space" in _library_bases(type(value))


def inner(env: Any) -> Any:
    """What a wrapper of Gymnasium or gym wraps, or None."""
    return env.env if "Wrapper" in _library_bases(type(env)) else None


def is_transparent(env: Any) -> bool:
    """Whether this wrapper changes no step, so that only one side need have it."""
    return bool(_library_bases(type(env)) & {"HumanRendering", "RenderCollection", "Snapshotting"})


def is_drawing(value: Any) -> bool:
    kind = type(value)
    if kind is list and value:
        return type(value[0]).__name__ in _DRAWING and all(map(is_drawing, value))
    return kind.__name__ in _DRAWING and kind.__module__.startswith(("pygame", *_LIBRARIES))


def is_constant(value: Any) -> bool:
    if isinstance(value, FunctionType):
        return not value.__closure__ or from_library(value)
    if isinstance(value, BuiltinFunctionType):
        return isinstance(value.__self__, ModuleType | None)
    return isinstance(value, _CONSTANTS) or "MujocoModelNames" in _library_bases(type(value))


def is_helper(value: Any) -> bool:
    """Whether the object's attributes are all there is to it."""
    kind: Any = type(value)
    if kind is SimpleNamespace:
        return True
    return (
        hasattr(value, "__dict__")
        and kind.__new__ is object.__new__
        and not any(vars(base).get("__slots__") for base in kind.__mro__)
        and (is_env(value) or not any(hasattr(kind, name) for name in _RESOURCE))
    )


def has_state_methods(value: Any) -> bool:
    kind = type(value)
    if not (is_env(value) and hasattr(kind, "get_state") and hasattr(kind, "set_state")):
        return False
    try:  # MujocoEnv has a set_state(qpos, qvel)
        inspect.signature(value.get_state).bind()
        inspect.signature(value.set_state).bind(None)
    except (TypeError, ValueError):
        return False
    return True


def _is_method(member: Any) -> bool:
    return callable(member) and inspect.isroutine(member)  # a cached property is state


def not_state(kind: type) -> frozenset[str]:
    """Attributes that are neither saved nor overwritten. Methods are among them."""
    names = {name for base in _library_bases(kind) for name in _NOT_STATE.get(base, ())}
    names.update(name for name in dir(kind) if _is_method(getattr(kind, name, None)))
    if from_library(kind) and kind.__name__ in ("TaxiEnv", "CliffWalkingEnv"):
        names.add("P")  # large and fixed; FrozenLake's can be drawn at random
    return frozenset(names)
