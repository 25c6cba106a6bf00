"""The graph that actors search, with a node for each place in each situation."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from rl_coach_lite.agents.planner.directed.facts import as_keys, distinct
from rl_coach_lite.agents.planner.directed.search import costs_from
from rl_coach_lite.extending import LazyTable, Weights

NO_HOP = -1  # at the end of a route, and where there is none

# Costs, in spacings.
HUGE = 1e6  # more than that of any route
BLOCKED = 1000.0  # of a last resort
HOPEFUL = 2.0  # of a hop that is not proven, to a planner that looks for short cuts
DOUBTFUL = 20.0  # of the same, to one that does not
MISS = 5.0  # a hop that was missed n times costs this * (3^n - 1)
TREACHEROUS = 2.0  # entering a place from which n moves were missed costs this * n^2
CRASH = 100.0  # of passing right by a spot where episodes end

# What a miss counts for, if it was...
AT_A_DOOR = 3.0  # with a fact that holds now, and under which the hop was never crossed
ELSEWHERE = 0.4  # in another situation, for no such reason

MARGIN = 0.8  # tolerances: how far the danger of a spot reaches


class Edges(NamedTuple):
    """Each hop in each situation where it applies, with the nodes that it joins."""

    hops: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    costs: np.ndarray


class SituationGraph:
    """A published map, unfolded over the situations that some of the entries tell apart.

    Node `situation * places + place` is a place in a situation. A hop is proven in a situation if
    it has been crossed under each of its facts.

    Args:
        weights: The map.
        tracked: Whether each fact is about one of those entries.
        max_situations: It keeps so many, the latest seen.
        doubt: The further cost of a hop where it is not proven.
        distrust: And further, if that is for a fact that is known to matter.
    """

    def __init__(
        self,
        weights: Weights,
        tracked: np.ndarray,
        max_situations: int,
        doubt: float,
        distrust: float = 0,
    ) -> None:
        self._map = {name.removeprefix("map/"): array for name, array in weights.items()}
        self._tracked = tracked
        self._doubt = doubt
        self._distrust = distrust
        self.spacing = float(self._map["spacing"])
        self.centres = self._map["centres"]
        """The point of each place."""
        self.places = len(self.centres)
        self.situations = distinct(self._map["seen"] & tracked)[:max_situations]
        """The tracked facts of each situation."""
        self.nodes = len(self.situations) * self.places

        # Of each hop:
        self.serials = self._map["serial"].astype(np.float32)
        self.ends = self._map["end"]
        self.gained = self._map["gained"] & tracked
        self.is_event = self.gained.any(1)
        self.targets = np.where(self.is_event[:, None], self._map["spots"], self.centres[self.ends])

        self.to_place = LazyTable(self.places, self._hops_to_place)
        """By a place: each node's next hop towards it, in whichever situation is best."""
        self.to_node = LazyTable(self.nodes, lambda node: self._hops_to(np.array([node])))
        """By a node: each node's next hop towards it."""
        self._situation_numbers = self.situations.astype(np.float32)
        self._has_successes = self._map["successes"] > 0
        self._blame = self._blame_of_places()
        self._handicap = (0.15 * self.spacing**2 * self._blame.clip(max=4)).astype(np.float32)

    def place_at(self, point: np.ndarray) -> np.integer:
        """The place whose centre is nearest to a point. A treacherous one must be nearer."""
        squares = np.square(self.centres - point).sum(1)
        # A centre is always in its own place, or a route through that place would never go on.
        return (squares + self._handicap * (squares > 0)).argmin()

    def place_for(self, goal: np.ndarray) -> np.integer:
        """The place from which to make for a goal.

        Episodes end before they get to a fixed goal, so the nearest place may be behind a wall.
        Unless one is within reach of the goal, a place where episodes have succeeded is better.
        """
        squares = np.square(self.centres - goal).sum(1)
        has_served = self._has_successes & (squares < (3 * self.spacing) ** 2)
        squares = np.where(has_served, np.minimum(squares, 0.8 + 0.01 * squares), squares)
        return (squares + self._handicap).argmin()

    def node_at(self, point: np.ndarray, facts: np.ndarray) -> np.integer:
        """The node of the nearest place, in the situation that shares the most facts."""
        situation = (self._situation_numbers * facts).sum(1).argmax()
        return situation * self.places + self.place_at(point)

    def survey(self, node: int, surprise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The least surprise of a way from a node to each, and the cost of that way.

        `surprise` has a whole number for each node, which each unproven hop from it adds.
        """
        hops, starts, ends, costs = self.edges
        is_unproven = self._is_unproven(self._tracked)[starts // self.places, hops]
        costs = costs + HUGE * is_unproven * surprise[starts]  # one search gives both numbers
        totals = costs_from(np.array([node]), starts, ends, costs, self.nodes)[0]
        return np.divmod(np.nan_to_num(totals, posinf=HUGE - 1), HUGE)

    def route(self, node: int, next_hops: np.ndarray) -> list[int]:
        """The nodes from `node` on, by a row of `to_place` or `to_node`."""
        edges = self.edges
        is_taken = next_hops[edges.starts] == edges.hops
        successors = np.arange(self.nodes)
        successors[edges.starts[is_taken]] = edges.ends[is_taken]
        route = [int(node)]
        while successors[route[-1]] != route[-1]:
            route.append(int(successors[route[-1]]))
        return route

    @cached_property
    def edges(self) -> Edges:
        """Every move in every situation, and each event where it leads to a known situation."""
        costs = self._hop_costs()
        is_move = ~self._map["gained"].any(1)
        situations, hops = np.nonzero(np.broadcast_to(is_move, costs.shape))
        moves = self._edges(hops, situations, situations, costs)

        outcomes, is_known = self._outcomes
        is_possible = is_known & (outcomes != np.arange(len(outcomes))[:, None])
        situations, numbers = np.nonzero(is_possible[:, self._changes[1]])
        hops = np.flatnonzero(self.is_event)[numbers]
        after = outcomes[situations, self._changes[1][numbers]]
        events = self._edges(hops, situations, after, costs)

        # Events that differ only in untracked entries join the same nodes. The cheapest stays.
        order = np.argsort(events.costs, kind="stable")
        pairs = events.starts[order] * self.nodes + events.ends[order]
        kept = order[np.unique(pairs, return_index=True)[1]]
        return Edges(*(np.append(a, b[kept]) for a, b in zip(moves, events, strict=True)))

    def _edges(
        self, hops: np.ndarray, before: np.ndarray, after: np.ndarray, costs: np.ndarray
    ) -> Edges:
        starts = before * self.places + self._map["start"][hops]
        ends = after * self.places + self.ends[hops]
        return Edges(hops, starts, ends, costs[before, hops])

    def _hop_costs(self) -> np.ndarray:
        """What each hop costs in each situation."""
        starts = self.centres[self._map["start"]]
        way = np.linalg.norm(self.targets - starts, axis=1)
        way += np.linalg.norm(self.centres[self.ends] - self.targets, axis=1)
        way /= self.spacing
        # The path of a long hop may have bent round a corner.
        costs = (0.1 + way * np.maximum(1, way / 2)) * (1 + 1 / self._map["crossings"].clip(1))
        costs += TREACHEROUS * np.square(self._blame.clip(max=8))[self.ends]

        crash_risk = self._closeness(self._map["crash_spots"]) * self._map["crash_odds"][:, None]
        costs += CRASH * crash_risk.max(0, initial=0)[self.ends]

        costs = costs + self._doubt * self._is_unproven(self._tracked)
        costs += self._distrust * self._is_unproven(self._map["relevant"])
        return costs + MISS * (3 ** self._misses() - 1)

    def _is_unproven(self, facts: np.ndarray) -> np.ndarray:
        """For each situation and hop, whether it was never crossed under one of these facts."""
        never = (facts & ~self._map["proven"]).astype(np.float32)
        return self._situation_numbers @ never.T > 0

    def _blame_of_places(self) -> np.ndarray:
        """For each place, the missed moves from it that no fact explains.

        They are many where a place lies so near a wall that it seems reached from behind it.
        """
        missed = self._map["missed"]
        suspects = self._map["miss_facts"] & ~self._map["proven"][missed] & self._map["relevant"]
        weights = self._map["miss_weights"] * ~suspects.any(1) * ~self._map["gained"][missed].any(1)
        return np.bincount(self._map["start"][missed], weights, self.places)

    def _misses(self) -> np.ndarray:
        """The misses of each hop that count in each situation."""
        missed = self._map["missed"]
        facts = self._map["miss_facts"] & self._tracked
        suspects = facts & ~self._map["proven"][missed]
        is_same = self._situation_numbers @ ~facts.T == 0
        shares_suspect = self._situation_numbers @ suspects.T > 0
        counts = np.where(
            suspects.any(1), AT_A_DOOR * shares_suspect, np.where(is_same, 1, ELSEWHERE)
        )
        counts *= self._map["miss_weights"]
        return np.array([np.bincount(missed, row, len(self.ends)) for row in counts], float)

    @cached_property
    def _changes(self) -> tuple[np.ndarray, np.ndarray]:
        """An example of each kind of change among the events, and each event's kind."""
        events = np.flatnonzero(self.is_event)
        changed = np.hstack([self._map["lost"][events] & self._tracked, self.gained[events]])
        _, examples, kinds = np.unique(as_keys(changed), return_index=True, return_inverse=True)
        return events[examples], kinds

    @cached_property
    def _outcomes(self) -> tuple[np.ndarray, np.ndarray]:
        """The situation most like the one after each change in each, and whether it is that one."""
        lost = self._map["lost"][self._changes[0]] & self._tracked
        gained = self.gained[self._changes[0]]
        before = self.situations[:, None]
        applies = (before | ~lost).all(2, keepdims=True)
        after = np.where(applies, before & ~lost | gained, before)
        # What the change gains matters more than all else.
        likeness = (after + len(self._tracked) * (gained & applies)) @ self._situation_numbers.T
        outcomes = likeness.argmax(2)
        return outcomes, (self.situations[outcomes] == after).all(2)

    @cached_property
    def _event_risk(self) -> np.ndarray:
        """For each kind of change, a guess at the chance that passing each place sets it off."""
        risk = np.zeros((len(self._changes[0]), self.places))
        closeness = self._closeness(self._map["spots"][self.is_event])
        for kind in range(len(risk)):
            risk[kind] = 0.5 * closeness[self._changes[1] == kind].max(0)
        return risk

    def _closeness(self, spots: np.ndarray) -> np.ndarray:
        """For each spot and place: 1 if they coincide, and near 0 beyond twice the margin."""
        squares = np.zeros((len(spots), self.places), np.float32)
        for axis in range(spots.shape[1]):
            squares += np.square(spots[:, [axis]] - self.centres[:, axis])
        return np.exp(-np.minimum(squares / MARGIN**2, 30))

    def _hops_to_place(self, place: int) -> np.ndarray:
        return self._hops_to(np.arange(place, self.nodes, self.places))

    def _hops_to(self, targets: np.ndarray) -> np.ndarray:
        """Each node's next hop to the nearest of some nodes, keeping clear of harmful events."""
        hops, starts, ends, costs = self.edges
        left = costs_from(targets, ends, starts, costs, self.nodes, min_only=True)
        if self.is_event.any():
            costs = costs + self._expected_harm(left)[ends]
            left = costs_from(targets, ends, starts, costs, self.nodes, min_only=True)

        is_best = np.isfinite(left[starts]) & (left[ends] + costs == left[starts])
        next_hops = np.full(self.nodes, NO_HOP, np.int32)
        next_hops[starts[is_best]] = hops[is_best]
        return next_hops

    def _expected_harm(self, left: np.ndarray) -> np.ndarray:
        """For each node, how much an event that is set off by accident adds to the cost `left`."""
        left = np.minimum(left, 1e9).reshape(-1, self.places)
        harm = (left[self._outcomes[0]] - left[:, None]).clip(0, BLOCKED)
        return (harm * self._event_risk).sum(1).ravel()
