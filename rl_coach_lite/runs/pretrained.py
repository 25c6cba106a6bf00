"""Brings `Frozen` and `FineTuned` levels into a run from another's checkpoint."""

from typing import Any, NamedTuple

from rl_coach_lite.config.preset import FLAT_LEVEL, Preset
from rl_coach_lite.core.config import UserCode, from_data, to_data, user_code
from rl_coach_lite.core.errors import InputError, unknown
from rl_coach_lite.core.jobs import Weights
from rl_coach_lite.core.protocols import State
from rl_coach_lite.directives.goals import Goal, TaskGoal
from rl_coach_lite.directives.subgoals import AbsoluteGoal
from rl_coach_lite.environments.spec import Spec
from rl_coach_lite.graph.composite_trainer import CompositeTrainer
from rl_coach_lite.graph.level_trainer import LevelTrainer
from rl_coach_lite.levels.binding import naming
from rl_coach_lite.levels.composite import member_weights
from rl_coach_lite.levels.config import CompositeAgent, FineTuned, Frozen, Level, Pretrained
from rl_coach_lite.runs.result import live_parts
from rl_coach_lite.runs.sources import fetch_policy, open_source, stored_networks

Data = dict[str, Any]  # a level as `to_data` gives it, which never needs the user's code


class _Stored(NamedTuple):
    level: Data
    weights: Weights
    networks: State


class Imports:
    """Reads the sources once. A run that is continued has its own copy, and reads none."""

    def __init__(self, preset: Preset, continued: dict[str, Any] | None) -> None:
        self._fetched: dict[str, _Stored] = {}
        self._sources: dict[str, Any] = {}
        self._before = continued and _by_name(_levels(continued))
        top = next(iter(preset.stack))
        levels = {name: self._filled(name, lv, name != top) for name, lv in preset.stack.items()}
        self.preset = preset.replace(
            **{"agent": levels[FLAT_LEVEL].agent} if preset.agent else {"levels": levels}
        )

    def hand_over(self, trainers: list[LevelTrainer], started_from: dict[str, Any] | None) -> None:
        """The run whose weights this one is `started_from` replaces only what it has tuned."""
        tuned = _by_name(_levels(started_from)) if started_from else {}
        for trainer in trainers:
            if stored := self._fetched.get(trainer.name):
                with naming(f"Level {trainer.name!r}"):
                    trainer.take(stored.weights, stored.networks)
                    trainer.controller.load(stored.weights, 0)  # refuses other shapes
                theirs = tuned.get(trainer.name, {}).get("agent", {})
                trainer.pinned = trainer.controller.seat.frozen or not (
                    _kind(theirs) == FineTuned.__name__
                    and theirs["source"] == self._sources[trainer.name]
                )
            elif isinstance(trainer, CompositeTrainer):
                self.hand_over(list(trainer.members.values()), started_from)

    def _filled(self, name: str, level: Level, obeys: bool) -> Level:
        agent = level.agent
        if isinstance(agent, CompositeAgent):
            members = {
                key: self._filled(f"{name}.{key}", member, False).agent
                for key, member in level.members()
            }
            return level.replace(agent=members)
        if not isinstance(agent, Pretrained):
            return level
        with naming(f"Level {name!r}"):
            if self._before:
                stored = self._before.get(name, {}).get("agent", {}).get("brought")
                brought = from_data(stored, _live_code(agent))
            else:
                self._fetched[name], seen = _fetch(agent)
                self._sources[name] = to_data(agent.source)
                brought = _brought(level, agent, self._fetched[name].level, seen, obeys)
            return level.replace(agent=agent.replace(brought=brought))


def _levels(config: dict[str, Any]) -> dict[str, Data]:
    flat = {"agent": config["agent"], "filters": config["filters"]}
    return config["levels"] or {FLAT_LEVEL: flat}


def _kind(data: Data | None) -> str | None:
    return (data or {}).get("$kind")


def _settled(level: Data) -> Data:
    agent = level["agent"]
    return {**level, "agent": agent["agent"], **agent["brought"]} if "brought" in agent else level


def _by_name(levels: dict[str, Data]) -> dict[str, Data]:
    """With the members of each `CompositeAgent`, as `Level.members` makes them."""
    found = dict(levels)
    for name, level in ((name, _settled(level)) for name, level in levels.items()):
        if _kind(level["agent"]) == CompositeAgent.__name__:
            directive = None if _kind(level.get("directive")) == "Skill" else level.get("directive")
            for key, agent in level["agent"]["agents"].items():
                shared = {} if "brought" in agent or "function" in agent else level
                member = {**shared, "agent": agent, "directive": directive}
                found |= _by_name({f"{name}.{key}": member})
    return found


class _Seen(NamedTuple):
    """What the stored level's defaults stood for in its own run."""

    observes: tuple[str, ...]
    tolerance: float | None


def _fetch(agent: Pretrained) -> tuple[_Stored, _Seen]:
    source = open_source(agent.source)
    loaded, _, weights = fetch_policy(source, networks=True)
    tops = _levels(loaded.manifest.config)
    levels = _by_name(tops)
    if agent.level is None and len(tops) > 1:
        raise InputError(f"{agent.source} has the levels {list(tops)}. Say which with level=.")
    name = agent.level or next(iter(tops))
    if name not in levels:
        raise unknown(f"level of {agent.source}:", name, levels)
    if isinstance(agent, FineTuned) and _kind(levels[name]["agent"]) == Frozen.__name__:
        raise InputError(
            f"{name!r} is frozen in {agent.source}, which keeps only its policy. Fine-tune it from "
            f"the run that trained it, {from_data(levels[name]['agent']['source'], {})}."
        )
    top, *members = name.split(".")
    index = list(tops).index(top)
    stored = _Stored(_settled(levels[name]), weights[index], stored_networks(source, loaded)[index])
    for key in members:
        stored = _Stored(stored.level, member_weights(stored.weights, key), stored.networks[key])

    spec = Spec.from_data(loaded.states["environment"])
    hidden = (_settled(next(iter(tops.values()))).get("directive") or {}).get("desired")
    fields = spec.observations.fields + spec.observations.images
    keys = [f.name for f in fields if not (isinstance(hidden, str) and f.is_under(hidden))]
    return stored, _Seen(tuple(keys), spec.goal_radius)


def _brought(level: Level, agent: Pretrained, stored: Data, seen: _Seen, obeys: bool) -> Data:
    given = {**to_data(level), "agent": agent.agent}
    brought: Data = {}
    if isinstance(agent, Frozen) and "bonus" in (stored.get("directive") or {}):
        stored = {
            **stored,
            "directive": {**stored["directive"], "bonus": None},
        }  # only for learning
    for setting in Level.model_fields:
        absent = given[setting] in (None, to_data(()))
        needed = setting != "transforms" or isinstance(agent, FineTuned)
        if absent and needed and setting in stored:
            brought[setting] = _rebuilt(setting, stored[setting], _live_code(agent))
    scripted = "function" in (to_data(agent.agent) or stored["agent"])
    if level.observes is None and brought.get("observes") is None and not scripted:
        brought["observes"] = seen.observes
    if isinstance(goal := brought.get("directive"), Goal):
        goal = goal.replace(tolerance=goal.tolerance or seen.tolerance)
        if obeys and isinstance(goal, TaskGoal):
            goal = AbsoluteGoal(**{name: getattr(goal, name) for name in Goal.model_fields})
        brought["directive"] = goal
    return brought


def _live_code(agent: Pretrained) -> dict[str, Any]:
    """The user's code in the stored level, if its source is a result of this process."""
    live = live_parts(agent.source)
    if live is None:
        return {}
    levels = live.preset.stack
    level = None
    for name in (agent.level or next(iter(levels))).split("."):
        if name not in levels:
            return {}
        level = levels[name].settled()
        levels = dict(level.members())
    return user_code(level)


def _rebuilt(setting: str, data: Any, code: dict[str, Any]) -> Any:
    try:
        value = from_data(data, code, f".{setting}")
        if not any(isinstance(part, UserCode) for part in user_code(value).values()):
            return value
    except InputError:
        pass
    owner = "Frozen or FineTuned" if setting == "agent" else "its Level"
    raise InputError(
        f"The stored level's {setting} uses your own code, and stored data never loads code. "
        f"Give {setting}= to {owner} again."
    )
