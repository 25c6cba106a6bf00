"""The graph of a planner from logs: landmarks, and the hops and jumps that really happened."""

from collections import Counter

import numpy as np

from rl_coach_lite.agents.logs_planner.space import StepEncoder
from rl_coach_lite.extending import InputError, State, Weights

THINNING = 1.2  # the factor by which the spacing grows when there are too many landmarks
MARGIN = 0.25  # in spacings: a row is at a landmark if it is this much nearer than to any other
SHORTEST_JUMP = 0.8  # in horizons, however near the landmarks are
RUN_UP = 3  # the steps before a jump that show which way the agent was going
SEARCH_ROWS = 1024  # their distances to all landmarks stay in the processor's cache


class HopGraph:
    """Landmarks, which are logged goals, and counts of the moves between them. It is a saver.

    A hop is a walk from one landmark to the next. A jump is a single step that lands further away
    than landmarks are apart. Both are counted in the direction in which they happened.
    """

    def __init__(self, encoder: StepEncoder) -> None:
        self._encoder = encoder
        self.clear()

    def clear(self) -> None:
        """Forgets everything."""
        width = self._encoder.goals.width
        self._landmarks = np.zeros((0, width), np.float32)
        self._points = np.zeros((0, self._encoder.config.dimensions), np.float32)
        self._spacing = 0.0  # the least distance between landmarks, in steps
        self._feature_range = 0.0  # how far a row's features have been from its landmark's
        self._hops: Counter[tuple[int, int]] = Counter()
        self._jumps: Counter[tuple[int, int]] = Counter()
        self._takeoff_sums = np.zeros((0, width))  # of the goals at which jumps set off
        self._roams = np.zeros(0, np.int64)  # the steps of roaming near each landmark
        self._weights: Weights | None = None

    @property
    def fits_space(self) -> bool:
        """Whether it has landmarks, and the space has not moved since they were picked."""
        points = self._encoder.points(self._landmarks)
        return len(points) > 0 and np.allclose(points, self._points, atol=0.01 * self._spacing)

    def pick_landmarks(self, goals: np.ndarray, spacing: float, most: int) -> None:
        """Starts anew, with landmarks that cover `goals`. The spacing grows if `most` do not."""
        points = self._encoder.points(goals)
        while len(picked := _spread_out(points, spacing, most + 1)) > most:
            spacing *= THINNING
        self.clear()
        self._spacing = spacing
        self._append(goals[picked], points[picked])

    def extend_landmarks(self, goals: np.ndarray, most: int) -> None:
        """Adds landmarks where `goals` are far from all others, up to `most` in all."""
        points = self._encoder.points(goals)
        is_far = _nearest_two(points, self._points)[1] > self._spacing
        picked = _spread_out(points[is_far], self._spacing, most - len(self._points))
        self._append(goals[is_far][picked], points[is_far][picked])

    def add_walks(self, goals: np.ndarray, is_last: np.ndarray) -> None:
        """Counts the moves in consecutive rows. `is_last` marks those that no row continues."""
        encoder = self._encoder
        points = encoder.points(goals)
        nearest, distance, second_distance = _nearest_two(points, self._points)
        step_lengths = np.linalg.norm(np.diff(points, axis=0), axis=1)
        longest_step = max(self._spacing, SHORTEST_JUMP * encoder.horizon, 4)
        is_jump = np.append(step_lengths > longest_step, False) & ~is_last
        is_jump &= encoder.config.forgives_jumps  # in any other space, a long step is noise
        walk = np.append(0, np.cumsum(is_last | is_jump)[:-1])

        # Without the margin, noise at a border would look like a way back.
        clear_rows = np.flatnonzero(second_distance - distance > MARGIN * self._spacing)
        jump_ends = np.flatnonzero(is_jump | np.roll(is_jump, 1))
        rows = np.union1d(clear_rows, jump_ends)
        starts = nearest[rows[:-1]]
        ends = nearest[rows[1:]]
        is_hop = (starts != ends) & (walk[rows[:-1]] == walk[rows[1:]])
        self._hops.update(zip(starts[is_hop].tolist(), ends[is_hop].tolist(), strict=True))

        rows = np.flatnonzero(is_jump)
        self._jumps.update(zip(nearest[rows].tolist(), nearest[rows + 1].tolist(), strict=True))
        # What sets off a jump lies a little beyond the last row before it.
        earlier = np.maximum(rows - RUN_UP, np.searchsorted(walk, walk[rows]))
        np.add.at(self._takeoff_sums, nearest[rows], 2 * goals[rows] - goals[earlier])

        offsets = encoder.features(goals) - encoder.features(self._landmarks)[nearest]
        lengths = np.linalg.norm(offsets, axis=1)[distance <= self._spacing]
        self._feature_range = max(self._feature_range, float(lengths.max(initial=0)))
        self._weights = None

    def add_roams(self, goals: np.ndarray) -> None:
        """Counts the places where an exploring agent has roamed."""
        nearest = _nearest_two(self._encoder.points(goals), self._points)[0]
        self._roams = self._roams + np.bincount(nearest, minlength=len(self._roams))
        self._weights = None

    @property
    def weights(self) -> Weights:
        """The graph as actors get it. A row of hops or jumps is a start, an end and a count."""
        if self._weights is None:
            self._weights = {
                "graph/landmarks": self._landmarks,
                "graph/hops": _table(self._hops),
                "graph/jumps": _table(self._jumps),
                "graph/takeoff_sums": self._takeoff_sums.copy(),
                "graph/spacing": np.array(self._spacing),
                "graph/feature_range": np.array(self._feature_range),
            }
            if self._roams.any():
                self._weights["graph/roams"] = self._roams
        return self._weights

    def state(self) -> State:
        """The graph, and where its landmarks lay in the space when they were picked."""
        return {**self.weights, "points": self._points}

    def restore(self, state: State) -> None:
        """Goes back to a result of `state`."""
        check_graph(state, self._encoder)
        self._landmarks = state["graph/landmarks"]
        self._points = state["points"]
        self._spacing = float(state["graph/spacing"])
        self._feature_range = float(state["graph/feature_range"])
        self._hops = _counts(state["graph/hops"])
        self._jumps = _counts(state["graph/jumps"])
        self._takeoff_sums = state["graph/takeoff_sums"].copy()
        self._roams = state.get("graph/roams", np.zeros(len(self._points), np.int64))
        self._weights = None

    def _append(self, goals: np.ndarray, points: np.ndarray) -> None:
        self._landmarks = np.concatenate([self._landmarks, goals])
        self._points = np.concatenate([self._points, points])
        self._takeoff_sums = np.concatenate([self._takeoff_sums, np.zeros(goals.shape)])
        self._roams = np.pad(self._roams, (0, len(goals)))
        self._weights = None


def check_graph(weights: Weights, encoder: StepEncoder) -> None:
    """Refuses stored weights that are no graph of such goals."""
    shape = np.shape(weights.get("graph/landmarks", ()))
    if "graph/hops" not in weights or shape[1:] != (encoder.goals.width,):
        raise InputError("The stored level is not a LogsPlanner with goals of this size.")


def _table(counts: Counter[tuple[int, int]]) -> np.ndarray:
    rows = [(*ends, count) for ends, count in sorted(counts.items())]
    return np.array(rows, np.int64).reshape(-1, 3)


def _counts(table: np.ndarray) -> Counter[tuple[int, int]]:
    return Counter({(start, end): count for start, end, count in table.tolist()})


def _spread_out(points: np.ndarray, spacing: float, most: int) -> list[int]:
    """Up to `most` rows: each in turn that is further than `spacing` from those before it."""
    picked: list[int] = []
    rows = np.arange(len(points))
    while len(rows) and len(picked) < most:
        picked.append(int(rows[0]))
        offsets = points - points[0]
        is_far = np.einsum("ij,ij->i", offsets, offsets) > spacing**2
        rows = rows[is_far]
        points = points[is_far]
    return picked


def _nearest_two(
    points: np.ndarray, landmarks: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each point: its nearest landmark, the distance to it, and that to the second nearest."""
    centre = landmarks.mean(0)
    points = points - centre
    landmarks = landmarks - centre
    # |p - l|^2 = |p|^2 - 2 p.l + |l|^2, and only the last two terms decide which is nearest.
    factors = np.vstack([-2 * landmarks.T, np.square(landmarks).sum(1)])
    padded = np.pad(points, ((0, 0), (0, 1)), constant_values=1)
    nearest = np.empty(len(points), int)
    scores = np.empty((2, len(points)), np.float32)
    for start in range(0, len(points), SEARCH_ROWS):
        part = slice(start, start + SEARCH_ROWS)
        table = padded[part] @ factors
        nearest[part] = table.argmin(1)
        best = (np.arange(len(table)), nearest[part])
        scores[0, part] = table[best]
        table[best] = np.inf
        scores[1, part] = table.min(1)
    distances = np.sqrt(np.maximum(scores + np.square(points).sum(1), 0))
    return nearest, distances[0], distances[1]
