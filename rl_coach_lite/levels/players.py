"""The settings of a game of several players: who shares a policy, and whom it trains against."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, NonNegativeInt

from rl_coach_lite.core.config import Config, Share
from rl_coach_lite.core.markers import FixedOnResume
from rl_coach_lite.core.schedules import Steps
from rl_coach_lite.filters.filters import Filter
from rl_coach_lite.helpers.base import HelperNetwork
from rl_coach_lite.levels.config import (
    CHANGES_WHAT_WAS_LEARNED,
    KEEPS_ITS_KIND,
    AnyAgent,
    Level,
    check_stack,
)

SEPARATOR = "/"  # between the name of a policy and that of one of its levels


def _one_as_several(names: Any) -> Any:
    return (names,) if isinstance(names, str) else names


class PlayerPolicy(Config):
    """A policy of a game, and the players that share it. Give either `agent` or `levels`.

    Example:
        ```python
        PlayerPolicy(players="adversary_*", agent=ClippedPPO())
        ```
    """

    players: Annotated[
        tuple[str, ...],
        BeforeValidator(_one_as_several),
        Field(min_length=1),
        FixedOnResume("the stored games were played with it", weights_still_fit=True),
    ]
    """The names of its players, or patterns such as "adversary_*". They need equal spaces."""
    agent: Annotated[AnyAgent | None, KEEPS_ITS_KIND] = None
    """The agent of a flat policy. It may be `Scripted`, `Frozen` or `FineTuned`."""
    levels: Annotated[dict[str, Level], Field(max_length=16), KEEPS_ITS_KIND] = {}  # noqa: RUF012
    """The levels of a hierarchy by name, top first."""
    filters: Annotated[tuple[Filter, ...], KEEPS_ITS_KIND, CHANGES_WHAT_WAS_LEARNED] = ()
    """The filters of a flat policy's agent."""
    helpers: Annotated[tuple[HelperNetwork, ...], KEEPS_ITS_KIND, CHANGES_WHAT_WAS_LEARNED] = ()
    """The helper networks that learn beside a flat policy's agent."""

    def model_post_init(self, context: object) -> None:
        """Refuses settings that exclude each other."""
        if (self.agent is not None) == bool(self.levels):
            raise ValueError("give either agent or levels")
        if self.levels and (self.filters or self.helpers):
            raise ValueError("with levels, filters and helpers belong to each Level")
        check_stack(self.levels)

    def named_levels(self, name: str) -> dict[str, Level]:
        """Its levels, top first, by their names in the run: "policy", or "policy/level".

        Args:
            name: The policy's.
        """
        if self.agent is not None:
            return {name: Level(agent=self.agent, filters=self.filters, helpers=self.helpers)}
        return {f"{name}{SEPARATOR}{key}": level for key, level in self.levels.items()}


class SelfPlay(Config):
    """Whom the policies of a game train against: themselves, their past versions, or chance.

    In a game against a past version or a random player, the newest weights take one side, which
    is drawn too. In the other games they take every side.

    Example:
        ```python
        Preset(env=game, agent=DQN(), self_play=SelfPlay(every=Steps(20_000)), steps=500_000)
        ```
    """

    pool: Annotated[
        int,
        Field(ge=1, le=100),
        FixedOnResume("it shapes the stored pool", weights_still_fit=True),
    ] = 10
    """How many past versions are kept. A new one replaces the oldest."""
    every: Steps = Steps(10_000)
    """The period at which the newest weights join the pool."""
    past: Share = 0.4
    """The share of games against a version from the pool, once it has one."""
    random: Share = 0.1
    """The share of games against a random player."""
    random_opening: NonNegativeInt = 0
    """A game begins with up to this many random steps, to reach positions that good play avoids."""

    def model_post_init(self, context: object) -> None:
        """Refuses shares of more than all games, and a period of nothing."""
        if self.past + self.random > 1:
            raise ValueError("past and random together must be at most 1")
        if not self.every.count:
            raise ValueError("every must be at least 1")
