"""The actor of an online planner, which heads for the edge of what it knows and roams there."""

import numpy as np

from rl_coach_lite.agents.logs_planner.actor import (
    HAS_WARNED,
    SIDESTEPS,
    STATE_COLUMNS,
    LogsPlannerActor,
)
from rl_coach_lite.agents.logs_planner.driver import REACH
from rl_coach_lite.agents.logs_planner.roaming import ROAMS
from rl_coach_lite.agents.logs_planner.space import StepEncoder
from rl_coach_lite.extending import Decision, Inputs, Weights

# The columns of its state: those of a `LogsPlannerActor`, and then these.
ROUTE = slice(STATE_COLUMNS)
HAS_BEGUN = STATE_COLUMNS
ROAM = STATE_COLUMNS + 1  # the number of the action that the driver holds, or 0 during a trip
OWN_COLUMNS = STATE_COLUMNS + 2  # they are followed by the trip's target and the last point

GOAL_TRIPS = 0.2  # the share of episodes that first try for the task's goal
MOST_SIDESTEPS = 3  # a trip that needs more is given up
LEAVING = 0.2  # the chance, at each decision, that a trip that has arrived is over
DETOURS = 0.005  # the chance that one is broken off on the way

# In horizons of the space.
NEIGHBOURHOOD = 1.5  # the landmarks within this share their visits
NEAR = 5.0  # a target that is this far is drawn half as often
STRAIGHT = 4.0  # the mean distance for which an action is held
FIRST_VISITS = 5.0  # are added to each count, so that no landmark draws all the trips
KNOWN = 1.0  # ground that is further than this from every landmark is new

BLOCKED = 2.0  # steps. An action that moves the agent less in one decision is not held


class Explorer:
    """Acts as a `LogsPlannerActor` when it is greedy, and else takes turns at trips and roaming.

    A trip follows a route to a seldom visited landmark. Its action is a subgoal, followed by the
    number of a roam or by 0.
    """

    extras = LogsPlannerActor.extras

    def __init__(self, encoder: StepEncoder) -> None:
        self._encoder = encoder
        self._planner = LogsPlannerActor(encoder, persists=True)
        self._target = slice(OWN_COLUMNS, OWN_COLUMNS + encoder.goals.width)
        self._last_point = slice(self._target.stop, self._target.stop + encoder.config.dimensions)
        self.state = self._last_point.stop
        self._weights: Weights = {}
        self._visits: np.ndarray | None = None  # around each landmark, once they are needed

    def load(self, weights: Weights, steps: int) -> None:
        """Takes a published graph."""
        self._planner.load(weights, steps)
        self._weights = weights
        self._visits = None

    def act(
        self,
        inputs: Inputs,
        mask: np.ndarray | None,
        state: np.ndarray,
        rng: np.random.Generator | None,
    ) -> Decision:
        """A subgoal and a roam for each row. See `Actor.act`."""
        if rng is not None:
            return self._explore(inputs[0], state.copy(), rng)
        subgoals, extras, routes = self._planner.act(inputs, mask, state[:, ROUTE], None)
        assert routes is not None
        # Every other sidestep is a roam, which frees the agent even where its driver is poor.
        sidesteps = routes[:, [SIDESTEPS]]
        roams = (sidesteps > state[:, [SIDESTEPS]]) & (sidesteps % 2 == 0)
        action = np.concatenate([subgoals, np.where(roams, sidesteps % ROAMS, 0)], 1)
        return Decision(action, extras, np.concatenate([routes, state[:, STATE_COLUMNS:]], 1))

    def _explore(self, vector: np.ndarray, state: np.ndarray, rng: np.random.Generator) -> Decision:
        subgoals, goals = np.split(vector.copy(), 2, axis=1)
        points = self._encoder.points(subgoals)
        out_of_reach = np.zeros((len(state), 1), np.float32)
        for row, plan in enumerate(state):
            if not plan[HAS_BEGUN]:
                self._begin_episode(points[row], goals[row], plan, rng)
            elif plan[ROAM]:
                self._roam(points[row], plan, rng)
        trips = np.flatnonzero(state[:, ROAM] == 0)
        if len(trips):
            vector = np.hstack([subgoals[trips], state[trips, self._target]])
            decision = self._planner.act((vector,), None, state[trips, ROUTE], None)
            subgoals[trips], out_of_reach[trips], state[trips, ROUTE] = decision
            state[trips, ROAM] = self._end_trips(points[trips], state[trips], rng)
        state[:, self._last_point] = points
        return Decision(np.hstack([subgoals, state[:, [ROAM]]]), out_of_reach, state)

    def _begin_episode(
        self, point: np.ndarray, goal: np.ndarray, plan: np.ndarray, rng: np.random.Generator
    ) -> None:
        plan[HAS_BEGUN] = True
        if not self._is_known(point):
            plan[ROAM] = _any_roam(rng)
        elif rng.random() < GOAL_TRIPS:
            self._begin_trip(goal, plan)
        else:
            self._begin_trip(self._draw_target(point, rng), plan)

    def _roam(self, point: np.ndarray, plan: np.ndarray, rng: np.random.Generator) -> None:
        """Goes on roaming, perhaps with another action, or begins the next trip."""
        horizon = self._encoder.horizon
        moved = np.linalg.norm(point - plan[self._last_point])
        # A slow agent has a long horizon, and needs more decisions to get anywhere.
        if rng.random() < 1 / horizon and self._is_known(point):
            self._begin_trip(self._draw_target(point, rng), plan)
        elif moved < BLOCKED or rng.random() < moved / (STRAIGHT * horizon):
            plan[ROAM] = _any_roam(rng)

    def _begin_trip(self, target: np.ndarray, plan: np.ndarray) -> None:
        # The target is kept as an observation, since a refit picks other landmarks.
        plan[self._target] = target
        plan[ROAM] = 0
        plan[ROUTE] = 0
        plan[HAS_WARNED] = True  # that an explorer knows no way is no news

    def _end_trips(
        self, points: np.ndarray, plans: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """A roam for each trip that is over, and 0 for each that goes on."""
        to_target = np.linalg.norm(self._encoder.points(plans[:, self._target]) - points, axis=1)
        chance = np.where(to_target <= REACH * self._encoder.horizon, LEAVING, DETOURS)
        is_over = (rng.random(len(plans)) < chance) | (plans[:, SIDESTEPS] > MOST_SIDESTEPS)
        return is_over * rng.integers(1, ROAMS + 1, len(plans))

    def _is_known(self, point: np.ndarray) -> bool:
        routes = self._planner.routes
        distances = np.linalg.norm(routes.points[: routes.landmarks] - point, axis=1)
        return bool((distances < max(KNOWN * self._encoder.horizon, routes.spacing)).any())

    def _draw_target(self, point: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A landmark that can be reached, drawn by 1 / visits^2, and the likelier if it is near."""
        routes = self._planner.routes
        if self._visits is None:
            self._visits = self._count_visits(routes.points[: routes.landmarks])
        distances = np.linalg.norm(routes.points[: routes.landmarks] - point, axis=1)
        reachable = routes.reachable_from(int(distances.argmin()))
        odds = 1 / (self._visits**2 * (1 + distances / (NEAR * self._encoder.horizon)))
        return routes.goals[rng.choice(reachable, p=odds[reachable] / odds[reachable].sum())]

    def _count_visits(self, points: np.ndarray) -> np.ndarray:
        """The steps of roaming around each landmark. Its own are few in any nook, new or not.

        Trips do not count: they pass the same door a hundred times, and never go in.
        """
        roams = self._weights.get("graph/roams", np.zeros(len(points)))
        squares = np.square(points).sum(1)
        square_distances = squares[:, None] + squares - 2 * points @ points.T
        is_near = square_distances < (NEIGHBOURHOOD * self._encoder.horizon) ** 2
        return FIRST_VISITS * self._encoder.horizon + is_near @ roams


def _any_roam(rng: np.random.Generator) -> int:
    return int(rng.integers(1, ROAMS + 1))
