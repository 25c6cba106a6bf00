"""The config of one level, what can stand in for its agent, and the rules for stacking levels."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, PositiveInt

from rl_coach_lite.agents.common.config import Agent
from rl_coach_lite.core.config import Config
from rl_coach_lite.directives.base import Directive
from rl_coach_lite.directives.goals import Goal
from rl_coach_lite.directives.skills import Skill
from rl_coach_lite.filters.filters import Filter
from rl_coach_lite.relabeling.base import Transform


class StandIn(Config):
    """Takes an agent's place in a level."""


def _composed(agent: Any) -> Any:
    return CompositeAgent(agents=agent) if isinstance(agent, dict) else agent


AnyAgent = Annotated[Agent | StandIn, BeforeValidator(_composed)]


class Scripted(StandIn):
    """Your own function decides. Its action is one of the level below, or of the environment."""

    function: Callable[..., Any]
    """Takes one observation as the environment gives it, then the level's directive if it has one.
    It must remember nothing, or else workers and resumed runs will differ."""


class CompositeAgent(StandIn):
    """Under a `Skill` directive, the agent that it names acts. Otherwise each one drives the part
    of a `Dict` action that has its name. A dict of agents means the same."""

    agents: Annotated[dict[str, AnyAgent], Field(min_length=1)]
    """By name."""

    def model_post_init(self, context: object) -> None:
        for name in self.agents:
            _check_name(name, "an agent")


class Pretrained(StandIn):
    """A level of another run, which is copied into this one at its first start."""

    source: str | Path
    """A run's folder or a store URL, with @STEP or @best."""
    level: str | None = None
    """Its name there, if that run has several; "level.agent" for one of a dict of agents."""
    agent: AnyAgent | None = None
    """In place of the stored agent, whose networks it must share."""
    brought: dict[str, Any] | None = None
    """Filled in at that start: the stored level's settings, where this one gives none."""


class Frozen(Pretrained):
    """It acts greedily, and never changes."""


class FineTuned(Pretrained):
    """It goes on learning, from an empty memory."""


class Level(Config):
    agent: AnyAgent
    """What decides."""
    directive: Directive | None = None
    """What this level obeys. Without one it earns the environment's reward."""
    steps_limit: PositiveInt | None = None
    """Decisions after which it hands back to the level above, and its agent is reset."""
    observes: tuple[str | int, ...] | None = None
    """The observation keys, slices ("observation[2:]") or columns that its agent sees."""
    transforms: tuple[Transform, ...] = ()
    """How its transitions are relabelled."""
    filters: tuple[Filter, ...] = ()
    """They change what its agent sees, earns and emits."""

    def model_post_init(self, context: object) -> None:
        agent, kind = self.agent, type(self.agent).__name__
        if self.transforms:
            transform = type(self.transforms[0]).__name__
            if isinstance(agent, Scripted | Frozen):
                raise ValueError(f"a {kind} level does not learn, so it cannot use {transform}")
            if isinstance(agent, Agent) and not agent.off_policy:
                raise ValueError(
                    f"{kind} learns only from its own latest actions, so it cannot use {transform}"
                )
        if isinstance(agent, Scripted) and (self.filters or self.observes is not None):
            raise ValueError("a Scripted level gets the whole observation: no filters or observes")
        if isinstance(agent, Agent) and isinstance(self.directive, Goal) and agent.discount == 1:
            raise ValueError(f"{kind}.discount must be below 1 at a level that seeks a goal")

    def settled(self) -> "Level":
        """The level as it runs: with what a pretrained agent brought, and its skills named."""
        level, agent = self, self.agent
        if isinstance(agent, Pretrained) and agent.brought is not None:
            level = level.replace(**{"agent": agent.agent, **agent.brought})
        agent, skill = level.agent, level.directive
        if isinstance(agent, CompositeAgent) and isinstance(skill, Skill) and not skill.names:
            return level.replace(directive=skill.replace(names=tuple(agent.agents)))
        return level

    def members(self) -> Iterator[tuple[str, "Level"]]:
        """A level of its own for each agent of a `CompositeAgent`."""
        directive = None if isinstance(self.directive, Skill) else self.directive
        for name, agent in (
            self.agent.agents.items() if isinstance(self.agent, CompositeAgent) else ()
        ):
            if isinstance(agent, Pretrained | Scripted):
                yield name, Level(agent=agent, directive=directive)
            else:
                yield name, self.replace(agent=agent, directive=directive)


def _check_name(name: str, what: str) -> None:
    if not name or name == "*" or "." in name:
        raise ValueError(f"{name!r} cannot name {what}: -cp paths need a name without a dot")


def check_stack(levels: Mapping[str, Level]) -> None:
    for index, (name, level) in enumerate(levels.items()):
        _check_name(name, "a level")
        level = level.settled()
        if isinstance(level.agent, Pretrained):
            continue  # it is checked once it has been fetched
        from_above = level.directive is not None and level.directive.from_above
        if index == 0 and from_above:
            kind = type(level.directive).__name__
            raise ValueError(f"the top level {name!r} has no level above to give it its {kind}")
        if index and not from_above:
            raise ValueError(f"level {name!r} needs a directive from above, such as AbsoluteGoal")
        if index and level.steps_limit is None:
            raise ValueError(f"level {name!r} needs a steps_limit")
