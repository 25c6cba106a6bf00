"""What may differ when a run is continued, and what cannot carry over."""

import logging
import re
from typing import Any

from rl_coach_lite.config.preset import Preset
from rl_coach_lite.config.provenance import compare
from rl_coach_lite.core.config import differences, to_data
from rl_coach_lite.core.errors import InputError

log = logging.getLogger(__name__)

# Settings that give stored networks, memories or positions their shape or meaning.
_LEVEL = r"(levels\.[^.]+\.)?"
_AGENT = rf"{_LEVEL}agent(\.agents\.[^.]+|\.agent)*"
_FIXED = re.compile(
    rf"levels(\.[^.]+)?|{_LEVEL}(observes.*|filters(\.\d+(\.octaves)?)?|directive)|{_AGENT}"
    rf"|{_AGENT}\.(hidden.*|activation|encoders.*|model|recurrence(\.units)?|dueling|ddpg|learn_temperature|noise_correlation|optimiser|oracle(\.model\.(kind|seed|hidden.*))?|branches|table_size)"
    rf"|{_AGENT}\.(source|level|demonstrations.*|memory\.(capacity|n_step|prioritized))"
    rf"|{_LEVEL}directive\.(achieved.*|shown_as|heading|offset_limit|goals.*|names.*)|env\.(count|vector|preprocessing)"
)


def describe_change(path: str, old: Any, new: Any) -> str:
    return f"{path} was {old!r} and is now {new!r}"


def check_changes(stored: dict[str, Any], preset: Preset, same_run: bool) -> list[str]:
    """Refuses a change that the stored state cannot survive, and returns the others as text."""
    changes, advice = [], "Start a new run from its weights with -crd SOURCE --weights-only."
    for path, old, new in differences(stored, to_data(preset)):
        change = describe_change(path, old, new)
        moved = path == "env.source" and str(old).rpartition(":")[2] == preset.env.short_name
        if _FIXED.fullmatch(path):
            raise InputError(f"The stored run cannot go on: {change}. {advice}")
        if same_run and re.match(r"env\.(source|log_info)", path) and not moved:
            raise InputError(f"The stored run cannot go on: {change}. Start a new one with -crd.")
        changes.append(change)
    if _orders(stored) != _orders(to_data(preset)):
        raise InputError(
            f"The stored run cannot go on: its levels or agents were in another order. {advice}"
        )
    return changes


def _orders(data: Any) -> list[str]:
    """The names of the levels and of their agents, whose order numbers them."""
    if not isinstance(data, dict):
        return []
    names = [*data.get("levels", ()), *data.get("agents", ())] if "$kind" in data else []
    return names + [name for key in sorted(data) for name in _orders(data[key])]


def report_changes(changes: list[str], before: dict[str, str], now: dict[str, str]) -> None:
    for change in changes:
        log.warning("Changed: %s.", change)
    for change in compare(before, now):
        log.warning("Unlike in the checkpoint, %s. Results may differ.", change)
