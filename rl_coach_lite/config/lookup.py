"""Finds a preset by name or file, and applies the flags that change it."""

import importlib
import os
import pkgutil
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from rl_coach_lite.config.overrides import override
from rl_coach_lite.config.preset import Preset
from rl_coach_lite.config.values import parse_assignments
from rl_coach_lite.core.config import UserCode, from_data, user_code
from rl_coach_lite.core.errors import FormatError, InputError, unknown
from rl_coach_lite.core.loading import attribute, load_file
from rl_coach_lite.environments.config import Env

PACKAGE = "rl_coach_lite.presets"
EnvSource = str | Callable[..., Any]
Overrides = str | Sequence[str] | Mapping[str, Any]


class Found(NamedTuple):
    name: str
    preset: Preset
    summary: str = ""
    file: Path | None = None  # a user's


PresetSource = str | os.PathLike[str] | Preset | Found


def preset_names() -> list[str]:
    folders = importlib.import_module(PACKAGE).__path__
    return sorted(module.name for module in pkgutil.iter_modules(folders))


def find_preset(source: PresetSource) -> Found:
    if isinstance(source, Found):
        return source
    if isinstance(source, Preset):
        return Found("preset", source)
    text, file = os.fspath(source).strip(), None
    path, _, variable = text.rpartition(":") if ".py:" in text else (text, "", "preset")
    if path.lower().endswith(".py") or os.sep in path:
        module, name = load_file(path), Path(path).stem
        file = Path(str(module.__file__))
    else:
        names = {known.lower(): known for known in preset_names()}
        if text.lower() not in names:
            raise unknown("preset", text, names.values())
        name = names[text.lower()]
        module = importlib.import_module(f"{PACKAGE}.{name}")
    if variable == "preset" and not hasattr(module, variable):
        raise InputError(f"{path} must define `preset = Preset(...)`.")
    preset = attribute(module, variable)
    if not isinstance(preset, Preset):
        raise InputError(f"`{variable}` in {path} is a {type(preset).__name__}, not a Preset.")
    return Found(name, preset, (module.__doc__ or "").strip().partition("\n")[0], file)


def with_environment(
    config: Env,
    source: EnvSource | None,
    args: Mapping[str, Any] | None,
    max_episode_steps: int | None,
) -> Env:
    """Another environment does not get the arguments or the time limit of the preset's own."""
    if source is not None and Env(source=source).short_name != config.short_name:
        config = config.replace(args={}, max_episode_steps=None)
    return config.replace(
        source=source or config.source,
        args={**config.args, **(args or {})},
        max_episode_steps=config.max_episode_steps
        if max_episode_steps is None
        else max_episode_steps,
    )


def resolve(preset: Preset, env: Env, overrides: Overrides, **settings: Any) -> Preset:
    """The preset in `env`, with `overrides` and then the `settings` that are not None."""
    if isinstance(overrides, Mapping):
        assignments = list(overrides.items())
    else:
        texts = [overrides] if isinstance(overrides, str) else overrides
        assignments = [assignment for text in texts for assignment in parse_assignments(text)]
    assignments += [(name, value) for name, value in settings.items() if value is not None]
    # A mark is about one environment.
    mark = preset.mark if env.short_name == preset.env.short_name else None
    return override(preset.replace(env=env, mark=mark), assignments)


def check_target(config: Preset) -> None:
    """Refuses a run that is to stop at its mark, but never could."""
    if config.mark is None:
        raise InputError(
            f"-asc needs a target, and this preset has none for {config.env.name}. "
            "Give one with -cp 'mark=Mark(mean_return=200)'."
        )
    if not (config.eval_episodes and config.periodic_episodes):
        raise InputError("-asc works on periodic evaluations, which are turned off.")


def rebuild(data: dict[str, Any], own: Preset | None) -> Preset:
    """A stored or received config, with the user's code taken from `own`."""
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
    """A stored or received environment. The user's own must be named again, by either argument."""
    if source is None and own and own.env.short_name == stored.short_name:
        source = own.env.source
    if source is None and isinstance(stored.source, str) and stored.name != stored.short_name:
        raise UserCode(stored.name).missing()
    env = with_environment(stored, source, args, max_episode_steps)
    for part in user_code(env).values():
        if isinstance(part, UserCode):
            raise part.missing()
    return env
