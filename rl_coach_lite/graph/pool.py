"""The past versions that self-play trains against, and the newest weights' rating among them."""

from collections.abc import Sequence
from typing import NamedTuple

from rl_coach_lite.core.chunks import Chunk
from rl_coach_lite.core.jobs import Result, Weights, side_results
from rl_coach_lite.core.protocols import State
from rl_coach_lite.levels.players import SelfPlay

ELO_SCALE = 400  # a lead of so many points means ten points won for each one lost
ELO_STEP = 4  # the most that one game changes a rating. It is small, since games are many


class PastVersion(NamedTuple):
    """The policies as they once were.

    Attributes:
        steps: The run's steps at that time.
        rating: Their rating at that time, which stays.
        levels: Each level's weights, as a chunk that checkpoints store only once.
    """

    steps: int
    rating: float
    levels: list[Chunk]


class OpponentPool:
    """A bounded pool of past versions. It is its own saver.

    Args:
        config: Its size, and the period at which it grows.
        levels: How many of the run's levels, from the first, make up a version.

    Attributes:
        rating: The Elo rating of the newest weights, from the training games against the pool.
            The first version has 0.
    """

    def __init__(self, config: SelfPlay, levels: int) -> None:
        self.rating = 0.0
        self._config = config
        self._levels = levels
        self._versions: list[PastVersion] = []

    @property
    def weights(self) -> list[Weights]:
        """Those of every level of every version."""
        return [chunk.data for version in self._versions for chunk in version.levels]

    def rate(self, result: Result) -> None:
        """Moves the rating by each game of a job that was played against a past version."""
        for game in side_results(result):
            if game.against >= 0:
                lead = self.rating - self._versions[game.against].rating
                expected = 1 / (1 + 10 ** (-lead / ELO_SCALE))
                self.rating += ELO_STEP * (game.points - expected)

    def offer(self, weights: Sequence[Weights], steps: int) -> None:
        """Takes in the newest weights, if a period has ended since it last did."""
        ages = [version.steps for version in self._versions]
        period = self._config.every.count
        if steps // period == max(ages, default=0) // period:
            return
        version = PastVersion(steps, self.rating, list(map(Chunk, weights[: self._levels])))
        if len(ages) < self._config.pool:
            self._versions.append(version)
        else:  # the others keep their places, so workers are sent only this one
            self._versions[ages.index(min(ages))] = version

    def state(self) -> State:
        """The rating and the versions."""
        return {"rating": self.rating, "versions": self._versions}

    def restore(self, state: State) -> None:
        """Goes back to what `state` gave."""
        self.rating = state["rating"]
        self._versions = [PastVersion(*version) for version in state["versions"]]
