"""Lists the settings of a preset with their meanings, for `coach show`.

The meaning of a setting is the docstring under it, in its class or in a base class.
"""

import ast
import inspect
import itertools
import json
import textwrap
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from rl_coach_lite.config.preset import Preset
from rl_coach_lite.config.settings import CODE_TAGS, children_of, class_name_of, join_path, spell
from rl_coach_lite.core.config import Config
from rl_coach_lite.core.config_data import to_data


class Setting(NamedTuple):
    """One line of `coach show`."""

    path: str
    value: str  # as -cp takes it; for a nested config, its class name
    meaning: str
    assignable: bool  # False for a nested config, and for the user's code


def explain(preset: Preset) -> Iterator[Setting]:
    """Every setting of `preset`, each nested config followed by its own settings."""
    return _settings_below(preset, to_data(preset), "")


def as_flags(preset: Preset) -> str:
    """Every setting of `preset`, as one commented text that `-cp` takes."""
    lines = []
    for setting in explain(preset):
        if setting.assignable:
            assignment = f"{setting.path}={setting.value};"
            lines.append(f"{assignment:47} # {setting.meaning}".rstrip(" #"))
        else:
            lines.append("")
            lines.append(f"# {setting.path} is {setting.value}. {setting.meaning}".rstrip())
    return "\n".join(lines).strip()


def _settings_below(node: Any, data: Any, path: str) -> Iterator[Setting]:
    """The settings inside `node`, whose `to_data` form is `data`."""
    children = children_of(data, path)
    if isinstance(node, Config | dict):
        members = dict(node)
    else:
        members = {str(index): item for index, item in enumerate(node)}

    def is_nested(key: str) -> bool:
        return bool(children_of(children[key], join_path(path, key)))

    # Plain settings come first, so that each stands under the heading of its own config.
    for key in sorted(children, key=is_nested):
        child = children[key]
        child_path = join_path(path, key)
        meaning = ""
        if isinstance(node, Config):
            meaning = meaning_of(type(node), key)
        elif path == "env.args":
            meaning = "An argument of the environment."

        if is_nested(key):
            if class_name := class_name_of(child):
                summary = (type(members[key]).__doc__ or "").partition("\n\n")[0]
                meaning = " ".join(f"{meaning} {summary}".split())
                yield Setting(child_path, class_name, meaning, assignable=False)
            yield from _settings_below(members[key], child, child_path)
        else:
            is_code = any(f'"{tag}"' in json.dumps(child) for tag in CODE_TAGS)
            yield Setting(child_path, spell(child), meaning, assignable=not is_code)


def meaning_of(config_class: type, name: str) -> str:
    """The docstring under a setting, in its class or the nearest base. Empty if it has none."""
    for base in config_class.__mro__:
        if issubclass(base, Config) and name in field_docstrings(base):
            return field_docstrings(base)[name]
    return ""


@cache
def field_docstrings(config_class: type) -> dict[str, str]:
    """The docstring under each field that the class itself defines.

    They are read on demand, since pydantic's own option would parse every class at each import.
    """
    try:
        source = inspect.getsource(config_class)
    except (OSError, TypeError):  # it was not defined in a file
        return {}
    (definition,) = ast.parse(textwrap.dedent(source)).body
    docstrings = {}
    for pair in itertools.pairwise(getattr(definition, "body", [])):
        match pair:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(ast.Constant(str(text))):
                docstrings[name] = " ".join(text.split())
    return docstrings
