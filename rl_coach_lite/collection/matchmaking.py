"""Decides who plays whom in each game, and scores the games that are over."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from rl_coach_lite.core.scores import NEWEST, OPPONENT, RANDOM_PLAYER, ROLLOUT, SideResult
from rl_coach_lite.environments.spec import Spec
from rl_coach_lite.levels.lineup import Lineup

ROUNDING = 1e-6  # returns that differ by less are equal


class Pairing(NamedTuple):
    """Who plays one game.

    Attributes:
        side: The side that the newest weights take. Empty if they take all.
        players: The indices of that side's players.
        other: Who plays the other players: a place in the pool, `OPPONENT` or `RANDOM_PLAYER`.
        opening: How many random steps the game begins with.
        rollout_player: The player whose episode is a rollout that an agent has requested.
    """

    side: str = ""
    players: Sequence[int] = ()
    other: int = NEWEST
    opening: int = 0
    rollout_player: int | None = None

    def who_plays(self, player: int) -> int:
        """`NEWEST`, `ROLLOUT` or `other`."""
        if player == self.rollout_player:
            return ROLLOUT
        if self.side and player not in self.players:
            return self.other
        return NEWEST


class Matchmaker:
    """Draws the pairings of a lineup in one game."""

    def __init__(self, lineup: Lineup, spec: Spec) -> None:
        self._lineup = lineup
        names = list(spec.players)
        sides = lineup.evaluated or lineup.sides(spec)
        self.sides = {side: [names.index(name) for name in sides[side]] for side in sides}
        """The indices of each side's players."""

    def for_training(self, versions: int, rng: np.random.Generator) -> Pairing:
        """The pairing of a training game, while the pool has so many versions."""
        config = self._lineup.self_play
        if config is None:
            return Pairing()
        opening = int(rng.integers(config.random_opening + 1))
        side = list(self.sides)[rng.integers(len(self.sides))]
        draw = rng.random()
        if draw < config.random:
            return Pairing(side, self.sides[side], RANDOM_PLAYER, opening)
        if versions and draw < config.random + config.past:
            return Pairing(side, self.sides[side], int(rng.integers(versions)), opening)
        return Pairing(opening=opening)

    def for_rollout(self, versions: int, rng: np.random.Generator) -> Pairing:
        """A training game, in which one player of the only policy that learns is the rollout's."""
        pairing = self.for_training(versions, rng)
        players = pairing.players or [player for side in self.sides.values() for player in side]
        return pairing._replace(rollout_player=int(rng.choice(players)))

    def for_evaluation(self, number: int, rng: np.random.Generator) -> Pairing:
        """The pairing of an evaluation's game with this number. The sides take turns."""
        opening = int(rng.integers(self._lineup.random_opening + 1))
        if self._lineup.opponent is None:
            return Pairing(opening=opening)
        side = list(self.sides)[number % len(self.sides)]
        return Pairing(side, self.sides[side], OPPONENT, opening)


class Scoreboard:
    """The results of one job's games. It takes the indices of each side's players."""

    def __init__(self, sides: Mapping[str, Sequence[int]]) -> None:
        self._sides = sides
        self._returns_cancel = True
        self.results: list[SideResult] = []
        self.decisive_games = 0  # those in which a player's return was not 0

    @property
    def is_zero_sum(self) -> bool:
        """Whether there were returns, and those of each game added up to 0."""
        return self._returns_cancel and self.decisive_games > 0

    def add(self, pairing: Pairing, returns: Sequence[float]) -> list[SideResult]:
        """Takes the players' returns in a game, and gives the results of the newest weights' sides.

        A side wins if the mean return of its players is above that of all the others.
        """
        self.decisive_games += any(returns)
        self._returns_cancel &= abs(math.fsum(returns)) < ROUNDING
        results = []
        for side in [pairing.side] if pairing.side else self._sides:
            players = self._sides[side]
            own = _mean([returns[player] for player in players])
            others = [value for player, value in enumerate(returns) if player not in players]
            rival = _mean(others) if others else own
            points = 0.5 if abs(own - rival) < ROUNDING else float(own > rival)
            results.append(SideResult(side, pairing.other, points, own))
        self.results += results
        return results


def _mean(values: Sequence[float]) -> float:
    return math.fsum(values) / len(values)
