"""Fits a preset's levels to an environment, and refuses what cannot work."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from gymnasium import spaces

from rl_coach_lite.agents.common.config import Agent
from rl_coach_lite.agents.common.rollout_requests import asks
from rl_coach_lite.core.actions import ActionLayout
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.directives.base import Rule
from rl_coach_lite.directives.skills import MemberRule, SkillRule
from rl_coach_lite.environments.spec import Spec
from rl_coach_lite.levels.composite import PartsController, SkillsController
from rl_coach_lite.levels.config import Frozen, Level, Pretrained, Scripted
from rl_coach_lite.levels.controllers import AgentController, Controller, ScriptedController
from rl_coach_lite.levels.task import LevelBinding
from rl_coach_lite.relabeling.base import LevelContext


@contextmanager
def naming(what: str, needed: bool = True) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{what}: {error}" if needed else error) from None


def bind_levels(levels: Mapping[str, Level], spec: Spec) -> list[Controller]:
    """A controller per level, top first."""
    rules: list[Rule] = []
    for name, level in levels.items():
        with naming(f"Level {name!r}", len(levels) > 1):
            directive = level.settled().directive
            rules.append(directive.bind(spec) if directive else Rule())
    bound: list[Controller] = []
    for (name, level), rule in reversed(list(zip(levels.items(), rules, strict=True))):
        lower = bound[0] if bound else None
        place = LevelContext(
            rule, level.settled().steps_limit, lower.rule if lower else None, lower
        )
        actions = ActionLayout(lower.rule.space) if lower else spec.actions
        with naming(f"Level {name!r}", len(levels) > 1):
            bound.insert(
                0, _controller(LevelBinding(name, level, spec, place, actions, rules[0].hidden))
            )
    _check_inquirers(bound)
    return bound


def _check_inquirers(controllers: list[Controller]) -> None:
    learners = [(level, agent) for level in controllers for agent in level.learners()]
    for level, agent in learners:
        if not asks(agent):
            continue
        kind = f"{type(agent).__name__} plays episodes of its own, so"
        if level is not controllers[0] or not isinstance(level, AgentController):
            raise InputError(f"{kind} it must be the only agent of the top level.")
        if len(learners) > 1:
            raise InputError(f"{kind} level {learners[1][0].name!r} must be Frozen or Scripted.")


def _controller(seat: LevelBinding) -> Controller:
    seat = seat._replace(
        level=seat.level.settled(),
        pretrained=seat.pretrained or isinstance(seat.level.agent, Pretrained),
        frozen=seat.frozen or isinstance(seat.level.agent, Frozen),
    )
    agent = seat.level.agent
    if seat.place.rule.weights and (seat.frozen or not isinstance(agent, Agent) or asks(agent)):
        kind = type(seat.level.directive).__name__
        raise InputError(
            f"{kind} learns, so its level needs a single agent that learns from ordinary rounds."
        )
    if isinstance(agent, Agent):
        return AgentController(seat, agent)
    if isinstance(agent, Scripted):
        return ScriptedController(seat, agent)
    if any(transform.reads_span for transform in seat.level.transforms):
        raise InputError("OffPolicyCorrection needs a single agent at its level.")
    members, rule = dict(seat.level.members()), seat.place.rule
    return _skills(seat, members, rule) if isinstance(rule, SkillRule) else _parts(seat, members)


def _member(seat: LevelBinding, name: str, level: Level) -> Controller:
    with naming(f"Agent {name!r}"):
        return _controller(seat._replace(name=f"{seat.name}.{name}", level=level))


def _skills(seat: LevelBinding, levels: dict[str, Level], rule: SkillRule) -> Controller:
    names, members = rule.skill.names, {}
    if sorted(names) != sorted(levels):
        raise InputError(f"Skill names {list(names)}, but the agents are {list(levels)}.")
    for index, name in enumerate(names):
        directive = levels[name].settled().directive
        if directive and directive.from_above:
            raise InputError(
                f"The skill {name!r} was trained to obey a {type(directive).__name__}, which "
                "nothing gives it here. Make it a level of its own."
            )
        own = directive.bind(seat.spec) if directive else MemberRule(rule, index)
        members[name] = _member(
            seat._replace(place=seat.place._replace(rule=own)), name, levels[name]
        )
    return SkillsController(seat, members)


def _parts(seat: LevelBinding, levels: dict[str, Level]) -> Controller:
    space = seat.actions.space
    if not isinstance(space, spaces.Dict) or set(space.spaces) != set(levels):
        raise InputError(
            f"The agents {list(levels)} need a Dict action space with just those keys, not "
            f"{space}. To have them take turns, give their level directive=Skill()."
        )
    members = {
        name: _member(seat._replace(actions=seat.actions.part(name)), name, level)
        for name, level in levels.items()
    }
    return PartsController(seat, members)
