"""The planner's actor, which follows shortest paths from landmark to landmark."""

import numpy as np

from rl_coach_lite.agents.planner.graph import ShortestPaths, wrong_graph
from rl_coach_lite.extending import Decision, Inputs, LazyTable, Sketch, Weights, look_up

# What a training episode is for. It is drawn at the first decision.
UNDECIDED = 0
TO_GOAL = 1
TO_FRONTIER = 2  # a seldom visited landmark
ROAMING = 3  # at random, once it has reached the frontier

# The first columns of the actor's state. The frontier and the last waypoint follow.
PURPOSE = 0  # one of the above
MISSES = 1  # the number of waypoints that the level below has missed
HAS_WAYPOINT = 2  # whether the last decision was a waypoint that should now be reached
FIRST_POINT = 3

# In tolerances.
ROAM_RANGE = 3.0
SIDESTEP_LENGTH = 1.5

SIDESTEPS = 1024  # different ones, after which they repeat


class PlannerActor:
    """Hands down the next landmark on the way to the goal, or explores from the graph's frontier.

    Its extras are the two ends of the edge that it asks the level below to cross, if any.
    """

    def __init__(self, dimensions: int, explore: float) -> None:
        self.extras = 2 * dimensions
        self.state = FIRST_POINT + 2 * dimensions
        self._dimensions = dimensions
        self._explore = explore
        self._frontier = slice(FIRST_POINT, FIRST_POINT + dimensions)
        self._last_waypoint = slice(FIRST_POINT + dimensions, None)
        self._sidesteps = LazyTable(SIDESTEPS, self._draw_sidestep)
        self._weights: Weights | None = None

    def load(self, weights: Weights, steps: int) -> None:
        """Takes a published graph. The paths found in it last until there is another."""
        if weights is self._weights:
            return
        if np.shape(weights.get("graph/landmarks", ()))[1:] != (self._dimensions,):
            raise wrong_graph()
        self._weights = weights
        self._paths = ShortestPaths(weights)

    def act(
        self,
        inputs: Inputs,
        mask: np.ndarray | None,
        state: np.ndarray,
        rng: np.random.Generator | None,
    ) -> Decision:
        """A waypoint for each row. See `Actor.act`."""
        points, goals = np.split(inputs[0], 2, axis=1)
        state = state.copy()
        action = np.empty_like(goals)
        edges = np.full_like(points, np.nan, np.float32, shape=(len(points), self.extras))
        for row, (point, plan) in enumerate(zip(points, state, strict=True)):
            if plan[HAS_WAYPOINT] and not _within_reach(plan[self._last_waypoint], point):
                action[row] = self._sidestep(point, plan)
            else:
                action[row] = self._waypoint(point, goals[row], plan, edges[row], rng)
                plan[self._last_waypoint] = action[row]
        return Decision(action, edges, state)

    def sketch(self, inputs: Inputs, state: np.ndarray) -> Sketch:
        """The graph's edges, and the path that the first row is following."""
        point, target = np.split(inputs[0][0], 2)
        plan = state[0]
        if plan[PURPOSE] in (TO_FRONTIER, ROAMING):
            target = plan[self._frontier]
        path = np.vstack([point, self._paths.path(point, target)[1:], target])
        return Sketch(self._paths.landmarks[self._paths.edges], path)

    def _sidestep(self, point: np.ndarray, plan: np.ndarray) -> np.ndarray:
        """A point to one side, since the level below may be caught on a corner."""
        plan[HAS_WAYPOINT] = False
        plan[MISSES] += 1
        return point + look_up(self._sidesteps, plan[MISSES].astype(int) % SIDESTEPS)

    def _draw_sidestep(self, misses: int) -> np.ndarray:
        # Greedy acting has no generator, and must still try another side each time.
        side = np.random.default_rng(misses).normal(size=self._dimensions)
        return SIDESTEP_LENGTH * side / np.linalg.norm(side)

    def _waypoint(
        self,
        point: np.ndarray,
        goal: np.ndarray,
        plan: np.ndarray,
        edge: np.ndarray,
        rng: np.random.Generator | None,
    ) -> np.ndarray:
        """The next point to go to. It updates `plan`, and writes the edge to cross into `edge`."""
        # Going on from a reached waypoint, not from the nearest landmark, rules out circles.
        start = plan[self._last_waypoint] if plan[HAS_WAYPOINT] else point
        plan[HAS_WAYPOINT] = True
        if rng is not None and plan[PURPOSE] == UNDECIDED:
            self._choose_purpose(plan, rng)
        is_exploring = rng is not None and plan[PURPOSE] != TO_GOAL
        target = plan[self._frontier] if is_exploring else goal

        has_arrived = is_exploring and (
            plan[PURPOSE] == ROAMING or len(self._paths.path(start, target)) < 2
        )
        if rng is not None and has_arrived:
            plan[PURPOSE] = ROAMING
            plan[HAS_WAYPOINT] = False
            return point + rng.uniform(-ROAM_RANGE, ROAM_RANGE, self._dimensions)
        landmarks = self._paths.landmarks
        if len(landmarks):
            first, successor = self._paths.route(start, target)
            previous = _last_reached(successor, _within_reach(landmarks, point))[first]
            if successor[previous] != previous:
                waypoint = look_up(landmarks, successor[previous])
                edge[:] = np.append(look_up(landmarks, previous), waypoint)
                return waypoint
        if is_exploring:
            plan[PURPOSE] = ROAMING
        return target

    def _choose_purpose(self, plan: np.ndarray, rng: np.random.Generator) -> None:
        landmarks = self._paths.landmarks
        if len(landmarks) and rng.random() < self._explore:
            rarity = 1 / np.square(self._paths.visits + 1.0)
            plan[PURPOSE] = TO_FRONTIER
            plan[self._frontier] = rng.choice(landmarks, p=rarity / rarity.sum())
        else:
            plan[PURPOSE] = TO_GOAL


def _within_reach(waypoints: np.ndarray, point: np.ndarray) -> np.ndarray:
    return np.square(waypoints - point).sum(-1) <= 1.0001  # one tolerance, and some rounding


def _last_reached(successor: np.ndarray, is_reached: np.ndarray) -> np.ndarray:
    """For each landmark, how far the route from it goes on through reached landmarks alone."""
    onward = np.where(is_reached[successor], successor, np.arange(len(successor)))
    for _ in range(len(successor).bit_length()):  # each turn looks twice as far
        onward = onward[onward]
    return onward
