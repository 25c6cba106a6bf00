"""The ways through a graph of hops and jumps that take the fewest steps on average."""

from typing import NamedTuple

import numpy as np

from rl_coach_lite.agents.logs_planner.space import StepEncoder
from rl_coach_lite.extending import LazyTable, Weights

NEVER = 1e6  # the cost, in steps, of being where no way leads to the goal
WRONG_WAY = 0.05 * NEVER  # the cost of trying a hop backwards, which may well be impossible
LEAST_JUMPS = 3  # fewer from one landmark may be glitches, and are not taken on purpose
MAX_SWEEPS = 10_000


class Route(NamedTuple):
    """How to get to one landmark, with an entry for each place."""

    steps: np.ndarray  # that are to be expected. They are `NEVER` if there is no way
    successor: np.ndarray  # the place to head for next, or the place itself if there is none


class Routes:
    """Finds routes in a published graph, each once.

    The places are the landmarks, and then the takeoffs: spots to head for in order to jump. Leaving
    a landmark ends in a jump as often as it did in the logs, wherever the agent was heading.
    Rather than risk a jump into a dead end, a route may take a few hops backwards. But no landmark
    counts as reachable for that.

    Attributes:
        goals: The observation of each place.
        points: Where each lies in the space.
        landmarks: How many of them are landmarks.
        spacing: The least distance between landmarks, in steps.
        successors: For each landmark, the `successor` of the route to it.
        reachable: For each landmark, whether each landmark can be reached from it.
    """

    def __init__(self, weights: Weights, encoder: StepEncoder) -> None:
        landmarks = weights["graph/landmarks"]
        count = len(landmarks)
        self.landmarks = count
        self.spacing = float(weights["graph/spacing"])
        starts, ends, crossings = weights["graph/hops"].T
        jump_starts, _, jumps = weights["graph/jumps"].T
        jumps_from = np.bincount(jump_starts, jumps, count)
        risk = jumps_from / np.maximum(jumps_from + np.bincount(starts, crossings, count), 1)
        self._jump_starts, self._jump_ends, pooled = _pooled_jumps(weights).T
        self._jump_shares = pooled / np.bincount(self._jump_starts, pooled)[self._jump_starts]

        ramps = np.flatnonzero(jumps_from >= LEAST_JUMPS)  # the landmarks that have a takeoff
        takeoffs = weights["graph/takeoff_sums"][ramps] / jumps_from[ramps, None]
        self.goals = np.concatenate([landmarks, takeoffs], dtype=np.float32)
        self.points = encoder.points(self.goals)

        # A hop that was seldom made may be a fluke, and a jump that seldom came takes many tries.
        lengths = np.linalg.norm(self.points[starts] - self.points[ends], axis=1)
        self._costs = np.append(lengths * (1 + 1 / crossings), self.spacing / risk[ramps])
        self._starts = np.append(starts, ramps)
        self._ends = np.append(ends, count + np.arange(len(ramps)))
        self._risks = np.append(risk[starts], np.ones(len(ramps)))
        self._logged = slice(len(self._starts))  # the edges that happened
        if len(jumps):
            self._costs = np.append(self._costs, WRONG_WAY + lengths)
            self._starts = np.append(self._starts, ends)
            self._ends = np.append(self._ends, starts)
            self._risks = np.append(self._risks, risk[ends])
        self._routes: dict[int, Route] = {}
        # An export holds these whole, so their entries are small.
        self.successors = LazyTable(count, lambda end: self.to(end).successor.astype(np.int16))
        self.reachable = LazyTable(
            count, lambda start: np.isin(np.arange(count), self.reachable_from(start))
        )

    def to(self, landmark: int) -> Route:
        """The best route to a landmark, by value iteration."""
        if landmark not in self._routes:
            self._routes[landmark] = self._search(landmark)
        return self._routes[landmark]

    def reachable_from(self, landmark: int) -> np.ndarray:
        """The landmarks to which some hops and jumps lead."""
        is_reached = np.arange(len(self.goals)) == landmark
        starts = self._starts[self._logged]
        ends = self._ends[self._logged]
        count = 0
        while count < is_reached.sum():
            count = is_reached.sum()
            is_reached[ends[is_reached[starts]]] = True
            is_reached[self._jump_ends[is_reached[self._jump_starts]]] = True
        return np.flatnonzero(is_reached[: self.landmarks])

    def _search(self, landmark: int) -> Route:
        places = len(self.goals)
        steps = np.full(places, NEVER)
        steps[landmark] = 0
        for _ in range(MAX_SWEEPS):
            outcomes = self._jump_shares * steps[self._jump_ends]
            after_jump = np.bincount(self._jump_starts, outcomes, places)[self._starts]
            expected = self._costs + self._risks * after_jump
            expected += (1 - self._risks) * steps[self._ends]
            before = steps.copy()
            np.minimum.at(steps, self._starts, expected)
            if (before - steps).max() < 1e-3:
                break

        successor = np.arange(places)
        is_best = expected <= steps[self._starts] + 1e-6
        successor[self._starts[is_best]] = self._ends[is_best]
        return Route(steps, successor)


def _pooled_jumps(weights: Weights) -> np.ndarray:
    """The table of jumps, in which a landmark that has some also has those from one hop away.

    By luck, a landmark's own few jumps may all have ended well.
    """
    jumps = weights["graph/jumps"]
    starts, ends, _ = weights["graph/hops"].T
    tables = [jumps]
    for landmark in np.unique(jumps[:, 0]):
        neighbours = np.union1d(starts[ends == landmark], ends[starts == landmark])
        theirs = jumps[np.isin(jumps[:, 0], neighbours)]
        theirs[:, 0] = landmark
        tables.append(theirs)
    return np.concatenate(tables)
