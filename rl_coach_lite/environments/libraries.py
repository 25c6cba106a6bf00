"""What is special about each library of environments that works from its ids alone."""

import contextlib
import ctypes.util
import importlib
import importlib.util
import io
import os
import re
import sys
from types import ModuleType
from typing import Any, NamedTuple, SupportsFloat

import gymnasium
from gymnasium.utils import RecordConstructorArgs


class Library(NamedTuple):
    """A package that registers its ids with Gymnasium when it is imported."""

    modules: tuple[str, ...]
    """The modules that must be installed. Importing the first registers the ids."""
    extra: str
    """The extra of rl_coach_lite that installs them."""
    id_pattern: str
    """How its ids begin."""
    uses_dm_control: bool = False
    """Whether it is built on dm_control, which picks its OpenGL backend when it is imported."""

    def may_have(self, env_id: str) -> bool:
        """Whether `env_id` looks like one of this library's, in any mix of cases."""
        return re.match(self.id_pattern, env_id, re.IGNORECASE) is not None

    def is_installed(self) -> bool:
        """Whether all of its modules can be found."""
        return all(importlib.util.find_spec(module) for module in self.modules)

    def set_up(self) -> None:
        """Imports the library, which registers its ids, and makes it ready. It may be absent."""
        if not self.is_installed():
            return
        if self.uses_dm_control:
            _choose_headless_opengl()
        module: Any = import_quietly(self.modules[0])
        if self is ATARI:
            module.ALEInterface.setLoggerMode(module.LoggerMode.Error)
        if self.uses_dm_control:
            _fit_dm_control_to_mujoco()


ATARI = Library(("ale_py",), "atari", "ALE/|.*NoFrameskip")
ROBOTICS = Library(
    ("gymnasium_robotics",), "mujoco", "(Point|Ant)Maze(?!-)|Fetch|Hand|Adroit|Franka"
)
LIBRARIES = (
    Library(("minigrid",), "minigrid", "MiniGrid-|BabyAI-"),
    Library(
        ("ogbench",),
        "ogbench",
        r"(visual-)?((point|ant|humanoid)maze-|antsoccer-|cube-|scene-|puzzle-\d)|powderworld-",
        uses_dm_control=True,
    ),
    Library(
        ("highway_env",),
        "highway",
        "(exit|highway|intersection|lane-keeping|merge|parking|racetrack|random-road|roundabout"
        "|two-way|u-turn)-",
    ),
    Library(("panda_gym", "pybullet"), "panda", "Panda"),
    Library(("shimmy", "dm_control"), "dm-control", "dm_control/", uses_dm_control=True),
    ATARI,
    ROBOTICS,
)


def library_of(module: str) -> Library | None:
    """The library that a module belongs to, if any."""
    package = module.partition(".")[0]
    for library in LIBRARIES:
        if package in library.modules:
            return library
    return None


def import_quietly(package: str) -> ModuleType | None:
    """Imports a package without the notices that it prints. None if it is not installed."""
    if importlib.util.find_spec(package) is None:
        return None
    with contextlib.redirect_stderr(io.StringIO()):
        return importlib.import_module(package)


def _choose_headless_opengl() -> None:
    """Without a display, MuJoCo's default backend cannot render, but EGL or OSMesa can."""
    already_chosen = any(os.environ.get(key) for key in ("MUJOCO_GL", "DISPLAY", "WAYLAND_DISPLAY"))
    if already_chosen or sys.platform != "linux":
        return
    for backend, shared_library in (("egl", "EGL"), ("osmesa", "OSMesa")):
        if ctypes.util.find_library(shared_library):
            os.environ["MUJOCO_GL"] = backend
            return


def _fit_dm_control_to_mujoco() -> None:
    """Takes the arrays that the installed MuJoCo lacks off dm_control's list of them.

    Each dm_control release lists those of one MuJoCo release, and fails on the first that is gone.
    None was made for MuJoCo 3.9.
    """
    mujoco = importlib.import_module("mujoco")
    sizes = importlib.import_module("dm_control.mujoco.wrapper.mjbindings.sizes")
    for struct in (mujoco.MjModel, mujoco.MjData):
        arrays = sizes.array_sizes[struct.__name__.lower()]
        for name in [name for name in arrays if not hasattr(struct, name)]:
            del arrays[name]


class RewardIsSuccess(gymnasium.Wrapper[Any, Any, Any, Any], RecordConstructorArgs):
    """Sets `info["is_success"]` at each step whose reward is positive."""

    def __init__(self, env: gymnasium.Env[Any, Any]) -> None:
        RecordConstructorArgs.__init__(self)
        super().__init__(env)

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        """Steps the environment. A success flag of its own is kept."""
        observation, reward, terminated, truncated, info = self.env.step(action)
        if "success" not in info:
            info = {"is_success": float(reward) > 0, **info}
        return observation, reward, terminated, truncated, info


def with_success_flag(env: gymnasium.Env[Any, Any]) -> gymnasium.Env[Any, Any]:
    """Gives a MiniGrid task the success flag that it lacks. Other environments stay as they are."""
    task = env.unwrapped
    if not any(base.__name__ == "MiniGridEnv" for base in type(task).__mro__):
        return env
    if not isinstance(env, gymnasium.Wrapper):
        return RewardIsSuccess(env)
    # Below every other wrapper, since those may add bonuses to the reward.
    innermost = env
    while isinstance(innermost.env, gymnasium.Wrapper):
        innermost = innermost.env
    if not isinstance(innermost, RewardIsSuccess):
        innermost.env = RewardIsSuccess(task)
    return env
