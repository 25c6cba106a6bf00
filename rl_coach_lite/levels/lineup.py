"""`Lineup`: a run's policies and their opponent, and how they fit the players of a game."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import NamedTuple

import numpy as np

from rl_coach_lite.core.errors import InputError, unknown
from rl_coach_lite.environments.spec import Spec
from rl_coach_lite.exploration.sampling import uniform
from rl_coach_lite.levels.binding import bind_levels, naming
from rl_coach_lite.levels.config import CompositeAgent, Frozen, Level, Scripted
from rl_coach_lite.levels.controllers import Controller
from rl_coach_lite.levels.players import SelfPlay

EVERYONE = ("*",)
Chooser = Callable[[Spec, np.ndarray, np.random.Generator], np.ndarray]
"""Moves without levels: it takes a player's spec and observation rows, and gives action rows."""


def random_moves(spec: Spec, observation: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The `Chooser` that draws evenly from the allowed actions."""
    layout = spec.actions
    actions = uniform(layout.shape, len(observation), spec.observations.mask(observation), rng)
    bounded = np.flatnonzero(np.isfinite(layout.low) & np.isfinite(layout.high))
    low = layout.low[bounded]
    actions[:, bounded] = low + (actions[:, bounded] + 1) / 2 * (layout.high[bounded] - low)
    return actions


class PolicyLevels(NamedTuple):
    """One policy of a run.

    Attributes:
        name: The policy's.
        patterns: Match the names of its players.
        levels: Top first, by their names in the run.
        chooser: Makes its moves, if it has no levels.
    """

    name: str
    patterns: tuple[str, ...]
    levels: Mapping[str, Level]
    chooser: Chooser = random_moves

    @property
    def learns(self) -> bool:
        """Whether any of its agents is neither scripted nor frozen."""
        return any(map(level_learns, self.levels.values()))

    def plays(self, player: str) -> bool:
        """Whether the player of that name is one of its own."""
        return any(player == pattern or fnmatchcase(player, pattern) for pattern in self.patterns)

    def spec_in(self, spec: Spec) -> Spec:
        """The spec that it acts with: that of its first player, or of the only one."""
        return next((own for name, own in spec.players.items() if self.plays(name)), spec)


def level_learns(level: Level) -> bool:
    """Whether any of the level's agents is neither scripted nor frozen."""
    if isinstance(level.agent, CompositeAgent):
        return any(level_learns(member) for _, member in level.members())
    return not isinstance(level.agent, Scripted | Frozen)


class Opponent(NamedTuple):
    """Who takes the other sides in an evaluation: a name for the logs, and its policies."""

    name: str
    policies: tuple[PolicyLevels, ...]


RANDOM = Opponent("random", (PolicyLevels("random", EVERYONE, {}),))


@dataclass(frozen=True)
class Lineup:
    """Who acts in a run. A run of one player has one policy, and nothing else.

    A job's weights are those of `levels`, and then those of the policies' levels once more for
    each version in the pool.
    """

    policies: tuple[PolicyLevels, ...]
    self_play: SelfPlay | None = None
    opponent: Opponent | None = None
    """Without one, the policies take every side in an evaluation."""
    evaluated: Mapping[str, tuple[str, ...]] | None = None
    """The sides that the policies take against the opponent, if not each of `sides` in turn."""
    random_opening: int = 0
    """The most random steps with which a game of an evaluation begins."""

    @property
    def levels(self) -> dict[str, Level]:
        """The levels of each policy, and then of the opponent's, by their names in the run."""
        everyone = self.policies + (self.opponent.policies if self.opponent else ())
        return {name: level for policy in everyone for name, level in policy.levels.items()}

    @property
    def own_level_count(self) -> int:
        """How many of the levels are the policies', and not the opponent's."""
        return sum(len(policy.levels) for policy in self.policies)

    def versions_among(self, weights: int) -> int:
        """How many versions from the pool a job has, if it has the weights of so many levels."""
        pooled = weights - len(self.levels)
        return pooled // self.own_level_count if pooled else 0

    def sides(self, spec: Spec) -> dict[str, tuple[str, ...]]:
        """The players of each side that is scored, by the side's name.

        With one policy each player is a side. With several, each policy that learns is one.
        """
        if len(self.policies) == 1:
            return {player: (player,) for player in spec.players}
        scored = [policy for policy in self.policies if policy.learns] or self.policies
        return {policy.name: tuple(filter(policy.plays, spec.players)) for policy in scored}

    def policy_of(self, player: str | None, spec: Spec) -> PolicyLevels:
        """The policy of a player, or the one of that name. For None, the only one that learns."""
        names = list(dict.fromkeys([*spec.players, *(policy.name for policy in self.policies)]))
        if player is None:
            candidates = [policy for policy in self.policies if policy.learns] or self.policies
            if len(candidates) > 1:
                raise InputError(
                    f"This run has several policies. Say whose, with player= or --player: {names}."
                )
            return candidates[0]
        if not spec.players:
            raise InputError(f"{spec.name} is not a game of several players, so name none.")
        if player not in names:
            raise unknown("player", player, names)
        if player in spec.players:
            return next(policy for policy in self.policies if policy.plays(player))
        return next(policy for policy in self.policies if policy.name == player)

    def check(self, spec: Spec) -> None:
        """Refuses a lineup that does not fit the environment's players."""
        if not spec.players:
            if self.policies[0].patterns != EVERYONE or self.self_play or self.opponent:
                raise InputError(
                    f"{spec.name} has one player, and policies, self_play and opponent are for "
                    "a PettingZoo game of several."
                )
            return
        _check_policies(self.policies, spec)
        takes_all = any(set(side) == set(spec.players) for side in self.sides(spec).values())
        if takes_all and (self.self_play or self.opponent):
            raise InputError(f"{spec.name} has just one side, so there is no room for an opponent.")

    def bind(self, spec: Spec) -> list[Controller]:
        """A controller for each of `levels`."""
        self.check(spec)
        controllers = []
        for policy in self.policies:
            with naming(f"Policy {policy.name!r}", len(self.policies) > 1):
                controllers += bind_levels(policy.levels, policy.spec_in(spec))
        if self.opponent and self.opponent is not RANDOM:
            # It plays where the first side does not.
            first_side = next(iter(self.sides(spec).values()))
            others = {name: own for name, own in spec.players.items() if name not in first_side}
            for policy in self.opponent.policies:
                with naming("The opponent"):
                    own_spec = policy.spec_in(replace(spec, players=others))
                    controllers += bind_levels(policy.levels, own_spec)
        return controllers


def _check_policies(policies: Sequence[PolicyLevels], spec: Spec) -> None:
    """Each player needs exactly one policy, and each policy players with equal spaces."""
    for policy in policies:
        for pattern in policy.patterns:
            if not any(map(policy._replace(patterns=(pattern,)).plays, spec.players)):
                raise InputError(
                    f"Policy {policy.name!r} names {pattern!r}, but the players of {spec.name} "
                    f"are {list(spec.players)}."
                )
    for player, own in spec.players.items():
        owners = [policy for policy in policies if policy.plays(player)]
        if len(owners) != 1:
            names = [policy.name for policy in owners] or "none"
            raise InputError(f"The player {player!r} needs exactly one policy, and has {names}.")
        shared = owners[0].spec_in(spec)
        if not are_alike(shared, own):
            raise InputError(
                f"Players that share a policy need equal spaces: {shared} but {own}. Give each "
                f"kind of player its own: {_suggestion(spec)}."
            )


def are_alike(first: Spec, second: Spec) -> bool:
    """Whether two players can share a policy."""
    return not first.mismatch(second) and first.action_space == second.action_space


def _suggestion(spec: Spec) -> str:
    """The settings that give a policy to each group of players with equal spaces."""
    groups: dict[str, list[str]] = {}
    for player, own in spec.players.items():
        first = next((name for name in groups if are_alike(spec.players[name], own)), player)
        groups.setdefault(first, []).append(player)
    entries = [
        f'"{name}": PlayerPolicy(players={players!r}, agent=ClippedPPO())'.replace("'", '"')
        for name, players in groups.items()
    ]
    return f"-cp 'agent=None; policies={{{', '.join(entries)}}}', or the same in a preset"
