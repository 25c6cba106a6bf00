"""The actor of a planner from logs, which follows a route from landmark to landmark."""

import warnings
from typing import Any

import numpy as np

from rl_coach_lite.agents.logs_planner.driver import REACH
from rl_coach_lite.agents.logs_planner.graph import check_graph
from rl_coach_lite.agents.logs_planner.routes import Routes
from rl_coach_lite.agents.logs_planner.space import StepEncoder
from rl_coach_lite.extending import Decision, Inputs, Weights, look_up

# The columns of the actor's state.
HAS_WAYPOINT = 0
WAYPOINT = 1  # the number of a place
DESTINATION = 2  # the landmark at which the route ends
GIVES_UP = 3  # whether the agent is to stay there, since the goal is out of reach
LEAST_DISTANCE = 4  # the nearest that it has been to its subgoal
STALLS = 5  # decisions since then
SIDESTEPS = 6
HAS_WARNED = 7
STATE_COLUMNS = 8

PATIENCE = 2  # stalls before a sidestep
SIDESTEP_CHOICES = 6  # the nearest landmarks, to which it steps aside in turn
COVERED = 2.0  # the logs cover a goal that is within this many times the usual range of a landmark
# In spacings. It allows for landmarks at the edge of the logs, where episodes only ever began.
LAST_STRETCH = 3.0  # from a reachable landmark to the goal


class UnreachableGoalWarning(UserWarning):
    """A `LogsPlanner` knows no way to its goal. It goes as near as it can, and stays there."""


class LogsPlannerActor:
    """Hands down the next landmark on the route, and at the route's end the goal itself.

    Its one extra is 1 where the goal is out of reach. If it `persists`, it then goes on from the
    nearest landmark straight towards the goal. Export traces it, so it reads what the searches
    found from tables, and the numbers of places stay NumPy's.
    """

    extras = 1
    state = STATE_COLUMNS

    def __init__(self, encoder: StepEncoder, persists: bool = False) -> None:
        self._encoder = encoder
        self._persists = persists
        self._weights: Weights = {}
        self._space_weights: Weights | None = None  # those with which `_routes` was made

    def load(self, weights: Weights, steps: int) -> None:
        """Takes a published graph."""
        if weights is not self._weights:
            check_graph(weights, self._encoder)
            self._weights = weights
            self._space_weights = None

    @property
    def routes(self) -> Routes:
        """The routes of the present graph, in the present space."""
        # The level below gets its weights after this one, so `load` is too early for this.
        if self._space_weights is not self._encoder.weights:
            self._space_weights = self._encoder.weights
            self._routes = Routes(self._weights, self._encoder)
        return self._routes

    def act(
        self,
        inputs: Inputs,
        mask: np.ndarray | None,
        state: np.ndarray,
        rng: np.random.Generator | None,
    ) -> Decision:
        """A subgoal for each row. See `Actor.act`."""
        here, goals = np.split(inputs[0], 2, axis=1)
        state = state.copy()
        subgoals = here.copy()
        points = self._encoder.points(here)
        goal_points = self._encoder.points(goals)
        for row, plan in enumerate(state):
            if self.routes.landmarks:
                subgoals[row] = self._subgoal(points[row], goals[row], goal_points[row], plan)
            else:
                self._give_up(plan, "any goal", "its run has not got as far as making the graph")
        return Decision(subgoals, state[:, [GIVES_UP]], state)

    def _subgoal(
        self, point: np.ndarray, goal: np.ndarray, goal_point: np.ndarray, plan: np.ndarray
    ) -> np.ndarray:
        """The observation to head for. It updates `plan`."""
        routes = self._routes
        reach = REACH * self._encoder.horizon
        distances = np.linalg.norm(routes.points - point, axis=1)
        to_goal = np.linalg.norm(goal_point - point)

        def heads_for_goal(place: np.integer) -> Any:
            return (place == plan[DESTINATION]) & ((plan[GIVES_UP] == 0) | self._persists)

        def distance_to(place: np.integer) -> np.ndarray:
            return np.where(heads_for_goal(place), to_goal, distances[place])

        # After a refit, the plan's numbers may be those of a larger graph.
        is_on_graph = (plan[WAYPOINT] < len(distances)) & (plan[DESTINATION] < routes.landmarks)
        is_on_route = (plan[HAS_WAYPOINT] > 0) & is_on_graph
        waypoint = np.minimum(plan[WAYPOINT], len(distances) - 1).astype(int)
        has_strayed = distance_to(waypoint) > plan[LEAST_DISTANCE] + routes.spacing
        if ~is_on_route | has_strayed:
            waypoint = distances[: routes.landmarks].argmin()
            self._choose_destination(waypoint, goal, goal_point, plan)
            plan[HAS_WAYPOINT] = True
            plan[LEAST_DISTANCE] = np.inf

        # Going on from a reached waypoint, not from the nearest landmark, rules out circles.
        successor = look_up(routes.successors, plan[DESTINATION].astype(int))
        onward = _first_not_reached(successor, distances <= reach)[waypoint]
        plan[LEAST_DISTANCE] = np.where(onward == waypoint, plan[LEAST_DISTANCE], np.inf)
        plan[WAYPOINT] = onward

        distance = distance_to(onward)
        plan[STALLS] += 1
        if (distance < plan[LEAST_DISTANCE]) | (distance <= reach):
            plan[LEAST_DISTANCE] = distance
            plan[STALLS] = 0
        elif plan[STALLS] >= PATIENCE:
            return self._sidestep(distances, plan)
        return np.where(heads_for_goal(onward), goal, look_up(routes.goals, onward))

    def _sidestep(self, distances: np.ndarray, plan: np.ndarray) -> np.ndarray:
        """A landmark nearby, another each time, since the driver may be caught on a corner."""
        plan[HAS_WAYPOINT] = False
        plan[SIDESTEPS] += 1
        count = self._routes.landmarks
        distances = distances[:count]
        nearby = []
        for _ in range(min(SIDESTEP_CHOICES, count)):
            nearby.append(distances.argmin())
            distances = np.where(np.arange(count) == nearby[-1], np.inf, distances)
        choice = np.stack(nearby)[plan[SIDESTEPS].astype(int) % len(nearby)]
        return look_up(self._routes.goals, choice)

    def _choose_destination(
        self, start: np.integer, goal: np.ndarray, goal_point: np.ndarray, plan: np.ndarray
    ) -> None:
        """The reachable landmark that is nearest to the goal, which may not be near enough."""
        routes = self._routes
        is_reachable = look_up(routes.reachable, start)
        landmarks = slice(routes.landmarks)
        in_space = np.linalg.norm(routes.points[landmarks] - goal_point, axis=1)
        # The space says nothing about observations unlike any in the logs. The features do.
        features = self._encoder.features
        offsets = features(routes.goals[landmarks]) - features(goal[None])
        in_features = np.linalg.norm(offsets, axis=1)
        is_alike = in_features <= COVERED * self._weights["graph/feature_range"]
        is_near = is_alike & (in_space <= LAST_STRETCH * routes.spacing)

        is_candidate = is_near & is_reachable
        destination = np.where(is_candidate, in_space, np.inf).argmin()
        if is_candidate.any():
            first_step = look_up(routes.successors, destination)[start]
            if (first_step != start) | (destination == start):
                plan[DESTINATION] = destination
                plan[GIVES_UP] = False
                return
        plan[DESTINATION] = np.where(is_reachable, in_features, np.inf).argmin()
        if is_near.any():
            reason = "no chain of logged hops leads there from where the agent is"
        else:
            reason = "the logs hold nothing like it"
        if self._persists:
            # Python shows equal warnings once, and a young run has many goals out of reach.
            self._give_up(plan, "a goal", reason)
            return
        with np.printoptions(precision=3, threshold=8):
            self._give_up(plan, f"the goal {goal}", reason)

    def _give_up(self, plan: np.ndarray, what: str, reason: str) -> None:
        plan[GIVES_UP] = True
        # Export follows this way too, with stand-ins for arrays, and has no goal to warn of.
        if isinstance(plan, np.ndarray) and not plan[HAS_WARNED]:
            plan[HAS_WARNED] = True
            message = f"The planner cannot reach {what}: {reason}."
            warnings.warn(message, UnreachableGoalWarning, stacklevel=1)


def _first_not_reached(successor: np.ndarray, is_reached: np.ndarray) -> np.ndarray:
    """For each place, the first on the route from it that is not reached, or the route's end."""
    onward = np.where(is_reached, successor, np.arange(len(successor)))
    for _ in range(len(successor).bit_length()):  # each turn looks twice as far
        onward = onward[onward]
    return onward
