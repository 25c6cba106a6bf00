"""Compares a preset with the config of the checkpoint that it continues.

Each setting declares whether it may change, with `FixedOnResume` or `WarnOnResume`.
"""

import logging
from typing import Any, NamedTuple

from rl_coach_lite.config.preset import Preset
from rl_coach_lite.config.provenance import compare
from rl_coach_lite.core.config import Config, marker_of
from rl_coach_lite.core.config_data import Difference, differences, to_data, user_code
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.markers import FixedOnResume, WarnOnResume
from rl_coach_lite.environments.config import short_name_of

log = logging.getLogger(__name__)
START_ANEW = "Change it back, or start a new run with a name (-e) and any --store of its own."
LEAVE_OUT_SOURCE = "Change it back, or leave out -crd."
FROM_WEIGHTS = "That can start from this one's networks, with -crd SOURCE --weights-only."
FROM_CHECKPOINT = "That can go on from this one's checkpoint, with -crd SOURCE."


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
        if difference.path.partition(".")[0] == "data":
            continue  # its hash is compared, so it may have moved
        change = describe_change(*difference)
        fixed, warning = markers_along(preset, difference.path)
        is_allowed = fixed is None or (fixed.new_run_may_change and not same_run)
        if fixed and not (is_allowed or _is_moved_environment(difference, preset)):
            raise InputError(
                f"The stored run cannot go on: {change}. It cannot change, because "
                f"{fixed.because}. {_advice(fixed, difference, same_run)}"
            )
        if warning:
            change = f"{change}. {warning.cost.rstrip('.')}"
        changes.append(change)
    if _names_in_order(stored) != _names_in_order(data):
        raise InputError(
            "The stored run cannot go on: its levels or agents were in another order. "
            f"{START_ANEW if same_run else LEAVE_OUT_SOURCE}"
        )
    return changes


def _advice(fixed: FixedOnResume, difference: Difference, same_run: bool) -> str:
    """What to do about a refused change. It names only ways that the change leaves open."""
    if not same_run:
        return "Add --weights-only." if fixed.weights_still_fit else LEAVE_OUT_SOURCE
    if fixed.weights_still_fit:
        return f"{START_ANEW} {FROM_WEIGHTS}"
    if fixed.new_run_may_change and difference.path == "env.source":
        return f"{START_ANEW} {FROM_CHECKPOINT.rstrip('.')}, if the spaces are the same."
    if fixed.new_run_may_change:
        return f"{START_ANEW} {FROM_CHECKPOINT}"
    return START_ANEW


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
    """Whether the environment is the stored one, and only its file or module has another name.

    A run that has only had logged data may go on in any environment.
    """
    stored_name = short_name_of(str(difference.old))
    return difference.path == "env.source" and stored_name in (preset.env.short_name, "")


def _names_in_order(data: Any) -> list[str]:
    """The names of a stored config's levels and of their agents, whose order numbers them."""
    if not isinstance(data, dict):
        return []
    names = []
    if "$kind" in data:
        names = [*data.get("levels", ()), *data.get("agents", ()), *data.get("policies", ())]
    for key in sorted(data):
        names += _names_in_order(data[key])
    return names


def report_changes(changes: list[str], before: dict[str, str], now: dict[str, str]) -> None:
    """Warns of the changed settings, and of what differs between two provenances."""
    for change in changes:
        log.warning("Changed: %s.", change)
    for change in compare(before, now):
        log.warning("Unlike in the checkpoint, %s. Results may differ.", change)
