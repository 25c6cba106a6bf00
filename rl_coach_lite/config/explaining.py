"""What each setting means. That is the text under it in its class, or else in a base class."""

import ast
import inspect
import itertools
import json
import textwrap
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from rl_coach_lite.config.preset import Preset
from rl_coach_lite.config.settings import CODE, kind_of, parts, spell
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
    path: str
    value: str  # as -cp takes it; or the kind of a part, whose own settings follow
    meaning: str
    assignable: bool


def explain(preset: Preset) -> Iterator[Setting]:
    return _below(preset, to_data(preset), "")


def as_flags(preset: Preset) -> str:
    """All the settings, as one text that `-cp` takes."""
    lines = []
    for path, value, meaning, assignable in explain(preset):
        if assignable:
            lines.append(f"{f'{path}={value};':47} # {meaning}".rstrip(" #"))
        else:
            lines += ["", f"# {path} is {value}. {meaning}".rstrip()]
    return "\n".join(lines).strip()


def _below(node: Any, data: Any, path: str) -> Iterator[Setting]:
    inner = parts(data, path)
    members = dict(node if isinstance(node, Config | dict) else enumerate(node))
    # A part's plain settings come first, so that each stands under its own part's heading.
    for key in sorted(inner, key=lambda key: bool(parts(inner[key], f"{path}.{key}".lstrip(".")))):
        place, item = f"{path}.{key}".lstrip("."), inner[key]
        member = members[int(key) if isinstance(node, tuple) else key]
        meaning = _meaning(type(node), key) if isinstance(node, Config) else ""
        if parts(item, place):
            if kind := kind_of(item):
                summary = (type(member).__doc__ or "").partition("\n\n")[0]
                yield Setting(place, kind, " ".join(f"{meaning} {summary}".split()), False)
            yield from _below(member, item, place)
        else:
            is_code = any(f'"{tag}"' in json.dumps(item) for tag in CODE)
            meaning = "An argument of the environment." if path == "env.args" else meaning
            yield Setting(place, spell(item), meaning, not is_code)


def _meaning(kind: type, name: str) -> str:
    texts = (_texts(base).get(name) for base in kind.__mro__ if issubclass(base, Config))
    return next(filter(None, texts), GLOSSARY.get(name, ""))


@cache
def _texts(kind: type) -> dict[str, str]:
    """Read on demand: pydantic's own option would parse every class at each import."""
    try:
        (definition,) = ast.parse(textwrap.dedent(inspect.getsource(kind))).body
    except (OSError, TypeError):  # it was not defined in a file
        return {}
    texts = {}
    for pair in itertools.pairwise(getattr(definition, "body", [])):
        match pair:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(ast.Constant(str(text))):
                texts[name] = " ".join(text.split())
    return texts
