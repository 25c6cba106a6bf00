"""Fits a preset's levels to an environment, and refuses what cannot work."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from gymnasium import spaces

from rl_coach_lite.agents.common.config import Agent, StackPosition
from rl_coach_lite.core.actions import ActionLayout
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.directives.base import Rule
from rl_coach_lite.directives.skills import MemberRule, SkillRule
from rl_coach_lite.environments.spec import Spec
from rl_coach_lite.helpers.base import Helper
from rl_coach_lite.levels.composite import PartsController, SkillsController
from rl_coach_lite.levels.config import Frozen, Level, Pretrained, Scripted
from rl_coach_lite.levels.controllers import AgentController, Controller, ScriptedController
from rl_coach_lite.levels.helpers import LevelHelpers
from rl_coach_lite.levels.task import LevelBinding
from rl_coach_lite.relabeling.base import LevelContext


@contextmanager
def naming(what: str, needed: bool = True) -> Iterator[None]:
    """Puts `what` before the message of any `InputError` inside, if that is `needed`."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{what}: {error}" if needed else error) from None


def bind_levels(levels: Mapping[str, Level], spec: Spec) -> list[Controller]:
    """A controller for each level, top first."""
    has_several = len(levels) > 1
    rules: dict[str, Rule] = {}
    for name, level in levels.items():
        with naming(f"Level {name!r}", has_several):
            directive = level.settled().directive
            rules[name] = directive.bind(spec) if directive else Rule()
    hidden = next(iter(rules.values())).hidden

    # From the bottom up, since a level acts in the space that the level below obeys.
    controllers: list[Controller] = []
    for name, level in reversed(list(levels.items())):
        steps_limit = level.settled().steps_limit
        if controllers:
            below = controllers[0]
            context = LevelContext(rules[name], steps_limit, below.rule, below)
            actions = ActionLayout(below.rule.space)
        else:
            context = LevelContext(rules[name], steps_limit, None, None)
            actions = spec.actions
        with naming(f"Level {name!r}", has_several):
            helpers = LevelHelpers(
                [*_bound_helpers(level, spec, rules[name]), *rules[name].helpers]
            )
            binding = LevelBinding(name, level, spec, context, actions, hidden, helpers)
            controllers.insert(0, _controller_for(binding))
    _check_positions(controllers)
    return controllers


def _check_positions(controllers: list[Controller]) -> None:
    """Lets each agent that learns refuse its position in the stack."""
    learners = [(level, agent) for level in controllers for agent in level.learners()]
    for index, (level, agent) in enumerate(learners):
        others = learners[:index] + learners[index + 1 :]
        position = StackPosition(
            is_whole_top=level is controllers[0] and isinstance(level, AgentController),
            other_learners=tuple(other.name for other, _ in others),
            has_helpers=bool(level.binding.helpers.own),
            directive_learns=bool(level.rule.weights),
        )
        agent.check_position(position)


def _bound_helpers(level: Level, spec: Spec, rule: Rule) -> list[Helper]:
    helpers = [config.bind(spec) for config in level.settled().helpers]
    for helper in helpers:
        if isinstance(helper, Helper):  # `LevelHelpers` refuses anything else
            helper.set_directive(rule.width, rule.names)
    return helpers


def _controller_for(binding: LevelBinding) -> Controller:
    stated_agent = binding.level.agent
    binding = binding._replace(
        level=binding.level.settled(),
        pretrained=binding.pretrained or isinstance(stated_agent, Pretrained),
        frozen=binding.frozen or isinstance(stated_agent, Frozen),
    )
    agent = binding.level.agent
    rule = binding.context.rule
    if rule.weights and not isinstance(agent, Agent):
        kind = type(binding.level.directive).__name__
        raise InputError(f"{kind} learns, so its level needs a single agent.")
    if isinstance(agent, Agent):
        return AgentController(binding, agent)
    if isinstance(agent, Scripted):
        return ScriptedController(binding, agent)

    for transform in binding.level.transforms:
        if transform.reads_span:
            raise InputError(f"{type(transform).__name__} needs a single agent at its level.")
    members = dict(binding.level.members())
    if isinstance(rule, SkillRule):
        return _skills_controller(binding, members, rule)
    return _parts_controller(binding, members)


def _member_controller(binding: LevelBinding, name: str, level: Level) -> Controller:
    with naming(f"Agent {name!r}"):
        return _controller_for(binding._replace(name=f"{binding.name}.{name}", level=level))


def _skills_controller(
    binding: LevelBinding, levels: dict[str, Level], rule: SkillRule
) -> Controller:
    names = rule.skill.names
    if sorted(names) != sorted(levels):
        raise InputError(f"Skill names {list(names)}, but the agents are {list(levels)}.")
    members = {}
    for number, name in enumerate(names):
        directive = levels[name].settled().directive
        if directive and directive.from_above:
            raise InputError(
                f"The skill {name!r} was trained to obey a {type(directive).__name__}, which "
                "nothing gives it here. Make it a level of its own."
            )
        own_rule = directive.bind(binding.spec) if directive else MemberRule(rule, number)
        own_helpers = [*_bound_helpers(levels[name], binding.spec, own_rule), *own_rule.helpers]
        own_binding = binding._replace(
            context=binding.context._replace(rule=own_rule),
            helpers=LevelHelpers(own_helpers, binding.helpers, skill=number),
        )
        members[name] = _member_controller(own_binding, name, levels[name])
    return SkillsController(binding, members)


def _parts_controller(binding: LevelBinding, levels: dict[str, Level]) -> Controller:
    space = binding.actions.space
    if not isinstance(space, spaces.Dict) or set(space.spaces) != set(levels):
        raise InputError(
            f"The agents {list(levels)} need a Dict action space with just those keys, not "
            f"{space}. To have them take turns, give their level directive=Skill()."
        )
    members = {}
    for name, level in levels.items():
        own_helpers = _bound_helpers(level, binding.spec, binding.context.rule)
        own_binding = binding._replace(
            actions=binding.actions.part(name),
            helpers=LevelHelpers(own_helpers, binding.helpers),
        )
        members[name] = _member_controller(own_binding, name, level)
    return PartsController(binding, members)
