"""The settings of one level, what can stand in for its agent, and which levels can be stacked."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Protocol, runtime_checkable

from pydantic import BeforeValidator, Field, PositiveInt

from rl_coach_lite.agents.common.config import Agent
from rl_coach_lite.core.config import Config
from rl_coach_lite.core.markers import AbsentMeans, FixedOnResume, WarnOnResume
from rl_coach_lite.directives.base import Directive
from rl_coach_lite.directives.goals import Goal
from rl_coach_lite.directives.skills import Skill
from rl_coach_lite.filters.filters import Filter
from rl_coach_lite.helpers.base import HelperNetwork
from rl_coach_lite.relabeling.base import Transform

KEEPS_ITS_KIND = FixedOnResume("the stored networks were made for it", whole=False)
CHANGES_WHAT_WAS_LEARNED = WarnOnResume(
    "The level's networks have learned from the old inputs, actions and rewards."
)
CHANGES_TARGETS = WarnOnResume("The stored critics have learned from the old kind of transitions.")
WAS_COPIED = FixedOnResume("the level was copied from there at the run's first start")


class StandIn(Config):
    """The base class of what can take an agent's place in a level."""


def _dict_as_composite(agent: Any) -> Any:
    return CompositeAgent(agents=agent) if isinstance(agent, dict) else agent


AnyAgent = Annotated[Agent | StandIn, BeforeValidator(_dict_as_composite)]


class Scripted(StandIn):
    """Your own function in place of an agent. It acts on the level below, or the environment."""

    function: Callable[..., Any]
    """Takes one observation as the environment gives it, then the level's directive if it has one,
    and returns an action. It must remember nothing, or workers and resumed runs will differ."""


class CompositeAgent(StandIn):
    """Several named agents at one level. A dict of agents means the same.

    Under a `Skill` directive, the agent that the skill names acts. Otherwise each agent drives the
    part of a `Dict` action that has its name.
    """

    agents: Annotated[dict[str, AnyAgent], Field(min_length=1), KEEPS_ITS_KIND]
    """The members, by name."""

    def model_post_init(self, context: object) -> None:
        """Refuses names that a path of settings could not hold."""
        for name in self.agents:
            _check_name(name, "an agent")


@runtime_checkable
class _Result(Protocol):
    """What `train` returns. Its class lies in a higher layer."""

    run: Path
    source: str


def _result_as_text(source: Any) -> Any:
    return source.source if isinstance(source, _Result) else source


class Pretrained(StandIn):
    """A level of another run, which is copied into this run at its first start."""

    source: Annotated[str | Path, BeforeValidator(_result_as_text), WAS_COPIED]
    """That run's result, or its folder or store URL with @STEP or @best if need be."""
    level: Annotated[str | None, WAS_COPIED] = None
    """Its name there, if that run has several levels; "level.agent" for one of a dict of agents."""
    agent: Annotated[AnyAgent | None, KEEPS_ITS_KIND] = None
    """Settings to use in place of the stored agent's. They must describe the same networks."""
    brought: dict[str, Any] | None = None
    """Filled in at the first start: the stored level's settings, where this one gives none."""


class Frozen(Pretrained):
    """A level of another run that acts greedily, and never changes."""


class FineTuned(Pretrained):
    """A level of another run that goes on learning, from an empty memory."""


class Level(Config):
    """One level of a hierarchy: an agent, what it obeys, what it sees and how it learns.

    Example:
        ```python
        Level(agent=TD3(), directive=AbsoluteGoal(), steps_limit=10, transforms=[Hindsight()])
        ```
    """

    agent: Annotated[AnyAgent, KEEPS_ITS_KIND]
    """What decides: an agent, a dict of agents, `Scripted`, `Frozen` or `FineTuned`."""
    directive: Annotated[Directive | None, KEEPS_ITS_KIND, CHANGES_WHAT_WAS_LEARNED] = None
    """What this level obeys. Without a directive it earns the environment's reward."""
    steps_limit: Annotated[PositiveInt | None, CHANGES_TARGETS] = None
    """The number of decisions after which it hands back, and its agent's state is reset."""
    observes: Annotated[
        tuple[str | int, ...] | None, FixedOnResume("it shapes the stored networks' inputs")
    ] = None
    """The observation keys, slices ("observation[2:]") or columns that its agent sees."""
    transforms: Annotated[tuple[Transform, ...], CHANGES_TARGETS] = ()
    """How its transitions are relabelled for learning."""
    filters: Annotated[tuple[Filter, ...], KEEPS_ITS_KIND, CHANGES_WHAT_WAS_LEARNED] = ()
    """What changes its agent's inputs, rewards and actions."""
    helpers: Annotated[tuple[HelperNetwork, ...], KEEPS_ITS_KIND, CHANGES_WHAT_WAS_LEARNED] = ()
    """Networks that learn from its transitions beside its agent, and may change its rewards."""
    filters_own_reward: Annotated[
        bool, AbsentMeans(False), WarnOnResume("The level's critic has learned the old rewards.")
    ] = True
    """Whether reward filters change the reward that the directive gives. If False, or if a goal
    has a `reward_share`, they change only the environment's reward."""

    def model_post_init(self, context: object) -> None:
        """Refuses settings that the agent cannot use."""
        agent = self.agent
        kind = type(agent).__name__
        if self.transforms:
            transform = type(self.transforms[0]).__name__
            if isinstance(agent, Scripted | Frozen):
                raise ValueError(f"a {kind} level does not learn, so it cannot use {transform}")
            if isinstance(agent, Agent) and not agent.off_policy:
                raise ValueError(
                    f"{kind} learns only from its own latest actions, so it cannot use {transform}"
                )
        if self.helpers and isinstance(agent, Frozen):
            raise ValueError("a Frozen level does not learn, so it cannot have helpers")
        if isinstance(agent, Scripted) and (self.filters or self.observes is not None):
            raise ValueError("a Scripted level gets the whole observation: no filters or observes")
        if isinstance(agent, Agent) and isinstance(self.directive, Goal) and agent.discount == 1:
            raise ValueError(f"{kind}.discount must be below 1 at a level that seeks a goal")

    def settled(self) -> "Level":
        """The level as it runs: with what a pretrained agent brought, and with its skills named."""
        level = self
        if isinstance(self.agent, Pretrained) and self.agent.brought is not None:
            level = self.replace(**{"agent": self.agent.agent, **self.agent.brought})
        skill = level.directive
        if isinstance(level.agent, CompositeAgent) and isinstance(skill, Skill) and not skill.names:
            return level.replace(directive=skill.replace(names=tuple(level.agent.agents)))
        return level

    def members(self) -> Iterator[tuple[str, "Level"]]:
        """The name of each member of a `CompositeAgent`, and a level with just that member."""
        if not isinstance(self.agent, CompositeAgent):
            return
        directive = None if isinstance(self.directive, Skill) else self.directive
        for name, agent in self.agent.agents.items():
            if isinstance(agent, Pretrained | Scripted):
                # It has its own inputs and filters, or none.
                own = Level(agent=agent, directive=directive)
                yield name, own.replace(filters_own_reward=self.filters_own_reward)
            else:
                yield name, self.replace(agent=agent, directive=directive, helpers=())


def check_stack(levels: Mapping[str, Level]) -> None:
    """Raises `ValueError` unless each level but the top one obeys the level above it."""
    for index, (name, level) in enumerate(levels.items()):
        _check_name(name, "a level")
        level = level.settled()
        if isinstance(level.agent, Pretrained):
            continue  # it is checked once it has been fetched
        is_top = index == 0
        from_above = level.directive is not None and level.directive.from_above
        if is_top and from_above:
            kind = type(level.directive).__name__
            raise ValueError(f"the top level {name!r} has no level above to give it its {kind}")
        if not is_top and not from_above:
            raise ValueError(f"level {name!r} needs a directive from above, such as AbsoluteGoal")
        if not is_top and level.steps_limit is None:
            raise ValueError(f"level {name!r} needs a steps_limit")


def _check_name(name: str, what: str) -> None:
    if not name or name == "*" or "." in name:
        raise ValueError(f"{name!r} cannot name {what}: -cp paths need a name without a dot")
