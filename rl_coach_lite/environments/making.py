"""Builds a `gymnasium.Env` from whatever names one."""

import contextlib
import importlib
import importlib.util
import inspect
import io
import re
from collections.abc import Callable
from typing import Any

import gymnasium
from gymnasium.envs.registration import find_highest_version, load_env_creator, parse_env_id
from gymnasium.wrappers import TimeLimit

from rl_coach_lite.core.errors import InputError, missing_extra, unknown
from rl_coach_lite.core.loading import attribute, load_module
from rl_coach_lite.environments.old_gym import OldGym

# Packages that register ids when imported: their extra, and how their ids begin.
_FAMILIES = {
    "ale_py": ("atari", "ALE/|.*NoFrameskip"),
    "gymnasium_robotics": ("mujoco", "PointMaze|AntMaze|Fetch|Hand|Adroit|Franka"),
}
_EXTRA_BY_ENTRY_POINT = {"gymnasium.envs.mujoco": "mujoco", "gymnasium.envs.box2d": "box2d"}


def build(
    source: str | Callable[..., Any], args: dict[str, Any], max_episode_steps: int | None = None
) -> gymnasium.Env[Any, Any]:
    if isinstance(source, str):
        source = _resolve(source)
    if isinstance(source, str):
        return _build_registered(source, args, max_episode_steps)
    env = adapt(source(**_checked_arguments(source, args)))
    if max_episode_steps is None:
        return env
    layer, limited = env, False
    while isinstance(layer, gymnasium.Wrapper):
        if isinstance(layer, TimeLimit):
            layer._max_episode_steps, limited = max_episode_steps, True
        layer = layer.env
    return env if limited else TimeLimit(env, max_episode_steps)


def build_vector(name: str, args: dict[str, Any], count: int, max_episode_steps: int | None) -> Any:
    found = _resolve(name)
    spec: Any = _find(found) if isinstance(found, str) else None
    if not getattr(spec, "vector_entry_point", None):
        raise InputError(f"env.vector needs an id with a vector entry point, and {name} has none.")
    limit: Any = {} if max_episode_steps is None else {"max_episode_steps": max_episode_steps}
    try:
        return gymnasium.make_vec(spec, count, "vector_entry_point", **args, **limit)
    except TypeError as error:
        raise InputError(f"The vector entry point of {name} cannot be built: {error}") from None


def _resolve(name: str) -> str | Callable[..., Any]:
    """`module:Name` is a class or factory there, or else an id that the module registers."""
    where, _, member = name.rpartition(":")
    if not where:
        if name.endswith(".py"):
            raise InputError(f"Say which class or factory to use: {name}:Name.")
        return name
    try:
        module = load_module(where)
    except ModuleNotFoundError as error:
        if error.name != "gym":
            raise
        raise missing_extra(name, "gym") from None
    if not hasattr(module, member) and _find(member):
        return member
    found = attribute(module, member)
    if not callable(found):
        raise InputError(f"{name} is not a class or a function that makes an environment.")
    return found


def _import_quietly(package: str) -> Any:
    if importlib.util.find_spec(package) is None:
        return None
    with contextlib.redirect_stderr(io.StringIO()):  # notices about other releases
        return importlib.import_module(package)


def _registered(name: str) -> str | None:
    try:
        namespace, task, version = parse_env_id(name)
    except gymnasium.error.Error:
        return None
    if version is None and name not in gymnasium.registry:
        name = f"{name}-v{find_highest_version(namespace, task)}"
    return name if name in gymnasium.registry else None


def _find(name: str) -> Any:
    """The id's spec in Gymnasium, in the packages that add to it, or in gym."""
    for package in (None, *_FAMILIES):
        if package and _import_quietly(package) and package == "ale_py":
            ale = importlib.import_module(package)
            ale.ALEInterface.setLoggerMode(ale.LoggerMode.Error)
        if found := _registered(name):
            return gymnasium.registry[found]
    gym = _import_quietly("gym")
    return gym.envs.registry.get(name) if gym else None


def _build_registered(
    name: str, args: dict[str, Any], max_episode_steps: int | None
) -> gymnasium.Env[Any, Any]:
    spec = _find(name)
    if spec is None:
        for package, (extra, pattern) in _FAMILIES.items():
            if re.match(pattern, name) and importlib.util.find_spec(package) is None:
                raise missing_extra(name, extra)
        raise unknown("environment", name, gymnasium.registry)
    creator = spec.entry_point
    try:
        creator = load_env_creator(creator) if isinstance(creator, str) else creator
        if isinstance(spec, gymnasium.envs.registration.EnvSpec):
            args = _checked_arguments(creator, {**spec.kwargs, **args})
            return gymnasium.make(spec, max_episode_steps, disable_env_checker=True, **args)
    except gymnasium.error.DependencyNotInstalled as error:
        for prefix, extra in _EXTRA_BY_ENTRY_POINT.items():
            if str(spec.entry_point).startswith(prefix):
                raise missing_extra(name, extra) from None
        raise InputError(f"{name} cannot be built: {error}") from None
    except (ImportError, TypeError, ValueError, LookupError, AssertionError, OSError) as error:
        library = getattr(creator, "__module__", str(creator)).startswith(("gymnasium", "ale_py"))
        if isinstance(error, InputError) or not library:
            raise  # the user's own code shows its traceback
        raise InputError(f"{name} cannot be built: {type(error).__name__}: {error}") from None
    # gym 0.26's own wrappers fail on the four-value step, and its checker under NumPy 2.
    return build(creator, {**spec.kwargs, **args}, max_episode_steps or spec.max_episode_steps)


def _checked_arguments(creator: Callable[..., Any], args: dict[str, Any]) -> dict[str, Any]:
    name = getattr(creator, "__name__", "the environment")
    signature = inspect.signature(creator)
    if all(p.kind is not p.VAR_KEYWORD for p in signature.parameters.values()):
        if "render_mode" not in signature.parameters:  # older environments render without one
            args = {key: value for key, value in args.items() if key != "render_mode"}
        for key in args.keys() - signature.parameters.keys():
            raise unknown(f"{name} argument", key, signature.parameters)
    try:
        signature.bind(**args)
    except TypeError as error:
        raise InputError(f"{name} cannot be built: {error}.") from None
    return args


def adapt(env: Any, action_space: gymnasium.Space[Any] | None = None) -> gymnasium.Env[Any, Any]:
    """`action_space` stands in for an old-style environment's own."""
    for needed in (
        "reset",
        "step",
        "observation_space",
        *["action_space"] * (action_space is None),
    ):
        if getattr(env, needed, None) is None:
            raise InputError(f"{type(env).__name__} is not an environment: it has no {needed}.")
    return env if isinstance(env, gymnasium.Env) else OldGym(env, action_space)
