"""Landmarks, and the hops between them that really happened. Distances are in tolerances."""

import heapq
import operator

import numpy as np

from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.jobs import Weights
from rl_coach_lite.core.protocols import State

THINNING = 1.2  # the factor by which the spacing grows when there are too many landmarks


def squared_distances(points: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    return np.square(points[:, None] - landmarks).sum(2)


def nearest(points: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    return squared_distances(points, landmarks).argmin(1)


def spread(points: np.ndarray, landmarks: np.ndarray, spacing: float) -> np.ndarray:
    """`landmarks`, then each point in turn that is further than `spacing` from all before it."""
    gaps = squared_distances(points, landmarks).min(1, initial=np.inf)
    points = points[gaps > spacing**2]
    while len(points):
        landmarks = np.concatenate([landmarks, points[:1]])
        points = points[squared_distances(points, points[:1])[:, 0] > spacing**2]
    return landmarks


class LandmarkGraph:
    """Also its own saver."""

    def __init__(self, dimensions: int, most: int) -> None:
        self.landmarks = np.zeros((0, dimensions), np.float32)
        self.visits = np.zeros(0, np.int64)
        self.edges: dict[tuple[int, int], list[int]] = {}  # crossings, and hops made and missed
        self.spacing, self._most = 1.0, most
        self._weights: Weights | None = None

    def visit(self, before: np.ndarray, after: np.ndarray) -> None:
        """Takes in steps. One that changes the nearest landmark crosses the edge of the two."""
        self.landmarks = spread(np.concatenate([before, after]), self.landmarks, self.spacing)
        self.visits = np.pad(self.visits, (0, len(self.landmarks) - len(self.visits)))
        while len(self.landmarks) > self._most:
            self._thin()
        starts, ends = nearest(before, self.landmarks), nearest(after, self.landmarks)
        self.visits += np.bincount(ends, minlength=len(self.visits))
        for start, end in np.stack([starts, ends], 1)[starts != ends].tolist():
            self._count(start, end, [1, 0, 0])
        self._weights = None

    def tried(self, before: np.ndarray, after: np.ndarray, missed: np.ndarray) -> None:
        """Takes in hops that were asked for."""
        ends = [nearest(points, self.landmarks).tolist() for points in (before, after)]
        for start, end, miss in zip(*ends, missed.tolist(), strict=True):
            if edge := self.edges.get((min(start, end), max(start, end))):
                edge[1 + miss] += 1
        self._weights = None

    @property
    def weights(self) -> Weights:
        """An edge costs its length * (1 + 1 / crossings) / p^2, where p is the share of its hops
        that were made, counting one in advance."""
        if self._weights is None:
            state = self.state()
            edges, (crossings, made, missed) = state["edges"][:, :2], state["edges"][:, 2:].T
            length = np.linalg.norm(np.subtract(*self.landmarks[edges.T]), axis=1)
            self._weights = {
                "graph/landmarks": self.landmarks,
                "graph/visits": state["visits"],
                "graph/edges": np.ascontiguousarray(edges),
                "graph/costs": length * (1 + 1 / crossings) * (1 + missed / (1 + made)) ** 2,
            }
        return self._weights

    def state(self) -> State:
        edges = [[*ends, *counts] for ends, counts in self.edges.items()]
        return {
            "landmarks": self.landmarks,
            "visits": self.visits.copy(),
            "edges": np.array(edges, np.int64).reshape(-1, 5),
            "spacing": self.spacing,
        }

    def restore(self, state: State) -> None:
        if "landmarks" not in state or state["landmarks"].shape[1] != self.landmarks.shape[1]:
            raise InputError("The stored level is not a planner with goals of this size.")
        self.landmarks, self.visits = state["landmarks"], state["visits"].copy()
        self.edges = {(start, end): counts for start, end, *counts in state["edges"].tolist()}
        self.spacing, self._weights = state["spacing"], None

    def _count(self, start: int, end: int, counts: list[int]) -> None:
        edge = self.edges.setdefault((min(start, end), max(start, end)), [0, 0, 0])
        edge[:] = map(operator.add, edge, counts)

    def _thin(self) -> None:
        """Merges each landmark into the nearest of a sparser set, with its visits and edges."""
        self.spacing *= THINNING
        old, edges = self.landmarks, self.edges
        self.landmarks, self.edges = spread(old, old[:0], self.spacing), {}
        into = nearest(old, self.landmarks).tolist()
        self.visits = np.bincount(into, self.visits).astype(np.int64)
        for (start, end), counts in edges.items():
            if into[start] != into[end]:
                self._count(into[start], into[end], counts)


class ShortestPaths:
    """Shortest paths in a published graph, worked out once for each start."""

    def __init__(self, weights: Weights) -> None:
        self.landmarks, self.visits = weights["graph/landmarks"], weights["graph/visits"]
        self._neighbours: list[list[tuple[int, float]]] = [[] for _ in self.landmarks]
        self.edges, costs = weights["graph/edges"], weights["graph/costs"].tolist()
        for (start, end), cost in zip(self.edges.tolist(), costs, strict=True):
            self._neighbours[start].append((end, cost))
            self._neighbours[end].append((start, cost))
        self._trees: dict[int, dict[int, int]] = {}

    def path(self, point: np.ndarray, target: np.ndarray) -> np.ndarray:
        """The landmarks from the one nearest `point` to the reachable one nearest `target`."""
        if not len(self.landmarks):
            return self.landmarks
        start = int(nearest(point[None], self.landmarks)[0])
        parents = self._trees.get(start) or self._trees.setdefault(start, self._search(start))
        reachable = list(parents)
        path = [reachable[nearest(target[None], self.landmarks[reachable])[0]]]
        while path[-1] != start:
            path.append(parents[path[-1]])
        return self.landmarks[path[::-1]]

    def _search(self, start: int) -> dict[int, int]:
        """Dijkstra's algorithm: the landmark before each reachable one."""
        parents: dict[int, int] = {}
        queue = [(0.0, start, start)]
        while queue:
            cost, landmark, parent = heapq.heappop(queue)
            if landmark not in parents:
                parents[landmark] = parent
                for other, more in self._neighbours[landmark]:
                    if other not in parents:
                        heapq.heappush(queue, (cost + more, other, landmark))
        return parents
