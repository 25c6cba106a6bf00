import itertools

import numpy as np

from rl_coach_lite.agents.planner.graph import ShortestPaths
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.jobs import Weights
from rl_coach_lite.core.protocols import Decision, Inputs, Sketch

UNDECIDED, TO_GOAL, TO_FRONTIER, ROAMING = range(4)
PURPOSE, MISSES, ASKED = range(3)  # the state's first columns; then two points
ROAM, SIDESTEP = 3.0, 1.5  # tolerances


class PlannerActor:
    """Its state holds the frontier landmark and the last waypoint. Its extras are the two ends of
    the edge that the waypoint lies across."""

    def __init__(self, dimensions: int, explore: float) -> None:
        self._size, self._explore = dimensions, explore
        self.extras, self.state = 2 * dimensions, 3 + 2 * dimensions
        self._frontier, self._last = slice(3, 3 + dimensions), slice(3 + dimensions, None)
        self._weights: Weights | None = None

    def load(self, weights: Weights, steps: int) -> None:
        if weights is not self._weights:
            if np.shape(weights.get("graph/landmarks", ()))[1:] != (self._size,):
                raise InputError("The stored level is not a planner with goals of this size.")
            self._weights, self._routes = weights, ShortestPaths(weights)

    def act(
        self,
        inputs: Inputs,
        mask: np.ndarray | None,
        state: np.ndarray,
        rng: np.random.Generator | None,
    ) -> Decision:
        points, goals = inputs[0][:, : self._size], inputs[0][:, self._size :]
        state, action = state.copy(), np.empty_like(goals)
        edges = np.full((len(points), self.extras), np.nan, np.float32)
        for row, (point, plan) in enumerate(zip(points, state, strict=True)):
            missed = plan[ASKED] and not _within_reach(plan[self._last], point)
            # Going on from a reached waypoint, not from the nearest landmark, rules out circles.
            start = plan[self._last].copy() if plan[ASKED] else point
            plan[ASKED] = not missed
            if missed:
                # The level below may be caught on a corner, where asking again changes nothing.
                plan[MISSES] += 1
                aside = np.random.default_rng(int(plan[MISSES])).normal(size=self._size)
                action[row] = point + SIDESTEP * aside / np.linalg.norm(aside)
            else:
                action[row] = self._waypoint(point, start, goals[row], plan, edges[row], rng)
                plan[self._last] = action[row]
        return Decision(action, edges, state)

    def sketch(self, inputs: Inputs, state: np.ndarray) -> Sketch:
        (point, goal), plan = np.split(inputs[0][0], 2), state[0]
        target = plan[self._frontier] if plan[PURPOSE] > TO_GOAL else goal
        path = np.vstack([point, self._routes.path(point, target)[1:], target])
        return Sketch(self._routes.landmarks[self._routes.edges], path)

    def _waypoint(
        self,
        point: np.ndarray,
        start: np.ndarray,
        target: np.ndarray,
        plan: np.ndarray,
        edge: np.ndarray,
        rng: np.random.Generator | None,
    ) -> np.ndarray:
        if rng and plan[PURPOSE] == UNDECIDED:
            self._choose_purpose(plan, rng)
        exploring = rng and plan[PURPOSE] != TO_GOAL
        path = self._routes.path(start, plan[self._frontier] if exploring else target)
        if rng and exploring and (plan[PURPOSE] == ROAMING or len(path) < 2):
            plan[PURPOSE], plan[ASKED] = ROAMING, False
            return point + rng.uniform(-ROAM, ROAM, self._size)
        for before, landmark in itertools.pairwise(path):
            if not _within_reach(landmark, point):
                edge[:] = np.append(before, landmark)
                return landmark
        if exploring:
            plan[PURPOSE] = ROAMING
        return plan[self._frontier] if exploring else target

    def _choose_purpose(self, plan: np.ndarray, rng: np.random.Generator) -> None:
        plan[PURPOSE], routes = TO_GOAL, self._routes
        if len(routes.landmarks) and rng.random() < self._explore:
            rarity = 1 / np.square(routes.visits + 1.0)
            plan[PURPOSE] = TO_FRONTIER
            plan[self._frontier] = rng.choice(routes.landmarks, p=rarity / rarity.sum())


def _within_reach(waypoint: np.ndarray, point: np.ndarray) -> bool:
    return bool(np.square(waypoint - point).sum() <= 1.0001)  # a margin for rounding
