"""The preset: an environment, the levels that act in it, and the schedule of a run."""

from typing import Annotated, Any

from pydantic import Field

from rl_coach_lite.core.errors import InputError
from rl_coach_lite.environments.config import Env
from rl_coach_lite.filters.filters import Filter
from rl_coach_lite.graph.schedule import RunSchedule
from rl_coach_lite.helpers.base import HelperNetwork
from rl_coach_lite.levels.config import (
    CHANGES_WHAT_WAS_LEARNED,
    KEEPS_ITS_KIND,
    AnyAgent,
    Level,
    check_stack,
)

FLAT_LEVEL = "agent"  # the name of a flat preset's one level


class Preset(RunSchedule):
    """Everything that defines a run, as one immutable value.

    Give either `agent`, for a flat agent, or `levels`, for a hierarchy. `replace` makes a
    changed copy.

    Example:
        ```python
        preset = Preset(env="CartPole-v1", agent=DQN(), steps=50_000)
        longer = preset.replace(steps=100_000)
        ```
    """

    env: Env
    """The environment: an `Env`, or just its source. With `steps=0` it may be left out."""
    levels: Annotated[dict[str, Level], Field(max_length=16), KEEPS_ITS_KIND] = {}  # noqa: RUF012
    """The levels of a hierarchy by name, top first."""
    agent: Annotated[AnyAgent | None, KEEPS_ITS_KIND] = None
    """The agent of a flat preset, in place of `levels`."""
    filters: Annotated[tuple[Filter, ...], KEEPS_ITS_KIND, CHANGES_WHAT_WAS_LEARNED] = ()
    """The filters of a flat preset's agent."""
    helpers: Annotated[tuple[HelperNetwork, ...], KEEPS_ITS_KIND, CHANGES_WHAT_WAS_LEARNED] = ()
    """The helper networks that learn beside a flat preset's agent."""

    def __init__(self, *, env: Any = None, **settings: Any) -> None:
        is_instance = hasattr(env, "step") and not isinstance(env, type)
        if env is None and settings.get("steps") == 0:
            env = Env()
        if env is None or is_instance:
            raise InputError("Preset needs env: an id, a class or a factory, not an instance.")
        settings["env"] = env if isinstance(env, Env) else Env(source=env)
        super().__init__(**settings)

    def model_post_init(self, context: object) -> None:
        super().model_post_init(context)
        has_agent = self.agent is not None
        if has_agent == bool(self.levels):
            raise ValueError("give either agent or levels")
        if self.filters and self.levels:
            raise ValueError("with levels, filters belong to each Level")
        if self.helpers and self.levels:
            raise ValueError("with levels, helpers belong to each Level")
        check_stack(self.stack)

    @property
    def stack(self) -> dict[str, Level]:
        """The levels by name, top first. A flat agent is a stack of one level."""
        if self.agent is None:
            return self.levels
        return {FLAT_LEVEL: Level(agent=self.agent, filters=self.filters, helpers=self.helpers)}
