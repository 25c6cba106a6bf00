"""Changes a preset by paths that mirror it, such as `levels.*.agent.discount`."""

from collections.abc import Iterable
from typing import Any

from rl_coach_lite.config.preset import FLAT_LEVEL, Preset
from rl_coach_lite.core.config import Config
from rl_coach_lite.core.errors import InputError, unknown
from rl_coach_lite.core.schedules import Amount, Steps
from rl_coach_lite.levels.config import CompositeAgent

Change = tuple[list[str], Any]


def override(preset: Preset, assignments: Iterable[tuple[str, Any]]) -> Preset:
    """All changes are made before any check, so settings that depend on each other can change."""
    changes = []
    for path, value in assignments:
        keys = [key.strip() for key in path.split(".")]
        if preset.agent and keys[:2] in (["levels", "*"], ["levels", FLAT_LEVEL]) and keys[2:]:
            keys = keys[2:]
        changes.append((keys, value))
    return _changed(preset, changes, [])


def _changed(node: Any, changes: list[Change], place: list[str]) -> Any:
    # A whole new value replaces the node, and the changes to it that came before.
    for index in reversed(range(len(changes))):
        keys, value = changes[index]
        if not keys:
            node, changes = _like(node, value, place), changes[index + 1 :]
            break
    if not changes:
        return node

    if isinstance(node, CompositeAgent):
        # A path may name a member as in a dict of agents, or name none and mean all.
        way = {"agents": [], **{name: ["agents"] for name in [*node.agents, "*"]}}
        changes = [([*way.get(keys[0], ["agents", "*"]), *keys], value) for keys, value in changes]
    if isinstance(node, Config | dict):
        children = dict(node)
    elif isinstance(node, tuple | list):
        children = {str(index): item for index, item in enumerate(node)}
    else:
        path = ".".join([*place, *changes[0][0]])
        raise InputError(f"Unknown setting {path!r}: {'.'.join(place)} is {node!r}.")
    for (key, *rest), _ in changes:
        if place[:2] == ["env", "args"] and isinstance(node, dict) and not rest:
            children.setdefault(key, None)
        if key not in children and key != "*":
            raise unknown("setting", ".".join([*place, key, *rest]), _paths(children, place, rest))
    for key, child in children.items():
        below = [(keys[1:], value) for keys, value in changes if keys[0] in (key, "*")]
        children[key] = _changed(child, below, [*place, key])

    if not isinstance(node, Config):
        return children if isinstance(node, dict) else type(node)(children.values())
    try:
        return node.replace(**children)
    except InputError as error:
        raise InputError(f"In {'.'.join(place)}: {error}" if place else error) from None


def _like(old: Any, new: Any, place: list[str]) -> Any:
    """A bare number keeps an amount's unit, and a single item is a sequence of one."""
    if isinstance(new, int | float) and (isinstance(old, Amount) or place == ["heatup"]):
        return (type(old) if old else Steps)(new)  # type: ignore[arg-type]
    several = isinstance(old, tuple) and place[:2] != ["env", "args"]
    return (new,) if several and isinstance(new, int | str | Config) else new


def _paths(children: dict[str, Any], place: list[str], rest: list[str]) -> list[str]:
    """What a wrong path may have meant: a sibling, or a setting further down."""
    paths = [".".join([*place, key, *rest]) for key in children]
    for key, child in children.items():
        if isinstance(child, Config | dict):
            paths += _paths(dict(child), [*place, key], [])
    return paths
