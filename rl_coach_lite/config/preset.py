"""The preset: an environment, the levels that act in it, and the schedule of a run."""

from pathlib import PurePath
from typing import Annotated, Any, Literal

from pydantic import Field

from rl_coach_lite.core.config_data import code_name
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.markers import FixedOnResume
from rl_coach_lite.environments.config import Env
from rl_coach_lite.filters.filters import Filter
from rl_coach_lite.graph.schedule import RunSchedule
from rl_coach_lite.helpers.base import HelperNetwork
from rl_coach_lite.levels.config import (
    CHANGES_WHAT_WAS_LEARNED,
    KEEPS_ITS_KIND,
    AnyAgent,
    Frozen,
    Level,
    Scripted,
    check_stack,
)
from rl_coach_lite.levels.lineup import EVERYONE, RANDOM, Lineup, Opponent, PolicyLevels
from rl_coach_lite.levels.players import SEPARATOR, PlayerPolicy, SelfPlay

FLAT_LEVEL = "agent"  # the name of a flat preset's one level
OPPONENT_LEVEL = "opponent"  # and that of a scripted or frozen opponent
_SHAPES_GAMES = FixedOnResume("the stored games were played with it", whole=False)


class Preset(RunSchedule):
    """Everything that defines a run, as one immutable value.

    Give either `agent`, for a flat agent, or `levels`, for a hierarchy. In a game of several
    players all of them share it, unless you give `policies`. `replace` makes a changed copy.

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
    policies: Annotated[dict[str, PlayerPolicy], KEEPS_ITS_KIND] = {}  # noqa: RUF012
    """The policies of a game by name, each with its players, in place of `agent` or `levels`."""
    self_play: Annotated[SelfPlay | None, _SHAPES_GAMES] = None
    """In a game, `SelfPlay()` also trains against past versions and a random player."""
    opponent: Annotated[Literal["random"] | Scripted | Frozen | None, _SHAPES_GAMES] = None
    """Whom a game's evaluations are against, side by side. With `self_play` it is by default a
    random player. Otherwise the policies play each other."""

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
        if (self.agent is not None) + bool(self.levels) + bool(self.policies) != 1:
            if self.policies:
                raise ValueError("with policies, agent and levels belong to each PlayerPolicy")
            raise ValueError("give either agent or levels")
        for name in ("filters", "helpers"):
            if getattr(self, name) and self.levels:
                raise ValueError(f"with levels, {name} belong to each Level")
            if getattr(self, name) and self.policies:
                raise ValueError(f"with policies, {name} belong to each PlayerPolicy")
        for name in self.policies:
            if not name or set(name) & {".", "*", SEPARATOR}:
                raise ValueError(f"{name!r} cannot name a policy: use no dot, star or slash")
        has_opponent_level = self.opponent not in (None, "random")
        if has_opponent_level and OPPONENT_LEVEL in (*self.levels, *self.policies):
            raise ValueError(f"with an opponent, no level or policy can be {OPPONENT_LEVEL!r}")
        for policy in self.lineup.policies:
            check_stack(policy.levels)

    @property
    def stack(self) -> dict[str, Level]:
        """The levels by name, top first. A flat agent is a stack of one level.

        In a game, those of each policy follow each other, and then the opponent's.
        """
        return self.lineup.levels

    @property
    def lineup(self) -> Lineup:
        """Who acts in the run: each policy with its players and levels, and any opponent."""
        levels = self.levels
        if self.agent is not None:
            flat = Level(agent=self.agent, filters=self.filters, helpers=self.helpers)
            levels = {FLAT_LEVEL: flat}
        policies = [PolicyLevels(FLAT_LEVEL, EVERYONE, levels)] if levels else []
        for name, policy in self.policies.items():
            policies.append(PolicyLevels(name, policy.players, policy.named_levels(name)))

        opponent = RANDOM if self.self_play or self.opponent else None
        if isinstance(self.opponent, Scripted | Frozen):
            opponent = fixed_opponent(self.opponent)
        return Lineup(tuple(policies), self.self_play, opponent)


def fixed_opponent(agent: Scripted | Frozen) -> Opponent:
    """The opponent in which one flat agent plays any player."""
    name = code_name(agent.function) if isinstance(agent, Scripted) else PurePath(agent.source).name
    policy = PolicyLevels(OPPONENT_LEVEL, EVERYONE, {OPPONENT_LEVEL: Level(agent=agent)})
    return Opponent(name, (policy,))
