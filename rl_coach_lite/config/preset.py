"""A preset is a value: an environment, the levels that act in it, and a timetable."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from rl_coach_lite.agents.agent import Agent
from rl_coach_lite.environments.config import Env
from rl_coach_lite.filters.filters import Filter
from rl_coach_lite.graph.timetable import Timetable
from rl_coach_lite.levels.config import Level, check_stack

FLAT_LEVEL = "agent"


def _as_env(value: Any) -> Any:
    if hasattr(value, "step") and not isinstance(value, type):
        raise ValueError("give its class or a function that makes it, as each slot builds its own")
    return Env(source=value) if isinstance(value, str) or callable(value) else value


class Preset(Timetable):
    env: Annotated[Env, BeforeValidator(_as_env)]
    """An `Env`, or just its source."""
    levels: Annotated[dict[str, Level], Field(max_length=16)] = {}  # noqa: RUF012
    """By name, top first."""
    agent: Agent | None = None
    """For a flat preset, in place of `levels`."""
    filters: tuple[Filter, ...] = ()
    """The flat agent's."""

    def model_post_init(self, context: object) -> None:
        super().model_post_init(context)
        if (self.agent is None) == (not self.levels):
            raise ValueError("give either agent or levels")
        if self.filters and self.levels:
            raise ValueError("with levels, filters belong to each Level")
        check_stack(self.stack)

    @property
    def stack(self) -> dict[str, Level]:
        """The levels; a flat agent is a graph of one."""
        if self.agent is None:
            return self.levels
        return {FLAT_LEVEL: Level(agent=self.agent, filters=self.filters)}
