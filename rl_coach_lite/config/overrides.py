"""Changes a preset by paths that mirror it, such as `levels.*.agent.discount`."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from rl_coach_lite.config.preset import FLAT_LEVEL, Preset
from rl_coach_lite.core.config import Config
from rl_coach_lite.core.errors import InputError, unknown
from rl_coach_lite.core.schedules import Amount, Steps
from rl_coach_lite.levels.config import CompositeAgent


class _Change(NamedTuple):
    """A new value, and the keys that lead to it from the node at hand."""

    keys: list[str]
    value: Any


def override(preset: Preset, assignments: Iterable[tuple[str, Any]]) -> Preset:
    """A copy of `preset` with each (path, value) assigned.

    All changes are made before any check, so settings that depend on each other can change.
    """
    changes = []
    for path, value in assignments:
        keys = [key.strip() for key in path.split(".")]
        names_a_level = len(keys) > 2 and keys[0] == "levels" and keys[1] in ("*", FLAT_LEVEL)
        if preset.agent and names_a_level:
            keys = keys[2:]  # a flat preset holds the settings of its one level itself
        if preset.policies and names_a_level and keys[1] == "*":
            for name, policy in preset.policies.items():
                own_keys = keys[2:] if policy.agent else keys
                changes.append(_Change(["policies", name, *own_keys], value))
        else:
            changes.append(_Change(keys, value))
    return _apply(preset, changes, [])


def _apply(node: Any, changes: list[_Change], path: list[str]) -> Any:
    """A copy of `node`, which lies at `path`, with `changes` made."""
    # A whole new value replaces the node, and the changes to it that came before.
    for index in reversed(range(len(changes))):
        if not changes[index].keys:
            node = _converted(node, changes[index].value, path)
            changes = changes[index + 1 :]
            break
    if not changes:
        return node

    if isinstance(node, CompositeAgent):
        changes = [_through_members(node, change) for change in changes]
    children = _children(node, changes, path)
    for key, child in children.items():
        below = [_Change(keys[1:], value) for keys, value in changes if keys[0] in (key, "*")]
        children[key] = _apply(child, below, [*path, key])

    if isinstance(node, dict):
        return children
    if not isinstance(node, Config):
        return type(node)(children.values())
    try:
        return node.replace(**children)
    except InputError as error:
        if not path:
            raise
        raise InputError(f"In {'.'.join(path)}: {error}") from None


def _through_members(agent: CompositeAgent, change: _Change) -> _Change:
    """A path may name a member as in a dict of agents, or name none and mean all of them."""
    first = change.keys[0]
    if first == "*" or first in agent.agents:
        return _Change(["agents", *change.keys], change.value)
    if first == "agents":
        return change
    return _Change(["agents", "*", *change.keys], change.value)


def _children(node: Any, changes: list[_Change], path: list[str]) -> dict[str, Any]:
    """The entries of `node` by key. Refuses a change that names none of them."""
    if isinstance(node, Config | dict):
        children = dict(node)
    elif isinstance(node, tuple | list):
        children = {str(index): item for index, item in enumerate(node)}
    else:
        wanted = ".".join([*path, *changes[0].keys])
        raise InputError(f"Unknown setting {wanted!r}: {'.'.join(path)} is {node!r}.")

    takes_new_keys = _in_env_args(path) and isinstance(node, dict)
    for change in changes:
        key, *rest = change.keys
        if takes_new_keys and not rest:
            children.setdefault(key, None)
        if key not in children and key != "*":
            wanted = ".".join([*path, *change.keys])
            raise unknown("setting", wanted, _similar_paths(children, path, rest))
    return children


def _converted(old: Any, new: Any, path: list[str]) -> Any:
    """`new` in the form of `old`: a number keeps its unit, and one item becomes a tuple."""
    if isinstance(new, int | float):
        if isinstance(old, Amount):
            return type(old)(new)  # type: ignore[arg-type]
        if path == ["heatup"]:
            return Steps(new)  # type: ignore[arg-type]
    if isinstance(old, tuple) and isinstance(new, int | str | Config) and not _in_env_args(path):
        return (new,)
    return new


def _in_env_args(path: list[str]) -> bool:
    return path[:2] == ["env", "args"]


def _similar_paths(children: dict[str, Any], path: list[str], rest: list[str]) -> list[str]:
    """What a wrong path may have meant: a sibling, or a setting further down."""
    paths = [".".join([*path, key, *rest]) for key in children]
    for key, child in children.items():
        if isinstance(child, Config | dict):
            paths += _similar_paths(dict(child), [*path, key], [])
    return paths
