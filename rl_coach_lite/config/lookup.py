"""Finds a preset by name or file, and applies the flags that change it."""

import importlib
import logging
import os
import pkgutil
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from rl_coach_lite.config.coach_presets import NEAREST
from rl_coach_lite.config.overrides import override
from rl_coach_lite.config.preset import Preset
from rl_coach_lite.config.values import parse_assignments
from rl_coach_lite.core.config_data import UserCode, from_data, user_code
from rl_coach_lite.core.errors import FormatError, InputError, unknown
from rl_coach_lite.core.loading import attribute, load_file
from rl_coach_lite.environments.config import Env
from rl_coach_lite.environments.games import library_game

log = logging.getLogger(__name__)
PACKAGE = "rl_coach_lite.presets"
DEFAULT_VARIABLE = "preset"
EnvSource = str | Callable[..., Any]
Overrides = str | Sequence[str] | Mapping[str, Any]


class NamedPreset(NamedTuple):
    """A preset, with the name and the file that it was found under."""

    name: str
    preset: Preset
    summary: str = ""  # the first line of its module's docstring
    file: Path | None = None  # only for a user's own file


PresetSource = str | os.PathLike[str] | Preset | NamedPreset


def preset_names() -> list[str]:
    """The names of the presets that ship with the package, sorted."""
    folders = importlib.import_module(PACKAGE).__path__
    return sorted(module.name for module in pkgutil.iter_modules(folders))


def find_preset(source: PresetSource) -> NamedPreset:
    """The preset that `source` names: a shipped one, `FILE.py`, or `FILE.py:variable`."""
    if isinstance(source, NamedPreset):
        return source
    if isinstance(source, Preset):
        return NamedPreset("preset", source)

    text = os.fspath(source).strip()
    path = text
    variable = DEFAULT_VARIABLE
    if ".py:" in text:
        path, _, variable = text.rpartition(":")

    if path.lower().endswith(".py") or os.sep in path:
        name = Path(path).stem
        module = load_file(path)
        file = Path(str(module.__file__))
    else:
        name = _shipped_name(text)
        module = importlib.import_module(f"{PACKAGE}.{name}")
        file = None

    if variable == DEFAULT_VARIABLE and not hasattr(module, variable):
        raise InputError(f"{path} must define `preset = Preset(...)`.")
    preset = attribute(module, variable)
    if not isinstance(preset, Preset):
        raise InputError(f"`{variable}` in {path} is a {type(preset).__name__}, not a Preset.")
    summary = (module.__doc__ or "").strip().partition("\n")[0]
    return NamedPreset(name, preset, summary, file)


def _shipped_name(typed: str) -> str:
    """A shipped preset's name, which may be typed in any letter case."""
    names = {name.lower(): name for name in preset_names()}
    if typed.lower() in names:
        return names[typed.lower()]
    for name, command in NEAREST.items():
        if name.lower() == typed.lower():
            raise InputError(f"There is no preset {name} here. The nearest is: {command}")
    raise unknown("preset", typed, names.values())


def with_environment(
    config: Env,
    source: EnvSource | None,
    args: Mapping[str, Any] | None,
    max_episode_steps: int | None,
) -> Env:
    """`config` as `-lvl`, `--env-arg` and `--max-episode-steps` change it.

    Another environment does not get the arguments or the time limit of the preset's own, and its
    terminations do not count as successes.
    """
    if source is not None:
        chosen = Env(source=source)
        if chosen.source != source:
            log.info("Level %s is %s.", source, chosen.source)
        if chosen.short_name != config.short_name:
            config = config.replace(args={}, max_episode_steps=None, success_on_termination=False)
    if max_episode_steps is None:
        max_episode_steps = config.max_episode_steps
    return config.replace(
        source=source or config.source,
        args={**config.args, **(args or {})},
        max_episode_steps=max_episode_steps,
    )


def resolve(preset: Preset, env: Env, overrides: Overrides, **settings: Any) -> Preset:
    """The preset in `env`, changed by `overrides` and then by the `settings` that are not None."""
    if isinstance(overrides, str):
        overrides = [overrides]
    if isinstance(overrides, Mapping):
        assignments = list(overrides.items())
    else:
        assignments = [pair for text in overrides for pair in parse_assignments(text)]
    assignments += [(name, value) for name, value in settings.items() if value is not None]

    # A mark holds for one environment only.
    mark = preset.mark if env.short_name == preset.env.short_name else None
    return override(preset.replace(env=env, mark=mark), assignments)


def check_target(config: Preset) -> None:
    """Refuses a run that is to stop at its mark (`-asc`), but never could."""
    if config.mark is None:
        raise InputError(
            f"-asc needs a target, and this preset has none for {config.env.name}. "
            "Give one with -cp 'mark=Mark(mean_return=200)'."
        )
    if not (config.eval_episodes and config.periodic_episodes):
        raise InputError("-asc works on periodic evaluations, which are turned off.")


def rebuild(data: dict[str, Any], own: Preset | None) -> Preset:
    """The preset of a stored or received config, with the user's code taken from `own`."""
    preset = from_data(data, user_code(own))
    if not isinstance(preset, Preset):
        raise FormatError("The config is not a preset.")
    return preset


def buildable(
    stored: Env,
    own: Preset | None,
    source: EnvSource | None,
    args: Mapping[str, Any] | None = None,
    max_episode_steps: int | None = None,
) -> Env:
    """A stored or received environment config, in a form that can be built here.

    Stored data never loads code. So an environment of the user's own must be named again, as
    `source` or in the preset `own`. PettingZoo's own games need not be.
    """
    if source is None and own and own.env.short_name == stored.short_name:
        source = own.env.source
    names_a_module = isinstance(stored.source, str) and stored.name != stored.short_name
    if source is None and names_a_module and not library_game(stored.name):
        raise UserCode(stored.name).missing()

    env = with_environment(stored, source, args, max_episode_steps)
    for code in user_code(env).values():
        if isinstance(code, UserCode):
            raise code.missing()
    return env
