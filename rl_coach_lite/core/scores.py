"""The results of games of several players, side by side."""

from collections.abc import Sequence
from typing import NamedTuple

# Who plays a player, beside the places of the pool, which count from 0.
NEWEST = -1  # the run's policies, with their newest weights
OPPONENT = -2  # the fixed opponent of an evaluation
RANDOM_PLAYER = -3
ROLLOUT = -4  # the first policy, as an agent that has requested rollouts makes it act


class SideResult(NamedTuple):
    """How one side did in one game.

    Attributes:
        side: Its name.
        against: Who played the other players: a place in the pool, or one of the constants above.
        points: 1 for a win, 0.5 for a draw and 0 for a loss.
        mean_return: That of its players.
    """

    side: str
    against: int
    points: float
    mean_return: float


class SideScore(NamedTuple):
    """How one side of a game did in an evaluation.

    Attributes:
        episodes: The games that it played.
        wins: The share of them in which its players' mean return was above that of the others.
        draws: The share in which it was the same.
        losses: The share in which it was below.
        mean_return: That of its players.
    """

    episodes: int
    wins: float
    draws: float
    losses: float
    mean_return: float


def side_scores(results: Sequence[SideResult]) -> dict[str, SideScore]:
    """The score of each side among `results`, by its name."""
    scores = {}
    for side in dict.fromkeys(result.side for result in results):
        own = [result for result in results if result.side == side]
        points = [result.points for result in own]
        scores[side] = SideScore(
            episodes=len(own),
            wins=points.count(1) / len(own),
            draws=points.count(0.5) / len(own),
            losses=points.count(0) / len(own),
            mean_return=sum(result.mean_return for result in own) / len(own),
        )
    return scores
