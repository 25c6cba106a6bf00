"""The planner's graph: landmarks, and the moves between them that really happened.

All distances are in tolerances of the level below.
"""

import heapq
from dataclasses import dataclass

import numpy as np

from rl_coach_lite.extending import InputError, State, Weights

THINNING = 1.2  # the factor by which the spacing grows when there are too many landmarks


@dataclass(slots=True)
class EdgeCounts:
    """What has happened on the edge between two landmarks, in either direction."""

    crossings: int = 0
    """Steps of the level below that led from near one end to near the other."""
    made: int = 0
    """Waypoints across it that the level below reached."""
    missed: int = 0
    """Waypoints across it that the level below missed."""


class LandmarkGraph:
    """A graph that grows from the steps of the level below. It has `state` and `restore`."""

    def __init__(self, dimensions: int, max_landmarks: int) -> None:
        self.landmarks = np.zeros((0, dimensions), np.float32)
        self.visits = np.zeros(0, np.int64)
        self.edges: dict[tuple[int, int], EdgeCounts] = {}  # by their ends, the lower number first
        self.spacing = 1.0  # the least distance between landmarks
        self._max_landmarks = max_landmarks
        self._weights: Weights | None = None

    def add_steps(self, before: np.ndarray, after: np.ndarray) -> None:
        """Takes in steps. One that changes the nearest landmark crosses the edge of the two."""
        points = np.concatenate([before, after])
        self.landmarks = _with_new_landmarks(self.landmarks, points, self.spacing)
        self.visits = np.pad(self.visits, (0, len(self.landmarks) - len(self.visits)))
        while len(self.landmarks) > self._max_landmarks:
            self._thin_out()

        starts = _nearest(before, self.landmarks)
        ends = _nearest(after, self.landmarks)
        self.visits += np.bincount(ends, minlength=len(self.visits))
        for start, end in np.stack([starts, ends], 1)[starts != ends].tolist():
            self._edge(start, end).crossings += 1
        self._weights = None

    def add_trials(self, before: np.ndarray, after: np.ndarray, missed: np.ndarray) -> None:
        """Takes in edges that the level below was asked to cross, and whether it missed."""
        starts = _nearest(before, self.landmarks).tolist()
        ends = _nearest(after, self.landmarks).tolist()
        for start, end, is_miss in zip(starts, ends, missed.tolist(), strict=True):
            edge = self.edges.get(_edge_key(start, end))
            if edge is None:
                continue
            if is_miss:
                edge.missed += 1
            else:
                edge.made += 1
        self._weights = None

    @property
    def weights(self) -> Weights:
        """The graph as actors get it, with a cost for each edge.

        An edge costs its length * (1 + 1 / crossings) / p^2, where p is the share of its trials
        that were made, counting one success in advance.
        """
        if self._weights is None:
            table = self._edge_table()
            edges = np.ascontiguousarray(table[:, :2])
            crossings, made, missed = table[:, 2:].T
            offsets = self.landmarks[edges[:, 0]] - self.landmarks[edges[:, 1]]
            length = np.linalg.norm(offsets, axis=1)
            self._weights = {
                "graph/landmarks": self.landmarks,
                "graph/visits": self.visits.copy(),
                "graph/edges": edges,
                "graph/costs": length * (1 + 1 / crossings) * (1 + missed / (1 + made)) ** 2,
            }
        return self._weights

    def state(self) -> State:
        """The graph with all its counts."""
        return {
            "landmarks": self.landmarks,
            "visits": self.visits.copy(),
            "edges": self._edge_table(),
            "spacing": self.spacing,
        }

    def restore(self, state: State) -> None:
        """Goes back to a result of `state`."""
        if "landmarks" not in state or state["landmarks"].shape[1] != self.landmarks.shape[1]:
            raise wrong_graph()
        self.landmarks = state["landmarks"]
        self.visits = state["visits"].copy()
        self.edges = {}
        for start, end, *counts in state["edges"].tolist():
            self.edges[start, end] = EdgeCounts(*counts)
        self.spacing = state["spacing"]
        self._weights = None

    def _edge(self, start: int, end: int) -> EdgeCounts:
        """The edge between two landmarks, which is added if it is new."""
        return self.edges.setdefault(_edge_key(start, end), EdgeCounts())

    def _edge_table(self) -> np.ndarray:
        """A row for each edge: its two ends, then its three counts."""
        rows = [
            [*ends, edge.crossings, edge.made, edge.missed] for ends, edge in self.edges.items()
        ]
        return np.array(rows, np.int64).reshape(-1, 5)

    def _thin_out(self) -> None:
        """Merges each landmark into the nearest of a sparser set, with its visits and edges."""
        old_landmarks = self.landmarks
        old_edges = self.edges
        self.spacing *= THINNING
        self.landmarks = _with_new_landmarks(old_landmarks[:0], old_landmarks, self.spacing)
        merged_into = _nearest(old_landmarks, self.landmarks).tolist()
        self.visits = np.bincount(merged_into, self.visits).astype(np.int64)
        self.edges = {}
        for (start, end), old in old_edges.items():
            if merged_into[start] != merged_into[end]:
                edge = self._edge(merged_into[start], merged_into[end])
                edge.crossings += old.crossings
                edge.made += old.made
                edge.missed += old.missed


class ShortestPaths:
    """The shortest paths in a published graph. Those from one start are found once, when needed."""

    def __init__(self, weights: Weights) -> None:
        self.landmarks = weights["graph/landmarks"]
        self.visits = weights["graph/visits"]
        self.edges = weights["graph/edges"]
        self._neighbours: list[list[tuple[int, float]]] = [[] for _ in self.landmarks]
        costs = weights["graph/costs"].tolist()
        for (start, end), cost in zip(self.edges.tolist(), costs, strict=True):
            self._neighbours[start].append((end, cost))
            self._neighbours[end].append((start, cost))
        self._parents_by_start: dict[int, dict[int, int]] = {}

    def path(self, point: np.ndarray, target: np.ndarray) -> np.ndarray:
        """The landmarks from the one nearest `point` to the reachable one nearest `target`."""
        if not len(self.landmarks):
            return self.landmarks
        start = int(_nearest(point[None], self.landmarks)[0])
        if start not in self._parents_by_start:
            self._parents_by_start[start] = self._search(start)
        parents = self._parents_by_start[start]

        reachable = list(parents)
        end = reachable[_nearest(target[None], self.landmarks[reachable])[0]]
        backwards = [end]
        while backwards[-1] != start:
            backwards.append(parents[backwards[-1]])
        return self.landmarks[backwards[::-1]]

    def _search(self, start: int) -> dict[int, int]:
        """The landmark before each reachable one, by Dijkstra's algorithm.

        SciPy has one too, but it would slow the start of every worker, and break ties otherwise.
        """
        parents: dict[int, int] = {}
        queue = [(0.0, start, start)]
        while queue:
            cost, landmark, parent = heapq.heappop(queue)
            if landmark in parents:
                continue
            parents[landmark] = parent
            for neighbour, edge_cost in self._neighbours[landmark]:
                if neighbour not in parents:
                    heapq.heappush(queue, (cost + edge_cost, neighbour, landmark))
        return parents


def wrong_graph() -> InputError:
    """The error for stored weights that are no graph in this goal space."""
    return InputError("The stored level is not a planner with goals of this size.")


def _edge_key(start: int, end: int) -> tuple[int, int]:
    return min(start, end), max(start, end)


def _squared_distances(points: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    return np.square(points[:, None] - landmarks).sum(2)


def _nearest(points: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    """The number of the landmark that is nearest to each point."""
    return _squared_distances(points, landmarks).argmin(1)


def _with_new_landmarks(landmarks: np.ndarray, points: np.ndarray, spacing: float) -> np.ndarray:
    """`landmarks`, then each point in turn that is further than `spacing` from all before it."""
    is_far = _squared_distances(points, landmarks).min(1, initial=np.inf) > spacing**2
    points = points[is_far]
    while len(points):
        new = points[:1]
        landmarks = np.concatenate([landmarks, new])
        points = points[_squared_distances(points, new)[:, 0] > spacing**2]
    return landmarks
