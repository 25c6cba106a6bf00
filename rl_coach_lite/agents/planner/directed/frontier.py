"""Where the planner explores: from the places that it has seldom tried under some fact."""

from functools import cached_property

import numpy as np

from rl_coach_lite.agents.planner.directed.facts import Facts
from rl_coach_lite.agents.planner.directed.routes import BLOCKED, DOUBTFUL, SituationGraph
from rl_coach_lite.agents.planner.directed.tracking import facts_for_exploring
from rl_coach_lite.extending import Weights

NEARBY = 5.0  # spacings: within this, how far a place is hardly matters
NEIGHBOURS = 3  # a try counts for about so many places around it
TRUST = 0.4  # the chance that an unproven hop works, where nothing has been tried
PROBE_LENGTH = 5.0  # spacings. A long probe slides along a wall, and slips through any door in it.
PROBE_CHOICES = 3  # the most directions of which a probe takes the least known
DARING = 0.1  # the share of probes that may go where episodes have crashed


class Frontier:
    """The choice of what to try next in a published map, and the graph by which to get there.

    A new key is a new fact, under which no place has been tried. So every wall is tried again
    with each key, but not with each combination of keys and switches.
    """

    def __init__(self, weights: Weights, facts: Facts, max_situations: int) -> None:
        self._tries = weights["map/tries"]
        self._crash_spots = weights["map/crash_spots"]
        tracked = facts_for_exploring(weights, facts)
        self.graph = SituationGraph(weights, tracked, max_situations, DOUBTFUL)
        self._starts = weights["map/start"]
        self._ends = weights["map/end"]
        self._crossings = weights["map/crossings"]

    @cached_property
    def _tries_around(self) -> np.ndarray:
        """For each node, the tries at and near its place, under its least tried fact."""
        near = np.column_stack([self._mean_over_hops(tries[self._ends]) for tries in self._tries.T])
        tries = self._tries + NEIGHBOURS * near
        return np.array([tries[:, facts].min(1) for facts in self.graph.situations]).ravel()

    @cached_property
    def _promise(self) -> np.ndarray:
        """For each node, how likely a probe from it is to find something new."""
        centres = self.graph.centres
        ways = centres[self._ends] - centres[self._starts]
        ways /= np.linalg.norm(ways, axis=1, keepdims=True) + 1e-6
        # Doors are in walls, where a place has all its neighbours on one side.
        one_sidedness = sum(np.square(self._mean_over_hops(axis)) for axis in ways.T)
        entries = np.bincount(self._ends, self._crossings, len(centres))
        of_places = (0.03 + one_sidedness) / (1 + entries)
        return np.tile(of_places, len(self.graph.situations)) / (1 + self._tries_around) ** 3

    def _mean_over_hops(self, values: np.ndarray) -> np.ndarray:
        """For each place, the mean of some value over the hops from it."""
        sums = np.bincount(self._starts, values, self.graph.places)
        return sums / np.bincount(self._starts, minlength=self.graph.places).clip(1)

    def draw_node(self, start: int, prefers_near: bool, rng: np.random.Generator) -> int:
        """A node to explore from, among those that can be reached from `start`."""
        graph = self.graph
        # A room behind a locked door is untried too. But the way there has an unproven hop, from a
        # place where many tries have not found it open.
        surprise, costs = graph.survey(start, np.minimum(1 + self._tries_around // NEIGHBOURS, 5))
        odds = self._promise * TRUST ** np.minimum(surprise, 100) * (costs < BLOCKED)
        if prefers_near:
            odds /= np.square(NEARBY + np.minimum(costs, BLOCKED))
        return int(rng.choice(graph.nodes, p=odds / odds.sum()))

    def probes_again(self, point: np.ndarray, facts: np.ndarray, rng: np.random.Generator) -> bool:
        """Whether to go on probing from a point, which is likelier where that is new."""
        tries = self._tries[self.graph.place_at(point), facts > 0].min()
        return bool(rng.random() < 0.5 + 0.4 / (1 + tries))

    def draw_probe(self, point: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A subgoal near a point, more likely where no place is known, and away from crashes."""
        spacing = self.graph.spacing
        directions = rng.normal(size=(8, len(point)))
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        if len(self._crash_spots) and rng.random() > DARING:
            offsets = self._crash_spots - point
            along = (directions @ offsets.T).clip(0, PROBE_LENGTH * spacing)
            gaps = np.linalg.norm(offsets - along[..., None] * directions[:, None], axis=2)
            clearance = np.where(along > 0, gaps, 1).min(1).clip(max=1)
            directions = directions[clearance == clearance.max()]

        directions = directions[: rng.integers(1, PROBE_CHOICES + 1)]
        halfway = point + PROBE_LENGTH / 2 * spacing * directions
        known = np.vstack([self.graph.centres, point])
        unknown = np.linalg.norm(halfway[:, None] - known, axis=2).min(1).clip(max=spacing)
        return point + PROBE_LENGTH * spacing * directions[unknown.argmax()]
