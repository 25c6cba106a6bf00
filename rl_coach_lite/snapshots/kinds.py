"""Sorts the objects in an environment: which hold state, which are constant, which only draw.

Other libraries' classes are told by their names, so that none of them has to be imported.
"""

import enum
import inspect
import logging
import re
from pathlib import PurePath
from types import BuiltinFunctionType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

# Packages whose environments are known to stay plain data and to keep off the global generators.
_KNOWN_LIBRARIES = ("gymnasium", "gymnasium_robotics", "ale_py", "gym", "rl_coach_lite")
_CONSTANT_TYPES = (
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
_DRAWING_CLASSES = {"Surface", "Clock", "Font", "MujocoRenderer", "Renderer", "MjvCamera"}
_DRAWING_PACKAGES = ("pygame", "mujoco", *_KNOWN_LIBRARIES)
_TRANSPARENT_WRAPPERS = {"HumanRendering", "RenderCollection", "Snapshotting", "RewardIsSuccess"}
# A class with one of these owns a resource, so its integers may be handles.
_RESOURCE_MEMBERS = ("close", "fileno", "__del__", "thisown")
# By the name of a known library's class, for it and its subclasses.
_ATTRIBUTES_THAT_ARE_NOT_STATE = {
    "Env": ("spec", "metadata", "render_mode"),
    "Wrapper": ("env", "_metadata", "_cached_spec", "_saved_kwargs"),
    "EzPickle": ("_ezpickle_args", "_ezpickle_kwargs"),
    "MujocoEnv": ("fullpath",),
    "BaseRobotEnv": ("fullpath",),
    "MazeEnv": ("tmp_xml_file_path",),
    "AtariEnv": ("_action_set",),
    "RecordEpisodeStatistics": ("episode_start_time", "time_queue"),
}


def from_known_library(definition: Any) -> bool:
    """Whether a class or a function is defined in one of the known libraries."""
    package = str(definition.__module__).partition(".")[0]
    return package in _KNOWN_LIBRARIES


def is_env(value: Any) -> bool:
    """Whether `value` has the methods of an environment or a wrapper, of any API."""
    return all(callable(getattr(type(value), name, None)) for name in ("step", "reset"))


def is_space(value: Any) -> bool:
    """Whether `value` is a space of Gymnasium or gym."""
    return "Space" in _library_bases(type(value))


def wrapped_by(env: Any) -> Any:
    """What a wrapper of Gymnasium or gym wraps. None if `env` is no wrapper."""
    if "Wrapper" in _library_bases(type(env)):
        return env.env
    return None


def is_transparent(env: Any) -> bool:
    """Whether this wrapper has no effect on the state, so that only one side need have it."""
    return bool(_library_bases(type(env)) & _TRANSPARENT_WRAPPERS)


def is_drawing(value: Any) -> bool:
    """Whether `value` is a window, a surface, a renderer or the like, or a list of them."""
    kind = type(value)
    if kind is list and value:
        return type(value[0]).__name__ in _DRAWING_CLASSES and all(map(is_drawing, value))
    return kind.__name__ in _DRAWING_CLASSES and kind.__module__.startswith(_DRAWING_PACKAGES)


def is_constant(value: Any) -> bool:
    """Whether `value` cannot change while the environment runs."""
    if isinstance(value, FunctionType):
        return not value.__closure__ or from_known_library(value)
    if isinstance(value, BuiltinFunctionType):
        return isinstance(value.__self__, ModuleType | None)
    return isinstance(value, _CONSTANT_TYPES) or "MujocoModelNames" in _library_bases(type(value))


def is_ordinary_object(value: Any) -> bool:
    """Whether the object's attributes are all there is to it."""
    kind: Any = type(value)
    if kind is SimpleNamespace:
        return True
    if not hasattr(value, "__dict__") or kind.__new__ is not object.__new__:
        return False
    if any(vars(base).get("__slots__") for base in kind.__mro__):
        return False
    return is_env(value) or not any(hasattr(kind, name) for name in _RESOURCE_MEMBERS)


def has_state_methods(value: Any) -> bool:
    """Whether `value` is an environment with `get_state()` and `set_state(state)`."""
    kind = type(value)
    if not (is_env(value) and hasattr(kind, "get_state") and hasattr(kind, "set_state")):
        return False
    try:  # MujocoEnv has a set_state(qpos, qvel)
        inspect.signature(value.get_state).bind()
        inspect.signature(value.set_state).bind(None)
    except (TypeError, ValueError):
        return False
    return True


def ignored_attributes(kind: type) -> frozenset[str]:
    """The attributes of a class that are neither saved nor overwritten. Methods are among them."""
    names: set[str] = set()
    for base in _library_bases(kind):
        names.update(_ATTRIBUTES_THAT_ARE_NOT_STATE.get(base, ()))
    names.update(name for name in dir(kind) if _is_method(getattr(kind, name, None)))
    if from_known_library(kind) and kind.__name__ in ("TaxiEnv", "CliffWalkingEnv"):
        names.add("P")  # large and fixed; FrozenLake's can be drawn at random
    return frozenset(names)


def _library_bases(kind: type) -> set[str]:
    return {base.__name__ for base in kind.__mro__ if from_known_library(base)}


def _is_method(member: Any) -> bool:
    return callable(member) and inspect.isroutine(member)  # a cached property is state
