"""Reads the levels out of a stored config. They stay plain data, which needs no user's code."""

from typing import Any

from rl_coach_lite.config.preset import FLAT_LEVEL, OPPONENT_LEVEL
from rl_coach_lite.directives.skills import Skill
from rl_coach_lite.levels.config import CompositeAgent
from rl_coach_lite.levels.lineup import EVERYONE, PolicyLevels
from rl_coach_lite.levels.players import SEPARATOR

LevelData = dict[str, Any]
"""A `Level` as `to_data` gives it."""


def is_kind(data: dict[str, Any] | None, kind: type) -> bool:
    """Whether stored data is a config of just that built-in class."""
    return data is not None and data.get("$kind") == kind.__name__


def is_pretrained(agent: dict[str, Any]) -> bool:
    """Whether a stored agent is `Frozen` or `FineTuned`."""
    return "brought" in agent


def is_scripted(agent: dict[str, Any]) -> bool:
    """Whether a stored agent is `Scripted`."""
    return "function" in agent


def stack_of(config: dict[str, Any]) -> dict[str, LevelData]:
    """A stored preset's levels by name, top first, as `Preset.stack` gives them."""
    stack = dict(config["levels"])
    if config.get("agent"):
        stack[FLAT_LEVEL] = _flat_level(config)
    for name, policy in config.get("policies", {}).items():
        if policy["agent"]:
            stack[name] = _flat_level(policy)
        for key, level in policy["levels"].items():
            stack[f"{name}{SEPARATOR}{key}"] = level
    if isinstance(config.get("opponent"), dict):
        stack[OPPONENT_LEVEL] = {"agent": config["opponent"]}
    return stack


def policy_of(config: dict[str, Any], level: str) -> PolicyLevels:
    """The name and the players of a stored level's policy, without its levels."""
    name = level.partition(SEPARATOR)[0]
    if name not in config.get("policies", {}):
        return PolicyLevels(FLAT_LEVEL, EVERYONE, {})
    return PolicyLevels(name, tuple(config["policies"][name]["players"]["$tuple"]), {})


def _flat_level(holder: dict[str, Any]) -> LevelData:
    return {name: holder[name] for name in ("agent", "filters", "helpers") if name in holder}


def settled(level: LevelData) -> LevelData:
    """A level with what its pretrained agent brought, as `Level.settled` gives it."""
    agent = level["agent"]
    if not is_pretrained(agent):
        return level
    return {**level, "agent": agent["agent"], **agent["brought"]}


def with_members(levels: dict[str, LevelData]) -> dict[str, LevelData]:
    """The levels, and as "level.member" what `Level.members` gives for each composite agent."""
    found = dict(levels)
    for name, stated in levels.items():
        level = settled(stated)
        if not is_kind(level["agent"], CompositeAgent):
            continue
        directive = level.get("directive")
        if is_kind(directive, Skill):
            directive = None
        for key, agent in level["agent"]["agents"].items():
            member = {"agent": agent, "directive": directive}
            if not (is_pretrained(agent) or is_scripted(agent)):
                member = {**level, **member}
                member.pop("helpers", None)
            found |= with_members({f"{name}.{key}": member})
    return found
