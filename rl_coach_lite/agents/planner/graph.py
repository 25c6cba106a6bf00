"""The planner's graph: landmarks, and the moves between them that really happened.

All distances are in tolerances of the level below.
"""

import heapq
from dataclasses import dataclass

import numpy as np

from rl_coach_lite.extending import InputError, LazyTable, State, Weights, look_up

NO_WAY = -1  # in place of a successor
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
    """The shortest paths in a published graph. Those to one end are found once, when needed."""

    def __init__(self, weights: Weights) -> None:
        self.landmarks = weights["graph/landmarks"]
        self.visits = weights["graph/visits"]
        self.edges = weights["graph/edges"]
        self._neighbours: list[list[tuple[int, float]]] = [[] for _ in self.landmarks]
        costs = weights["graph/costs"].tolist()
        for (start, end), cost in zip(self.edges.tolist(), costs, strict=True):
            self._neighbours[start].append((end, cost))
            self._neighbours[end].append((start, cost))
        self._successors = LazyTable(len(self.landmarks), self._search)

    def route(self, point: np.ndarray, target: np.ndarray) -> tuple[np.integer, np.ndarray]:
        """The landmark nearest `point`, and each landmark's successor on the way to the end.

        The end is the reachable landmark that is nearest `target`. It is its own successor.
        """
        start = _nearest(point[None], self.landmarks)[0]
        to_target = _squared_distances(target[None], self.landmarks)[0]
        successor = look_up(self._successors, to_target.argmin())
        if successor[start] == NO_WAY:
            is_reachable = look_up(self._successors, start) != NO_WAY  # edges go both ways
            end = np.where(is_reachable, to_target, np.inf).argmin()
            successor = look_up(self._successors, end)
        return start, successor

    def path(self, point: np.ndarray, target: np.ndarray) -> np.ndarray:
        """The landmarks from the one nearest `point` to the reachable one nearest `target`."""
        if not len(self.landmarks):
            return self.landmarks
        start, successor = self.route(point, target)
        path = [start]
        while successor[path[-1]] != path[-1]:
            path.append(successor[path[-1]])
        return self.landmarks[path]

    def _search(self, end: int) -> np.ndarray:
        """Each landmark's successor on the way to `end`, by Dijkstra's algorithm.

        SciPy has one too, but it would slow the start of every worker, and break ties otherwise.
        """
        successors = [NO_WAY] * len(self.landmarks)
        queue = [(0.0, end, end)]
        while queue:
            cost, landmark, successor = heapq.heappop(queue)
            if successors[landmark] != NO_WAY:
                continue
            successors[landmark] = successor
            for neighbour, edge_cost in self._neighbours[landmark]:
                if successors[neighbour] == NO_WAY:
                    heapq.heappush(queue, (cost + edge_cost, neighbour, landmark))
        return np.array(successors, np.int16)  # small, since an export holds every row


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
