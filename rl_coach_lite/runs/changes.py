"""Compares a preset with the config of the checkpoint that it continues.

Each setting declares whether it may change, with `FixedOnResume` or `WarnOnResume`.
"""

import logging
from typing import Any, NamedTuple

from rl_coach_lite.config.preset import Preset
from rl_coach_lite.config.provenance import compare
from rl_coach_lite.core.config import (
    Config,
    Difference,
    FixedOnResume,
    WarnOnResume,
    differences,
    marker_of,
    to_data,
    user_code,
)
from rl_coach_lite.core.errors import InputError

log = logging.getLogger(__name__)
START_FROM_WEIGHTS = "Start a new run from its weights with -crd SOURCE --weights-only."
START_FROM_CHECKPOINT = "Start a new one with -crd."


class Markers(NamedTuple):
    """What the settings along one path declare about a change at its end."""

    fixed: FixedOnResume | None
    warning: WarnOnResume | None


def describe_change(path: str, old: Any, new: Any) -> str:
    """A change in words, which start with the setting's path."""
    return f"{path} was {old!r} and is now {new!r}"


def check_changes(stored: dict[str, Any], preset: Preset, same_run: bool) -> list[str]:
    """Refuses a change that the stored state cannot survive, and returns the others as text.

    `same_run` is True for a resume, and False for a new run that takes over the whole state.
    """
    data = to_data(preset)
    changes = []
    for difference in differences(stored, data, user_code(preset)):
        change = describe_change(*difference)
        fixed, warning = markers_along(preset, difference.path)
        if fixed and not _is_moved_environment(difference, preset):
            refusal = (
                f"The stored run cannot go on: {change}. It cannot change, because {fixed.because}."
            )
            if not fixed.new_run_may_change:
                raise InputError(f"{refusal} {START_FROM_WEIGHTS}")
            if same_run:
                raise InputError(f"{refusal} {START_FROM_CHECKPOINT}")
        if warning:
            change = f"{change}. {warning.cost.rstrip('.')}"
        changes.append(change)
    if _names_in_order(stored) != _names_in_order(data):
        raise InputError(
            "The stored run cannot go on: its levels or agents were in another order. "
            f"{START_FROM_WEIGHTS}"
        )
    return changes


def markers_along(config: Config, path: str) -> Markers:
    """The markers that apply to the setting at `path`. The innermost warning counts."""
    fixed = None
    warning = None
    node: Any = config
    for key in path.split("."):
        if isinstance(node, Config) and key in type(node).model_fields:
            if not (fixed and fixed.whole):
                fixed = marker_of(type(node), key, FixedOnResume)
            warning = marker_of(type(node), key, WarnOnResume) or warning
            node = getattr(node, key)
        elif isinstance(node, dict):
            node = node.get(key)
        elif isinstance(node, tuple) and key.isdecimal():
            node = node[int(key)]
        else:
            if isinstance(node, Config) and not (fixed and fixed.whole):
                fixed = None  # a setting that the stored config has, and its class has dropped
            break
    return Markers(fixed, warning)


def _is_moved_environment(difference: Difference, preset: Preset) -> bool:
    """Whether the environment is the stored one, and only its file or module has another name."""
    stored_name = str(difference.old).rpartition(":")[2]
    return difference.path == "env.source" and stored_name == preset.env.short_name


def _names_in_order(data: Any) -> list[str]:
    """The names of a stored config's levels and of their agents, whose order numbers them."""
    if not isinstance(data, dict):
        return []
    names = []
    if "$kind" in data:
        names = [*data.get("levels", ()), *data.get("agents", ())]
    for key in sorted(data):
        names += _names_in_order(data[key])
    return names


def report_changes(changes: list[str], before: dict[str, str], now: dict[str, str]) -> None:
    """Warns of the changed settings, and of what differs between two provenances."""
    for change in changes:
        log.warning("Changed: %s.", change)
    for change in compare(before, now):
        log.warning("Unlike in the checkpoint, %s. Results may differ.", change)
