"""The pages of the API reference, which are made from the docstrings of the public names."""

import dataclasses
import inspect
from typing import Any, NamedTuple

import rl_coach_lite
from rl_coach_lite import extending
from rl_coach_lite.api.rollout import Trajectory
from rl_coach_lite.config.explaining import meaning_of
from rl_coach_lite.core.config import Config
from rl_coach_lite.core.jobs import Episode, Evaluation
from rl_coach_lite.core.skill_use import SkillUse
from rl_coach_lite.graph.events import Counters, Finished, Health, RunStart
from rl_coach_lite.levels.level_env import LevelEnv
from rl_coach_lite.levels.policy import Policy
from rl_coach_lite.models.environments import LearnedEnv, ModelEnv
from rl_coach_lite.reporting.takes import Take
from rl_coach_lite.runs.result import TrainResult
from rl_coach_lite.snapshots.wrapper import Snapshotting

# These are not exported. Users get them from the public functions, or as a listener's arguments.
RETURNED = [
    TrainResult,
    Evaluation,
    Policy,
    LevelEnv,
    Take,
    Trajectory,
    Snapshotting,
    ModelEnv,
    LearnedEnv,
    RunStart,
    Counters,
    Finished,
    Episode,
    Health,
    SkillUse,
]
# Users call their methods, and only the package calls their constructors.
MADE_BY_THE_PACKAGE = [
    rl_coach_lite.GraphManager,
    rl_coach_lite.LevelManager,
    extending.Dataset,
    *RETURNED,
]


class Page(NamedTuple):
    """A page of the reference. It shows the names of `module` that no earlier page has taken."""

    file: str
    title: str
    module: Any
    packages: tuple[str, ...] = ("",)  # only names that are defined in these


PAGES = [
    Page("running", "Running", rl_coach_lite, ("api", "graph", "core.errors")),
    Page("returned", "What they return", None),
    Page("agents", "Agents", rl_coach_lite, ("agents", "memories", "networks", "models")),
    Page("environments", "Environments", rl_coach_lite, ("environments", "tasks")),
    Page("presets", "Presets and levels", rl_coach_lite),
    Page("agent-bases", "Bases for agents", extending, ("agents", "core.protocols")),
    Page("networks", "Networks and replay", extending, ("networks", "memories", "exploration")),
    Page("parts", "Bases for other parts", extending),
]


def public_names(page: Page) -> dict[str, Any]:
    """The objects on `page`, by name."""
    if page.module is None:
        return {value.__name__: value for value in RETURNED}
    names = {}
    for name in sorted(page.module.__all__, key=str.lower):
        if _page_of(name) == page:
            names[name] = vars(page.module)[name]
    return names


def _page_of(name: str) -> Page:
    module = rl_coach_lite if name in rl_coach_lite.__all__ else extending
    value = vars(module)[name]
    package = ""
    if is_defined_here(value):
        package = value.__module__.removeprefix("rl_coach_lite.")
    return next(p for p in PAGES if p.module is module and package.startswith(p.packages))


def is_defined_here(value: Any) -> bool:
    """Whether `value` is a class or function of the package, and no constant or type alias."""
    # By type, since any attribute of the lazy `tf` would import TensorFlow.
    is_definition = issubclass(type(value), type) or type(value) is type(is_defined_here)
    return is_definition and value.__module__.startswith("rl_coach_lite.")


def fields_of(cls: type) -> list[str]:
    """The public fields of a config, a dataclass or a named tuple, with those that it inherits."""
    if issubclass(cls, Config):
        names = list(cls.model_fields)
    elif dataclasses.is_dataclass(cls):
        names = [field.name for field in dataclasses.fields(cls)]
    else:
        names = list(getattr(cls, "_fields", ()))
    return [name for name in names if not name.startswith("_")]


def methods_of(cls: type) -> dict[str, Any]:
    """The public methods and properties that `cls` introduces. An override is shown in its base."""
    if issubclass(cls, Config) and cls.__name__ not in extending.__all__:
        return {}  # users only set its fields
    methods = {}
    for name, member in vars(cls).items():
        if name.startswith(("_", "model_")) or not hasattr(member, "__get__"):
            continue
        function = member
        for wrapped in ("fget", "func", "__func__"):  # of a property or a static method
            function = getattr(function, wrapped, function)
        is_override = any(hasattr(base, name) for base in cls.__bases__)
        if inspect.isfunction(function) and not is_override:
            methods[name] = function
    return methods


def markdown(page: Page) -> str:
    """The text of `page`, with the directives that mkdocstrings fills in."""
    if page.module is None:
        intro = "The public functions return these objects, or pass them to a listener."
    else:
        intro = f"Import these from `{page.module.__name__}`."
    parts = [f"# {page.title}", intro]
    for name, value in public_names(page).items():
        module = page.module.__name__ if page.module else value.__module__
        parts.append(_entry(f"{module}.{name}", value))
    return "\n\n".join(parts)


def _entry(path: str, value: Any) -> str:
    if not (is_defined_here(value) and inspect.isclass(value)):
        return _directive(path)
    parts = []
    if issubclass(value, Config):
        parts += [_directive(path, members=False), _settings_table(value)]
    else:
        shows_constructor = value not in MADE_BY_THE_PACKAGE
        attributes = [name for name in inspect.get_annotations(value) if not name.startswith("_")]
        parts.append(_directive(path, members=attributes, merge_init_into_class=shows_constructor))
    for name in methods_of(value):
        parts.append(_directive(f"{path}.{name}", heading_level=3))
    return "\n\n".join(parts)


def _directive(path: str, **options: Any) -> str:
    if not options:
        return f"::: {path}"
    return f"::: {path}\n    options: {options}"


def _settings_table(config: type[Config]) -> str:
    if not config.model_fields:
        return ""
    rows = ["| setting | default | meaning |", "|---|---|---|"]
    for name, field in config.model_fields.items():
        default = "required"
        if not field.is_required():
            default = f"`{_short(field.get_default(call_default_factory=True))}`"
        meaning = meaning_of(config, name).replace("|", "\\|").replace("[", "\\[")
        rows.append(f"| `{name}` | {default} | {meaning} |")
    return "\n".join(rows)


def _short(value: Any) -> str:
    """A default as one would write it: a config shows only the settings that it was given."""
    if not isinstance(value, Config):
        return repr(value)
    given = [f"{name}={_short(item)}" for name, item in value if name in value.model_fields_set]
    return f"{type(value).__name__}({', '.join(given)})"
