"""A route as it is drawn: in one part for each situation that it leads through."""

import itertools

import numpy as np

from rl_coach_lite.agents.planner.directed.facts import Facts
from rl_coach_lite.agents.planner.directed.routes import BLOCKED, SituationGraph
from rl_coach_lite.extending import Sketch

ANY_VALUE = "*"  # of an entry that the planner has not found to matter


def sketch_route(
    graph: SituationGraph, facts: Facts, point: np.ndarray, holding: np.ndarray, goal: np.ndarray
) -> Sketch:
    """The route to `goal` from `point`, at which the facts `holding` hold."""
    if not len(graph.ends):
        return Sketch(np.zeros((0, 2, len(point))), np.array([point, goal]), _name(facts, holding))
    next_hops = graph.to_place[int(graph.place_for(goal))]
    route = graph.route(int(graph.node_at(point, holding)), next_hops)

    situations = [route[0] // graph.places]
    paths = [[point]]
    for node, successor in itertools.pairwise(route):
        target = graph.targets[next_hops[node]]
        paths[-1].append(target)
        if successor // graph.places != situations[-1]:
            situations.append(successor // graph.places)
            paths.append([target])
    paths[-1].append(goal)

    first, *later = (
        Sketch(_moves(graph, situation), np.array(path), _name(facts, graph.situations[situation]))
        for situation, path in zip(situations, paths, strict=True)
    )
    return first._replace(later=tuple(later))


def _moves(graph: SituationGraph, situation: int) -> np.ndarray:
    """The two ends of each move that is known to work in a situation, in either direction."""
    edges = graph.edges
    nodes = np.column_stack([edges.starts, edges.ends])
    is_open = (nodes // graph.places == situation).all(1) & (edges.costs < BLOCKED)
    places = np.sort(nodes[is_open] % graph.places, axis=1)
    return graph.centres[np.unique(places, axis=0)]


def _name(facts: Facts, holding: np.ndarray) -> str:
    """The value of each of a situation's entries, such as "1 0 *". Empty if it has none."""
    values = [ANY_VALUE] * facts.entries.max()
    for fact in np.flatnonzero(holding * facts.entries):
        values[facts.entries[fact] - 1] = f"{facts.values[fact]:g}"
    return " ".join(values)
