"""The planner's actor. In training, each episode heads for the goal or explores."""

from functools import cached_property

import numpy as np

from rl_coach_lite.agents.planner.directed.facts import Facts
from rl_coach_lite.agents.planner.directed.follower import (
    ERRAND,
    EXPLORED_PLACE,
    FIRST_FACT,
    FREE,
    MISSES,
    PURPOSE,
    RouteFollower,
    length,
)
from rl_coach_lite.agents.planner.directed.frontier import Frontier
from rl_coach_lite.agents.planner.directed.routes import HOPEFUL, NO_HOP, SituationGraph
from rl_coach_lite.agents.planner.directed.tracking import facts_for_acting

# The purposes. Greedy acting always heads for the goal by proven hops.
UNDECIDED = 0
TO_GOAL = 1
TO_GOAL_HOPEFULLY = 2  # also by hops that are not proven, which finds short cuts
TO_FRONTIER = 3
PROBING = 4

PATIENCE = 6  # misses, after which a training episode gives up its purpose


class DirectedActor(RouteFollower):
    """Follows routes to the goal, and in training also explores from the frontier."""

    def __init__(self, dimensions: int, facts: Facts, explore: float, max_situations: int) -> None:
        super().__init__(dimensions, facts, max_situations)
        self._explore = explore

    def _forget_graphs(self) -> None:
        super()._forget_graphs()
        self.__dict__.pop("_hopeful_graph", None)
        self.__dict__.pop("_frontier", None)

    @cached_property
    def _hopeful_graph(self) -> SituationGraph:
        tracked = facts_for_acting(self._weights, self._facts)
        return SituationGraph(self._weights, tracked, self._max_situations, HOPEFUL)

    @cached_property
    def _frontier(self) -> Frontier:
        return Frontier(self._weights, self._facts, self._max_situations)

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
        """Follows the training episode's purpose, and chooses the next when that is over."""
        if rng is None:
            super()._go_on(start, point, goal, facts, plan, report, rng)
            return
        frontier = self._frontier
        graph = frontier.graph
        if not len(graph.ends):
            self._probe(point, plan, rng)
            return

        if plan[PURPOSE] == UNDECIDED:
            gap = length(graph.centres[graph.place_for(goal)] - goal)
            if gap < 3 * graph.spacing and rng.random() >= self._explore:
                plan[PURPOSE] = rng.choice([TO_GOAL, TO_GOAL_HOPEFULLY])
            else:
                self._choose_frontier(start, facts, plan, report, rng)
        elif plan[MISSES] >= PATIENCE or (
            plan[PURPOSE] == PROBING and not frontier.probes_again(start, facts, rng)
        ):
            self._choose_frontier(start, facts, plan, report, rng)

        if plan[PURPOSE] in (TO_GOAL, TO_GOAL_HOPEFULLY):
            chosen = self.graph if plan[PURPOSE] == TO_GOAL else self._hopeful_graph
            self._head_for_goal(chosen, start, point, goal, facts, plan)
            return
        if plan[PURPOSE] == TO_FRONTIER:
            end = graph.node_at(plan[self._frontier_point], plan[self._frontier_facts])
            hop = graph.to_node[int(end)][graph.node_at(start, facts)]
            if hop != NO_HOP:
                self._take_hop(graph, hop, point, plan)
                return
        if np.isnan(report[EXPLORED_PLACE]):
            report[EXPLORED_PLACE] = graph.place_at(start)
            report[FIRST_FACT:] = facts
        plan[PURPOSE] = PROBING
        self._probe(point, plan, rng)

    def _probe(self, point: np.ndarray, plan: np.ndarray, rng: np.random.Generator) -> None:
        plan[ERRAND] = FREE
        self._aim(point, self._frontier.draw_probe(point, rng), 0, plan)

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
