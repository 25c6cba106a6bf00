"""The actor that follows routes through places and situations, hop by hop."""

from functools import cached_property

import numpy as np

from rl_coach_lite.agents.planner.directed.facts import Facts
from rl_coach_lite.agents.planner.directed.frontier import Frontier
from rl_coach_lite.agents.planner.directed.mapping import check_map
from rl_coach_lite.agents.planner.directed.routes import BLOCKED, NO_HOP, SituationGraph
from rl_coach_lite.agents.planner.directed.sketching import sketch_route
from rl_coach_lite.extending import Decision, Inputs, Sketch, Weights, look_up

# The first columns of the actor's state. Points and facts follow.
PURPOSE = 0
ERRAND = 1
SERIAL = 2  # of the hop that the level below is on
DISTANCE = 3  # to the subgoal, when it was last handed down
MISSES = 4  # since the purpose was chosen
FIRST_POINT = 5

# The purposes. Greedy acting always heads for the goal by proven hops.
UNDECIDED = 0
TO_GOAL = 1
TO_GOAL_HOPEFULLY = 2  # also by hops that are not proven, which finds short cuts
TO_FRONTIER = 3
PROBING = 4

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
PROGRESS = 0.1  # a level that has come this much nearer is slow, and not stuck

SIDESTEPS = 64  # different ones, after which they repeat
PATIENCE = 4  # misses, after which a training episode gives up its purpose
PROBE_AGAIN = 0.6  # the chance that a probe is followed by another


class DirectedActor:
    """Hands down the next hop on the way to the goal, or explores from the frontier."""

    def __init__(self, dimensions: int, facts: Facts, explore: float, max_situations: int) -> None:
        self._dimensions = dimensions
        self._facts = facts
        self._explore = explore
        self._max_situations = max_situations
        ends = np.cumsum([FIRST_POINT, dimensions, dimensions, dimensions, len(facts), len(facts)])
        columns = [slice(*pair) for pair in zip(ends[:-1].tolist(), ends[1:].tolist(), strict=True)]
        self._target, self._subgoal, self._frontier_point, self._frontier_facts = columns[:4]
        self._wanted = columns[4]  # the facts that an event should gain
        self.state = int(ends[-1])
        self.extras = FIRST_FACT + len(facts)
        self._sidesteps = _draw_sidesteps(dimensions)
        self._weights: Weights = {}

    def load(self, weights: Weights, steps: int) -> None:
        """Takes a published map. The routes found in it last until there is another."""
        if weights is self._weights:
            return
        check_map(weights, self._dimensions, self._facts)
        self._weights = weights
        self.graph = SituationGraph(weights, weights["map/relevant"], self._max_situations, BLOCKED)
        self.__dict__.pop("_frontier", None)

    @cached_property
    def _frontier(self) -> Frontier:
        return Frontier(self._weights, self._facts, self._max_situations)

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
        start = point
        if plan[ERRAND] != FREE:
            distance = _length(plan[self._subgoal] - point)
            is_made = self._is_made(point, facts, plan)
            if not is_made and 1 < distance < plan[DISTANCE] - PROGRESS:
                plan[DISTANCE] = distance
                return
            if plan[ERRAND] != FINISH:
                report[TRIED_SERIAL] = plan[SERIAL]
                report[IS_MADE] = is_made
            if not is_made:
                self._sidestep(point, plan)
                return
            if plan[ERRAND] == MOVE:
                # Going on from a reached place, not from the nearest, rules out circles.
                start = plan[self._target].copy()

        if rng is None:
            self._head_for_goal(self.graph, start, point, goal, facts, plan)
        else:
            self._train(start, point, goal, facts, plan, report, rng)

    def _is_made(self, point: np.ndarray, facts: np.ndarray, plan: np.ndarray) -> np.ndarray:
        """Whether the errand is done. At its goal, the level would not be deciding again."""
        if plan[ERRAND] == EVENT:
            return (plan[self._wanted] <= facts).all()
        is_near = _length(plan[self._target] - point) <= 1
        is_reached = _length(plan[self._subgoal] - point) <= 1.0001  # with some rounding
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
            hop = look_up(graph.to_place, graph.place_at(goal))[graph.node_at(start, facts)]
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
        distance = _length(target - point)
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

    def _train(
        self,
        start: np.ndarray,
        point: np.ndarray,
        goal: np.ndarray,
        facts: np.ndarray,
        plan: np.ndarray,
        report: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        """Follows the training episode's purpose, and chooses the next when that is over."""
        frontier = self._frontier
        graph = frontier.graph
        if not len(graph.ends):
            plan[ERRAND] = FREE
            plan[self._subgoal] = frontier.draw_probe(point, rng)
            return

        if plan[PURPOSE] == UNDECIDED:
            gap = _length(graph.centres[graph.place_at(goal)] - goal)
            if gap < 2 * graph.spacing and rng.random() >= self._explore:
                plan[PURPOSE] = rng.choice([TO_GOAL, TO_GOAL_HOPEFULLY])
            else:
                self._choose_frontier(point, facts, plan, report, rng)
        elif plan[MISSES] >= PATIENCE or (plan[PURPOSE] == PROBING and rng.random() > PROBE_AGAIN):
            self._choose_frontier(point, facts, plan, report, rng)

        if plan[PURPOSE] in (TO_GOAL, TO_GOAL_HOPEFULLY):
            chosen = self.graph if plan[PURPOSE] == TO_GOAL else graph
            self._head_for_goal(chosen, start, point, goal, facts, plan)
            return
        if plan[PURPOSE] == TO_FRONTIER:
            end = graph.node_at(plan[self._frontier_point], plan[self._frontier_facts])
            hop = graph.to_node[int(end)][graph.node_at(start, facts)]
            if hop != NO_HOP:
                self._take_hop(graph, hop, point, plan)
                return
        if np.isnan(report[EXPLORED_PLACE]):
            report[EXPLORED_PLACE] = graph.place_at(point)
            report[FIRST_FACT:] = facts
        plan[PURPOSE] = PROBING
        plan[ERRAND] = FREE
        plan[self._subgoal] = frontier.draw_probe(point, rng)

    def _choose_frontier(
        self,
        point: np.ndarray,
        facts: np.ndarray,
        plan: np.ndarray,
        report: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        """Draws a node to explore from. That counts as a try, in case the agent never arrives."""
        graph = self._frontier.graph
        start = int(graph.node_at(point, facts))
        node = self._frontier.draw_node(start, plan[PURPOSE] != UNDECIDED, rng)
        situation, place = divmod(node, graph.places)
        plan[PURPOSE] = TO_FRONTIER
        plan[self._frontier_point] = graph.centres[place]
        plan[self._frontier_facts] = graph.situations[situation]
        plan[MISSES] = 0
        report[EXPLORED_PLACE] = place
        report[FIRST_FACT:] = graph.situations[situation]


def _draw_sidesteps(dimensions: int) -> np.ndarray:
    """Offsets of 1.5 to 3 tolerances. Greedy acting has no generator, and must still vary them."""
    rng = np.random.default_rng(0)
    sides = rng.normal(size=(SIDESTEPS, dimensions))
    lengths = rng.uniform(1.5, 3, (SIDESTEPS, 1))
    return (lengths * sides / np.linalg.norm(sides, axis=1, keepdims=True)).astype(np.float32)


def _length(offset: np.ndarray) -> np.ndarray:
    return np.sqrt(np.square(offset).sum())
