"""Brings `Frozen` and `FineTuned` levels into a run, from another run's checkpoint."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from rl_coach_lite.config.preset import FLAT_LEVEL, OPPONENT_LEVEL, Preset
from rl_coach_lite.core.config_data import UserCode, from_data, to_data, user_code
from rl_coach_lite.core.errors import InputError, unknown
from rl_coach_lite.core.jobs import Weights
from rl_coach_lite.core.protocols import State
from rl_coach_lite.directives.goals import Goal, default_tolerance
from rl_coach_lite.directives.observation_goal import ObservationGoal
from rl_coach_lite.directives.subgoals import AbsoluteGoal
from rl_coach_lite.directives.task_goal import TaskGoal
from rl_coach_lite.environments.spec import Spec
from rl_coach_lite.environments.statistics import statistics_in, warn_of_absent_wrappers
from rl_coach_lite.graph.composite_trainer import CompositeTrainer
from rl_coach_lite.graph.level_trainer import LevelTrainer
from rl_coach_lite.levels.binding import naming
from rl_coach_lite.levels.composite import member_weights
from rl_coach_lite.levels.config import CompositeAgent, FineTuned, Frozen, Level, Pretrained
from rl_coach_lite.levels.players import SEPARATOR, PlayerPolicy
from rl_coach_lite.runs.result import live_parts
from rl_coach_lite.runs.sources import fetch_policy, open_source, stored_networks
from rl_coach_lite.runs.stored_levels import (
    LevelData,
    is_kind,
    is_scripted,
    policy_of,
    settled,
    stack_of,
    with_members,
)

ONLY_FOR_LEARNING = ("transforms", "helpers")  # settings that a Frozen level leaves behind


class _FetchedLevel(NamedTuple):
    """A level of another run."""

    source: Any  # the `source` that named that run, as data
    settings: LevelData
    weights: Weights
    networks: State
    observes: tuple[str, ...]  # what `observes=None` stood for in that run
    spec: Spec  # the environment of that run
    wrapper_statistics: Weights  # of that environment


class PretrainedLevels:
    """Fetches the pretrained levels that a preset names, for a run's first start.

    A run that is continued has its own copy of them, and reads no source.

    Args:
        preset: As the user gave it.
        continued: The stored config of the run whose whole state this one takes over, if any.

    Attributes:
        preset: The preset in which each pretrained agent has its `brought` settings.
    """

    def __init__(self, preset: Preset, continued: dict[str, Any] | None) -> None:
        self._fetched: dict[str, _FetchedLevel] = {}
        self._continued = None if continued is None else with_members(stack_of(continued))
        changes = self._completed_stack(preset, FLAT_LEVEL, prefix="")
        changes["policies"] = {
            name: policy.replace(**self._completed_stack(policy, name, prefix=name + SEPARATOR))
            for name, policy in preset.policies.items()
        }
        if isinstance(preset.opponent, Frozen):
            level = preset.stack[OPPONENT_LEVEL]
            changes["opponent"] = self._completed(OPPONENT_LEVEL, level, False).agent
        self.preset = preset.replace(**changes)

    def hand_over(
        self, trainers: Iterable[LevelTrainer], started_from: dict[str, Any] | None
    ) -> None:
        """Gives the fetched weights to their trainers.

        `started_from` is the stored config of a run whose weights this one will take. Those replace
        a fetched level only if that run has fine-tuned the same source.
        """
        their_levels = {} if started_from is None else with_members(stack_of(started_from))
        for trainer in trainers:
            fetched = self._fetched.get(trainer.name)
            if fetched is None:
                if isinstance(trainer, CompositeTrainer):
                    self.hand_over(trainer.members.values(), started_from)
                continue
            with naming(f"Level {trainer.name!r}"):
                trainer.take(fetched.weights, fetched.networks)
                trainer.sync()
                trainer.controller.load(trainer.weights, 0)  # refuses other shapes
            theirs = their_levels.get(trainer.name, {}).get("agent", {})
            tuned_there = is_kind(theirs, FineTuned) and theirs["source"] == fetched.source
            trainer.pinned = trainer.controller.binding.frozen or not tuned_there

    def hand_over_statistics(self, top: LevelTrainer, spec: Spec) -> None:
        """Lets the environment's wrappers start as the highest fetched level knew them."""
        for fetched in self._fetched.values():
            warn_of_absent_wrappers(fetched.spec.wrapper_statistics, spec.wrapper_statistics)
            if spec.wrapper_statistics and not top.wrapper_statistics:
                top.wrapper_statistics = fetched.wrapper_statistics

    def _completed_stack(
        self, holder: Preset | PlayerPolicy, flat_name: str, prefix: str
    ) -> dict[str, Any]:
        """The `agent` or the `levels` of a preset or a policy, each `_completed`."""
        if holder.agent is not None:
            level = Level(agent=holder.agent, filters=holder.filters, helpers=holder.helpers)
            return {"agent": self._completed(flat_name, level, has_level_above=False).agent}
        levels = {
            name: self._completed(prefix + name, level, has_level_above=index > 0)
            for index, (name, level) in enumerate(holder.levels.items())
        }
        return {"levels": levels}

    def _completed(self, name: str, level: Level, has_level_above: bool) -> Level:
        """The level, with `brought` filled in for its pretrained agent or members."""
        agent = level.agent
        if isinstance(agent, CompositeAgent):
            members = {
                key: self._completed(f"{name}.{key}", member, has_level_above=False).agent
                for key, member in level.members()
            }
            return level.replace(agent=members)
        if not isinstance(agent, Pretrained):
            return level
        with naming(f"Level {name!r}"):
            if self._continued is None:
                self._fetched[name] = _fetch(agent)
                brought = _settings_to_bring(level, agent, self._fetched[name], has_level_above)
            else:
                stored_agent = self._continued.get(name, {}).get("agent", {})
                brought = from_data(stored_agent.get("brought"), _live_code(agent))
            return level.replace(agent=agent.replace(brought=brought))


def _fetch(agent: Pretrained) -> _FetchedLevel:
    source = open_source(agent.source)
    policy = fetch_policy(source, networks=True)
    stack = stack_of(policy.loaded.manifest.config)
    name = _name_in_source(agent, stack)

    level_name, *member_names = name.split(".")
    index = list(stack).index(level_name)
    weights = policy.weights[index]
    networks = stored_networks(source, policy.loaded)[index]
    for member in member_names:
        weights = member_weights(weights, member)
        networks = networks[member]

    spec = Spec.from_data(policy.loaded.states["environment"])
    spec = policy_of(policy.loaded.manifest.config, level_name).spec_in(spec)
    return _FetchedLevel(
        source=to_data(agent.source),
        settings=settled(with_members(stack)[name]),
        weights=weights,
        networks=networks,
        observes=_default_observes(spec, top=settled(next(iter(stack.values())))),
        spec=spec,
        wrapper_statistics=statistics_in(policy.weights[0]),
    )


def _name_in_source(agent: Pretrained, stack: dict[str, LevelData]) -> str:
    """The name of the stored level or member that `agent` means, if it can be used."""
    if agent.level is None and len(stack) > 1:
        raise InputError(f"{agent.source} has the levels {list(stack)}. Say which with level=.")
    name = agent.level or next(iter(stack))
    levels = with_members(stack)
    if name not in levels:
        raise unknown(f"level of {agent.source}:", name, levels)
    stored_agent = levels[name]["agent"]
    if isinstance(agent, FineTuned) and is_kind(stored_agent, Frozen):
        raise InputError(
            f"{name!r} is frozen in {agent.source}, which keeps only its policy. Fine-tune it from "
            f"the run that trained it, {from_data(stored_agent['source'], {})}."
        )
    return name


def _default_observes(spec: Spec, top: LevelData) -> tuple[str, ...]:
    """Every observation key but that of the goal which the top level sought."""
    fields = spec.observations.fields + spec.observations.images
    directive = top.get("directive") or {}
    hidden: tuple[str, ...] = ()
    if is_kind(directive, ObservationGoal):
        hidden = tuple(ObservationGoal().bind(spec).hidden)
    elif isinstance(directive.get("desired"), str):
        hidden = (directive["desired"],)
    return tuple(field.name for field in fields if not any(map(field.is_under, hidden)))


def _settings_to_bring(
    level: Level, agent: Pretrained, fetched: _FetchedLevel, has_level_above: bool
) -> dict[str, Any]:
    """The stored level's settings, wherever the new level gives none of its own."""
    stored = dict(fetched.settings)
    if isinstance(agent, Frozen):
        for setting in ONLY_FOR_LEARNING:
            stored.pop(setting, None)
        if stored.get("directive") and "bonus" in stored["directive"]:
            stored["directive"] = {**stored["directive"], "bonus": None}

    given = {**dict(level), "agent": agent.agent}
    brought = {}
    for setting, value in given.items():
        if setting in stored and (value is None or value == ()):
            brought[setting] = _rebuilt(setting, stored[setting], _live_code(agent))

    # The defaults of the stored level must keep their meaning in another environment.
    deciding = stored["agent"] if agent.agent is None else to_data(agent.agent)
    if level.observes is None and brought.get("observes") is None and not is_scripted(deciding):
        brought["observes"] = fetched.observes
    goal = brought.get("directive")
    if isinstance(goal, Goal):
        brought["directive"] = _goal_to_bring(goal, fetched.spec, has_level_above)
    return brought


def _goal_to_bring(goal: Goal, spec: Spec, has_level_above: bool) -> Goal:
    """A stored level's goal, with the tolerance that it had in the environment of `spec`."""
    if isinstance(goal, TaskGoal) and has_level_above:
        settings = {name: getattr(goal, name) for name in Goal.model_fields}
        if goal.pay == "environment":  # no environment rewards a subgoal
            del settings["pay"]
        goal = AbsoluteGoal(**settings)
    if goal.tolerance or (isinstance(goal, TaskGoal) and goal.is_judged_in(spec)):
        return goal
    return goal.replace(tolerance=default_tolerance(goal, spec))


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
    """A stored setting as a value. It is refused if it needs more of the user's code."""
    owner = "Frozen or FineTuned" if setting == "agent" else "its Level"
    refusal = InputError(
        f"The stored level's {setting} uses your own code, and stored data never loads code. "
        f"Give {setting}= to {owner} again."
    )
    try:
        value = from_data(data, code, f".{setting}")
    except InputError:
        raise refusal from None
    if any(isinstance(part, UserCode) for part in user_code(value).values()):
        raise refusal
    return value
