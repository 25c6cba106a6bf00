"""Where the planner explores: from the places that it has seldom tried under some fact."""

import numpy as np

from rl_coach_lite.agents.planner.directed.facts import Facts
from rl_coach_lite.agents.planner.directed.routes import BLOCKED, HOPEFUL, SituationGraph, distinct
from rl_coach_lite.extending import Weights

FEW_SITUATIONS = 16  # up to so many, the graph also tracks entries that are not known to matter
NEARBY = 5.0  # spacings: within this, how far a place is hardly matters
PROBE_LENGTH = 3.0  # spacings
PROBE_CHOICES = 4  # the most directions of which a probe takes the least known


class Frontier:
    """A hopeful graph of a published map, and the choice of what to try next in it.

    A new key is a new fact, under which no place has been tried. So every wall is tried again
    with each key, but not with each combination of keys and switches.
    """

    def __init__(self, weights: Weights, facts: Facts, max_situations: int) -> None:
        self._tries = weights["map/tries"]
        self._crash_spots = weights["map/crash_spots"]
        self._tracked = _facts_to_track(weights, facts, min(max_situations, FEW_SITUATIONS))
        self.graph = SituationGraph(weights, self._tracked, max_situations, HOPEFUL)

    def draw_node(self, start: int, prefers_near: bool, rng: np.random.Generator) -> int:
        """A node to explore from, among those that can be reached from `start`."""
        graph = self.graph
        tries = np.array([self._tries[:, facts].min(1) for facts in graph.situations]).ravel()
        costs = graph.costs_from(start)
        odds = (costs < BLOCKED) / (1.0 + tries) ** 4
        if prefers_near:
            odds /= np.square(NEARBY + np.minimum(costs, BLOCKED))
        return int(rng.choice(graph.nodes, p=odds / odds.sum()))

    def draw_probe(self, point: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A subgoal near a point, more likely where no place is known, and away from crashes."""
        directions = rng.normal(size=(rng.integers(1, PROBE_CHOICES + 1), len(point)))
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        ways = PROBE_LENGTH * self.graph.spacing * directions
        known = np.vstack([self.graph.centres, point])
        unknown = _distances(point + ways, known).min(1).clip(max=1.5 * self.graph.spacing)
        return point + ways[unknown.argmax()]


def _facts_to_track(weights: Weights, facts: Facts, most_situations: int) -> np.ndarray:
    """The relevant facts, and those of the least tried entries while the situations stay few."""
    seen = weights["map/seen"]
    tracked = weights["map/relevant"]
    # Rounded, so that the order seldom changes while the agent is on its way.
    tries = np.log2(1 + weights["map/tries"].sum(0)).round()
    candidates = np.flatnonzero(seen.any(0) & ~seen.all(0))
    for fact in candidates[np.argsort(tries[candidates], kind="stable")]:
        if tracked[fact]:
            continue
        more = tracked | (facts.entries == facts.entries[fact])
        is_first = tracked is weights["map/relevant"]
        if not is_first and len(distinct(seen & more)) > most_situations:
            break
        tracked = more
    return tracked


def _distances(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.linalg.norm(points[:, None] - others, axis=2)
