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
from rl_coach_lite.core.config import Config, to_data

# For settings whose names say enough to a reader of the code, and so have no text there.
GLOSSARY = {
    "activation": "Of the hidden layers: relu or tanh.",
    "batch_size": "Transitions in each gradient step.",
    "batches": "How many of the newest real batches it uses.",
    "clip": "How far from 1 an action's probability ratio still earns anything.",
    "double": "The online network picks the next action, and the target network values it.",
    "dueling": "The network has a state value and advantages.",
    "entropy_weight": "The bonus for the policy's entropy.",
    "episodes": "How many episodes are played.",
    "epochs": "Passes over each rollout.",
    "evaluation": "The value for the evaluation environment.",
    "first": "The value for the first instance.",
    "function": "Takes an observation, and gives an action.",
    "gae_lambda": "Trades the advantages' bias (0) against their variance (1).",
    "hidden": "Units in each hidden layer.",
    "kind": "Whether the model is the true environment, an inaccurate one, or learned.",
    "learn_temperature": "Tunes the temperature towards `target_entropy`.",
    "learning_rate": "The size of Adam's steps.",
    "max_gradient_norm": "A longer gradient is scaled down to this.",
    "memory": "The replay memory.",
    "noise": "The standard deviation of exploration noise.",
    "optimiser": "The policy's: sgd, adam or natural.",
    "preprocessing": "`Atari()`, for grey, shrunk and stacked frames.",
    "samples": "Whole episodes are played until there are this many steps.",
    "side": "Pixels on each side of a frame.",
    "stack": "Frames in an observation.",
    "step": "Added for each further instance.",
    "target_noise": "The standard deviation of the noise on the target policy's action.",
    "value_weight": "The critic's share of the loss.",
    "values": "One for each instance.",
    "weight_decay": "Pulls the weights towards 0.",
}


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
            meaning = _meaning(type(node), key)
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


def _meaning(config_class: type, name: str) -> str:
    for base in config_class.__mro__:
        if issubclass(base, Config) and name in _field_docstrings(base):
            return _field_docstrings(base)[name]
    return GLOSSARY.get(name, "")


@cache
def _field_docstrings(config_class: type) -> dict[str, str]:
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
