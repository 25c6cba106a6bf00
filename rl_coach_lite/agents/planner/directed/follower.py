"""Greedy acting: following a route through places and situations, hop by hop."""

import itertools
from functools import cached_property

import numpy as np

from rl_coach_lite.agents.planner.directed.facts import Facts
from rl_coach_lite.agents.planner.directed.mapping import check_map
from rl_coach_lite.agents.planner.directed.routes import BLOCKED, DOUBTFUL, NO_HOP, SituationGraph
from rl_coach_lite.agents.planner.directed.sketching import sketch_route
from rl_coach_lite.agents.planner.directed.tracking import facts_for_acting
from rl_coach_lite.extending import Decision, Inputs, Sketch, Weights, look_up

# The first columns of the actor's state. Points and facts follow.
PURPOSE = 0  # of a training episode
ERRAND = 1
SERIAL = 2  # of the hop that the level below is on
DISTANCE = 3  # to the subgoal, when it was last handed down
MISSES = 4  # in this episode, or since its purpose was chosen
FIRST_POINT = 5

# The errands: what the last subgoal was for.
FREE = 0  # nothing that could be missed
MOVE = 1
EVENT = 2
FINISH = 3  # from the route's last place to the goal

# The first columns of the actor's extras. The facts under which it explores follow.
TRIED_SERIAL = 0  # of the hop that has just been made or missed
IS_MADE = 1
EXPLORED_PLACE = 2
FIRST_FACT = 3

# In tolerances. The level below hands back one short of its subgoal, so that lies beyond a target.
PAST_PLACE = 0.5
PAST_SPOT = 1.4
PAST_GOAL = 0.9
STEP_BACK = 0.5  # from its last subgoal, to the point by which it tells which place it is in
PROGRESS = 0.1  # a level that has come this much nearer is slow, and not stuck

SIDESTEPS = 64  # different ones, after which they repeat


class RouteFollower:
    """Hands down the next hop on the way to the goal, and reports how the last one went."""

    def __init__(self, dimensions: int, facts: Facts, max_situations: int) -> None:
        self._dimensions = dimensions
        self._facts = facts
        self._max_situations = max_situations
        widths = [FIRST_POINT, dimensions, dimensions, dimensions, len(facts), len(facts)]
        ends = list(itertools.accumulate(widths))
        columns = [slice(*pair) for pair in itertools.pairwise(ends)]
        self._target = columns[0]  # the place, the spot or the goal that the errand is about
        self._subgoal = columns[1]
        self._frontier_point = columns[2]
        self._frontier_facts = columns[3]
        self._wanted = columns[4]  # the facts that an event should gain
        self.state = ends[-1]
        self.extras = FIRST_FACT + len(facts)
        self._sidesteps = _draw_sidesteps(dimensions)
        self._weights: Weights = {}

    def load(self, weights: Weights, steps: int) -> None:
        """Takes a published map. The routes found in it last until there is another."""
        if weights is self._weights:
            return
        check_map(weights, self._dimensions, self._facts)
        self._weights = weights
        self._forget_graphs()

    def _forget_graphs(self) -> None:
        self.__dict__.pop("graph", None)

    @cached_property
    def graph(self) -> SituationGraph:
        """The graph that greedy acting follows."""
        tracked = facts_for_acting(self._weights, self._facts)
        return SituationGraph(self._weights, tracked, self._max_situations, DOUBTFUL, BLOCKED)

    def act(
        self,
        inputs: Inputs,
        mask: np.ndarray | None,
        state: np.ndarray,
        rng: np.random.Generator | None,
    ) -> Decision:
        """A subgoal for each row. See `Actor.act`."""
        points, goals, facts = self._split(inputs)
        state = state.copy()
        reports = np.full_like(points, np.nan, np.float32, shape=(len(points), self.extras))
        for row in range(len(points)):
            self._decide(points[row], goals[row], facts[row], state[row], reports[row], rng)
        return Decision(state[:, self._subgoal].copy(), reports, state)

    def sketch(self, inputs: Inputs, state: np.ndarray) -> Sketch:
        """The first row's route to its goal, through each situation on the way."""
        points, goals, facts = self._split(inputs)
        return sketch_route(self.graph, self._facts, points[0], facts[0], goals[0])

    def _split(self, inputs: Inputs) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each row's point, goal and facts."""
        size = self._dimensions
        facts = self._facts.of(inputs[0][:, 2 * size :]).astype(np.float32)
        return inputs[0][:, :size], inputs[0][:, size : 2 * size], facts

    def _decide(
        self,
        point: np.ndarray,
        goal: np.ndarray,
        facts: np.ndarray,
        plan: np.ndarray,
        report: np.ndarray,
        rng: np.random.Generator | None,
    ) -> None:
        """Writes the next subgoal into `plan`, and what the learner should know into `report`."""
        way = plan[self._subgoal] - point
        distance = length(way)
        # The agent may be pressed against a wall, and nearest to a place behind it.
        start = point - (plan[DISTANCE] > 0) * STEP_BACK * way / np.maximum(distance, 1e-6)
        if plan[ERRAND] != FREE:
            is_made = self._is_made(point, facts, plan)
            if not is_made and 1 < distance < plan[DISTANCE] - PROGRESS:
                plan[DISTANCE] = distance
                return
            if plan[ERRAND] != FINISH:
                report[TRIED_SERIAL] = plan[SERIAL]
                report[IS_MADE] = is_made
            else:
                plan[MISSES] += 2  # a grave miss: the goal may lie behind a wall
            if not is_made:
                self._sidestep(point, plan)
                return
            if plan[ERRAND] == MOVE:
                # Going on from a reached place, not from the nearest, rules out circles.
                start = plan[self._target].copy()
        self._go_on(start, point, goal, facts, plan, report, rng)

    def _go_on(
        self,
        start: np.ndarray,
        point: np.ndarray,
        goal: np.ndarray,
        facts: np.ndarray,
        plan: np.ndarray,
        report: np.ndarray,
        rng: np.random.Generator | None,
    ) -> None:
        """Sets the next errand, on a route from the place at `start`."""
        self._head_for_goal(self.graph, start, point, goal, facts, plan)

    def _is_made(self, point: np.ndarray, facts: np.ndarray, plan: np.ndarray) -> np.bool:
        """Whether the errand is done. At its goal, the level would not be deciding again."""
        if plan[ERRAND] == EVENT:
            return (plan[self._wanted] <= facts).all()
        is_near = length(plan[self._target] - point) <= 1
        is_reached = length(plan[self._subgoal] - point) <= 1.0001  # with some rounding
        return (plan[ERRAND] == MOVE) & (is_near | is_reached)

    def _head_for_goal(
        self,
        graph: SituationGraph,
        start: np.ndarray,
        point: np.ndarray,
        goal: np.ndarray,
        facts: np.ndarray,
        plan: np.ndarray,
    ) -> None:
        if len(graph.ends):
            hop = look_up(graph.to_place, graph.place_for(goal))[graph.node_at(start, facts)]
            if hop != NO_HOP:
                self._take_hop(graph, hop, point, plan)
                return
        plan[ERRAND] = FINISH
        self._aim(point, goal, PAST_GOAL, plan)

    def _take_hop(
        self, graph: SituationGraph, hop: np.ndarray, point: np.ndarray, plan: np.ndarray
    ) -> None:
        is_event = look_up(graph.is_event, hop)
        plan[ERRAND] = np.where(is_event, EVENT, MOVE)
        plan[SERIAL] = look_up(graph.serials, hop)
        plan[self._wanted] = look_up(graph.gained, hop)
        past = np.where(is_event, PAST_SPOT, PAST_PLACE)
        self._aim(point, look_up(graph.targets, hop), past, plan)

    def _aim(
        self, point: np.ndarray, target: np.ndarray, past: float | np.ndarray, plan: np.ndarray
    ) -> None:
        """Sets a subgoal that lies `past` a target."""
        distance = length(target - point)
        plan[self._target] = target
        plan[self._subgoal] = target + past * (target - point) / np.maximum(distance, 1e-6)
        plan[DISTANCE] = distance + past

    def _sidestep(self, point: np.ndarray, plan: np.ndarray) -> None:
        """Sets a subgoal to one side or behind, since the level below may be caught on a corner."""
        side = look_up(self._sidesteps, plan[MISSES].astype(int) % SIDESTEPS)
        is_ahead = (side * (plan[self._subgoal] - point)).sum() > 0
        plan[self._subgoal] = point + np.where(is_ahead, -side, side)
        plan[ERRAND] = FREE
        plan[MISSES] += 1


def _draw_sidesteps(dimensions: int) -> np.ndarray:
    """Offsets of 2 to 3.5 tolerances. Greedy acting has no generator, and must still vary them."""
    rng = np.random.default_rng(0)
    sides = rng.normal(size=(SIDESTEPS, dimensions))
    lengths = rng.uniform(2, 3.5, (SIDESTEPS, 1))
    return (lengths * sides / np.linalg.norm(sides, axis=1, keepdims=True)).astype(np.float32)


def length(offset: np.ndarray) -> np.ndarray:
    """The Euclidean length, in a form that export can trace."""
    return np.sqrt(np.square(offset).sum())
