"""A preset is a value: an environment, the levels that act in it, and a timetable."""

from typing import Annotated, Any

from pydantic import Field

from rl_coach_lite.core.errors import InputError
from rl_coach_lite.environments.config import Env
from rl_coach_lite.filters.filters import Filter
from rl_coach_lite.graph.schedule import RunSchedule
from rl_coach_lite.levels.config import AnyAgent, Level, check_stack

FLAT_LEVEL = "agent"


class Preset(RunSchedule):
    env: Env
    """An `Env`, or just its source."""
    levels: Annotated[dict[str, Level], Field(max_length=16)] = {}  # noqa: RUF012
    """By name, top first."""
    agent: AnyAgent | None = None
    """For a flat preset, in place of `levels`."""
    filters: tuple[Filter, ...] = ()
    """The flat agent's."""

    def __init__(self, *, env: Any = None, **settings: Any) -> None:
        if env is None or (hasattr(env, "step") and not isinstance(env, type)):
            raise InputError("Preset needs env: an id, a class or a factory, not an instance.")
        settings["env"] = env if isinstance(env, Env) else Env(source=env)
        super().__init__(**settings)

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
