"""The config of one level, and the rules for stacking them."""

from collections.abc import Mapping

from pydantic import PositiveInt

from rl_coach_lite.agents.agent import Agent
from rl_coach_lite.core.config import Config
from rl_coach_lite.filters.filters import Filter
from rl_coach_lite.levels.directives import Directive
from rl_coach_lite.levels.goals import Goal
from rl_coach_lite.levels.transforms import Transform


class Level(Config):
    agent: Agent
    directive: Directive | None = None
    """What this level obeys. Without one it earns the environment's reward."""
    steps_limit: PositiveInt | None = None
    """Decisions after which it hands back to the level above, and its agent is reset."""
    observes: tuple[str | int, ...] | None = None
    """The observation keys, slices ("observation[2:]") or columns that its agent sees."""
    transforms: tuple[Transform, ...] = ()
    filters: tuple[Filter, ...] = ()

    def model_post_init(self, context: object) -> None:
        agent = type(self.agent).__name__
        if self.transforms and not self.agent.off_policy:
            raise ValueError(
                f"{agent} learns only from its own latest actions, so it cannot use "
                f"{type(self.transforms[0]).__name__}"
            )
        if isinstance(self.directive, Goal) and self.agent.discount == 1:
            raise ValueError(f"{agent}.discount must be below 1 at a level that seeks a goal")


def check_stack(levels: Mapping[str, Level]) -> None:
    for index, (name, level) in enumerate(levels.items()):
        if not name or name == "*" or "." in name:
            raise ValueError(f"{name!r} cannot name a level: -cp paths need a name without a dot")
        from_above = level.directive is not None and level.directive.from_above
        if index == 0 and from_above:
            kind = type(level.directive).__name__
            raise ValueError(f"the top level {name!r} has no level above to give it its {kind}")
        if index and not from_above:
            raise ValueError(f"level {name!r} needs a directive from above, such as AbsoluteGoal")
        if index and level.steps_limit is None:
            raise ValueError(f"level {name!r} needs a steps_limit")
