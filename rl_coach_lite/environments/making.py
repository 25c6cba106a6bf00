"""Builds a `gymnasium.Env` from whatever names one: an id, `module:Name`, a class or a factory."""

import importlib.util
import inspect
import platform
import sys
import warnings
from collections.abc import Callable
from typing import Any

import gymnasium
from gymnasium.envs.registration import (
    EnvSpec,
    find_highest_version,
    load_env_creator,
    parse_env_id,
)
from gymnasium.wrappers import TimeLimit

from rl_coach_lite.core.errors import InputError, missing_extra, unknown
from rl_coach_lite.core.loading import attribute, load_module
from rl_coach_lite.environments.games import LIBRARY_PACKAGES, GameEnv, as_game
from rl_coach_lite.environments.level_names import LEVEL_IDS, REMOVED_LEVELS
from rl_coach_lite.environments.libraries import (
    ATARI,
    LIBRARIES,
    ROBOTICS,
    import_quietly,
    library_of,
    with_success_flag,
)
from rl_coach_lite.environments.old_gym import OldGym

Creator = Callable[..., Any]
_EXTRA_BY_ENTRY_POINT = {"gymnasium.envs.mujoco": "mujoco", "gymnasium.envs.box2d": "box2d"}
_BUILD_ERRORS = (ImportError, TypeError, ValueError, LookupError, AssertionError, OSError)


def build(
    source: str | Creator, args: dict[str, Any], max_episode_steps: int | None = None
) -> gymnasium.Env[Any, Any]:
    """Builds one environment.

    Args:
        source: An id, `module:Name`, `file.py:Name`, or a class or factory.
        args: Its keyword arguments.
        max_episode_steps: A time limit, in place of its own.
    """
    if isinstance(source, str) and source.partition(".")[0] in LIBRARY_PACKAGES:
        return _build_library_game(source, args, max_episode_steps)
    if isinstance(source, str):
        source = _resolve(source)
    if isinstance(source, str):
        env = _build_from_id(source, args, max_episode_steps)
    else:
        env = _build_from_creator(source, args, max_episode_steps)
    if args.get("render_mode") == "rgb_array":
        _switch_on_frames(env)
    return with_success_flag(env)


def build_vector(name: str, args: dict[str, Any], count: int, max_episode_steps: int | None) -> Any:
    """Builds `count` environments as one object, from the id's vector entry point."""
    source = _resolve(name)
    spec: Any = _find_spec(source) if isinstance(source, str) else None
    if not getattr(spec, "vector_entry_point", None):
        raise InputError(f"env.vector needs an id with a vector entry point, and {name} has none.")
    limit: Any = {} if max_episode_steps is None else {"max_episode_steps": max_episode_steps}
    try:
        return gymnasium.make_vec(spec, count, "vector_entry_point", **args, **limit)
    except TypeError as error:
        raise InputError(f"The vector entry point of {name} cannot be built: {error}") from None


def adapt(env: Any, action_space: gymnasium.Space[Any] | None = None) -> gymnasium.Env[Any, Any]:
    """`env` as a `gymnasium.Env`. `action_space` stands in for an old-style environment's own."""
    required = ["reset", "step", "observation_space"]
    if action_space is None:
        required.append("action_space")
    for name in required:
        if getattr(env, name, None) is None:
            raise InputError(f"{type(env).__name__} is not an environment: it has no {name}.")
    if isinstance(env, gymnasium.Env):
        return env
    return OldGym(env, action_space)


def full_id(name: str) -> str:
    """The id that one of RL Coach's short level names stands for. Any other name stays as it is.

    So does a short name under which the user has registered an environment.
    """
    if name in LEVEL_IDS and not _registered_spec(name):
        return LEVEL_IDS[name]
    return name


def _resolve(name: str) -> str | Creator:
    """`module:Name` is a class or factory there, or else an id that the module registers."""
    module_name, _, member = name.rpartition(":")
    if not module_name:
        if name.endswith(".py"):
            raise InputError(f"Say which class or factory to use: {name}:Name.")
        return name
    if not module_name.endswith(".py") and (library := library_of(module_name)):
        if not library.is_installed():
            raise missing_extra(name, library.extra)
        library.set_up()
    try:
        module = load_module(module_name)
    except ModuleNotFoundError as error:
        if error.name != "gym":
            raise
        raise missing_extra(name, "gym") from None
    if not hasattr(module, member) and (_find_spec(member) or not member.isidentifier()):
        return member
    creator = attribute(module, member)
    if not callable(creator):
        raise InputError(f"{name} is not a class or a function that makes an environment.")
    return creator


def _registered_spec(name: str) -> EnvSpec | None:
    """The spec in Gymnasium's registry. An id without a version means the latest."""
    try:
        namespace, task, version = parse_env_id(name)
    except gymnasium.error.Error:
        return None
    if version is None and name not in gymnasium.registry:
        name = f"{name}-v{find_highest_version(namespace, task)}"
    return gymnasium.registry.get(name)


def _find_spec(name: str) -> Any:
    """The id's spec in Gymnasium, in a library that adds to it, or in gym. None if it has none."""
    if spec := _registered_spec(name):
        return spec
    likely = [library for library in LIBRARIES if library.may_have(name)]
    # Some ids of the last two follow no pattern, such as Pong-v4.
    for library in (*likely, ATARI, ROBOTICS):
        library.set_up()
        if spec := _registered_spec(name):
            return spec
    gym = import_quietly("gym")
    if gym is None:
        return None
    return gym.envs.registry.get(name)


def _unknown_id(name: str) -> InputError:
    if name in REMOVED_LEVELS:
        return InputError(f"Gymnasium has no {name} task. The nearest is -lvl pusher.")
    for library in LIBRARIES:
        if library.may_have(name) and not library.is_installed():
            return missing_extra(name, library.extra)
    return unknown("environment", name, [*gymnasium.registry, *LEVEL_IDS])


def _build_from_id(
    name: str, args: dict[str, Any], max_episode_steps: int | None
) -> gymnasium.Env[Any, Any]:
    spec = _find_spec(name)
    if spec is None:
        raise _unknown_id(name)
    args = {**spec.kwargs, **args}
    creator = spec.entry_point
    try:
        # The id may be known already, from the user's own import or from a parent process.
        if library := library_of(_module_of(creator)):
            library.set_up()
        if isinstance(creator, str):
            creator = load_env_creator(creator)
        if isinstance(spec, EnvSpec):
            args = _checked_arguments(creator, args)
            return gymnasium.make(spec, max_episode_steps, disable_env_checker=True, **args)
    except gymnasium.error.DependencyNotInstalled as error:
        for prefix, extra in _EXTRA_BY_ENTRY_POINT.items():
            if str(spec.entry_point).startswith(prefix):
                raise _not_installed(name, extra) from None
        raise InputError(f"{name} cannot be built: {error}") from None
    except _BUILD_ERRORS as error:
        if isinstance(error, InputError) or not _is_library_code(creator):
            raise  # the user's own code shows its traceback
        raise InputError(f"{name} cannot be built: {type(error).__name__}: {error}") from None
    # Not gym.make: its wrappers fail on the four-value step, and its checker under NumPy 2.
    return _build_from_creator(creator, args, max_episode_steps or spec.max_episode_steps)


def _build_library_game(
    name: str, args: dict[str, Any], max_episode_steps: int | None
) -> gymnasium.Env[Any, Any]:
    """Builds one of PettingZoo's own games, many of which need further packages."""
    if importlib.util.find_spec(name.partition(".")[0]) is None:
        raise missing_extra(name, "pettingzoo")
    if ":" not in name:
        raise InputError(f"Say which factory to use: {name}:env.")
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The old environment creation API")
            creator = _resolve(name)
        return build(creator, args, max_episode_steps)
    except InputError:
        raise
    except _BUILD_ERRORS as error:
        raise InputError(f"{name} cannot be built: {type(error).__name__}: {error}") from None


def _module_of(creator: str | Creator) -> str:
    creator = getattr(creator, "func", creator)  # of a functools.partial
    return getattr(creator, "__module__", None) or str(creator).partition(":")[0]


def _not_installed(name: str, extra: str) -> InputError:
    """The error for a task whose extra is missing, or cannot bring its simulator here."""
    # The same as the markers in setup.py.
    is_linux_arm = sys.platform == "linux" and platform.machine() == "aarch64"
    if extra == "box2d" and (is_linux_arm or sys.version_info >= (3, 14)):
        return InputError(
            f"{name} needs Box2D, which has no wheel for Linux on ARM or for Python 3.14 and "
            "later, so no extra installs it here. With a C++ compiler, build it: "
            "pip install swig && pip install box2d-py pygame-ce"
        )
    return missing_extra(name, extra)


def _is_library_code(creator: str | Creator) -> bool:
    module = _module_of(creator)
    return module.startswith("gymnasium") or library_of(module) is not None


def _build_from_creator(
    creator: Creator, args: dict[str, Any], max_episode_steps: int | None
) -> gymnasium.Env[Any, Any]:
    built = creator(**_checked_arguments(creator, args))
    if game := as_game(built, max_episode_steps):
        return game
    env = adapt(built)
    if max_episode_steps is None:
        return env
    has_limit = False
    layer = env
    while isinstance(layer, gymnasium.Wrapper):
        if isinstance(layer, TimeLimit):
            layer._max_episode_steps = max_episode_steps
            has_limit = True
        layer = layer.env
    return env if has_limit else TimeLimit(env, max_episode_steps)


def _checked_arguments(creator: Creator, args: dict[str, Any]) -> dict[str, Any]:
    """`args`, without a `render_mode` that `creator` does not take. Others must fit it."""
    name = getattr(creator, "__name__", "the environment")
    signature = inspect.signature(creator)
    parameters = signature.parameters
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    if not takes_any:
        if "render_mode" not in parameters:
            args = {key: value for key, value in args.items() if key != "render_mode"}
        for key in args:
            if key not in parameters:
                raise unknown(f"{name} argument", key, parameters)
    try:
        signature.bind(**args)
    except TypeError as error:
        raise InputError(f"{name} cannot be built: {error}.") from None
    return args


def _switch_on_frames(env: gymnasium.Env[Any, Any]) -> None:
    """Sets the render mode of an environment whose factory had no way to pass it on."""
    task: Any = env.unwrapped
    if isinstance(task, OldGym):
        task = task.innermost
    if isinstance(task, GameEnv):
        task = task.inner.unwrapped
    modes = getattr(task, "metadata", {}).get("render_modes", ())
    if getattr(task, "render_mode", None) is None and "rgb_array" in modes:
        task.render_mode = "rgb_array"
