"""Finds a start, a goal and a path between them on a user's map."""

import cmath
import itertools
import math
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from rl_coach_lite.core.errors import InputError
from rl_coach_lite.environments.costmap import FREE, Costmap
from rl_coach_lite.tasks.robot.tricycle import footprint
from rl_coach_lite.tasks.robot.worlds import World

CLEARANCE = 0.45  # metres from the path to any obstacle: half the robot's width, and a little
GRID = 0.12  # metres between the nodes of the search
SHORTEST_TRIP = 2.0  # of a random one, in moves times their spacing
LONGEST_TRIP = 10.0
TRIES = 200
HEADING_SPAN = 5  # the moves over which a path's first and last headings are taken
Node = tuple[int, int]  # a row and a column of the search's grid
_MOVES = sorted(itertools.product((-1, 0, 1), repeat=2), key=np.count_nonzero)[1:]  # straight first


class Pose(NamedTuple):
    """A place on the map, and the direction that the robot faces there."""

    point: complex
    heading: float


class Visit(NamedTuple):
    """How the search came to a node."""

    previous: Node
    moves: int


class RouteFinder:
    """Draws trips on a map, between the ends that are given and random ones.

    A path keeps clear of obstacles, but the long robot may not get round its every corner.
    """

    def __init__(
        self, costmap: Costmap, start: Sequence[float] | None, goal: Sequence[float] | None
    ) -> None:
        self._costmap = costmap
        self._stride = max(round(GRID / costmap.cell), 1)  # cells between nodes
        free = np.pad(costmap.cells == FREE, 1).astype(np.uint8)
        clearance = cv2.distanceTransform(free, cv2.DIST_L2, 5)[1:-1, 1:-1] * costmap.cell
        self._nodes = np.argwhere(clearance[:: self._stride, :: self._stride] >= CLEARANCE)
        self._node_set = {(row, column) for row, column in self._nodes.tolist()}
        if not self._node_set:
            raise InputError(
                f"The map has no space {2 * CLEARANCE:g} m wide at {costmap.cell:g} m a pixel. "
                "Check its resolution, and that free space is white."
            )
        self._start = self._checked_pose("start", start)
        self._goal = self._checked_pose("goal", goal)
        self._only_world: World | None = None
        if start and goal:
            self._only_world = self.draw(np.random.default_rng(0))

    def draw(self, rng: np.random.Generator) -> World:
        """The map with one trip on it."""
        if self._only_world:
            return self._only_world
        has_both_ends = bool(self._start and self._goal)
        for _ in range(1 if has_both_ends else TRIES):
            path = self._draw_path(rng)
            if len(path) < 2:
                continue
            span = min(HEADING_SPAN, len(path) - 1)
            start = self._start or Pose(path[0], cmath.phase(path[span] - path[0]))
            goal = self._goal or Pose(path[-1], cmath.phase(path[-1] - path[-1 - span]))
            if self._fits(start) and self._fits(goal):
                return World(self._costmap, path, start.heading, goal.heading)
        trip = "from the start to the goal" if has_both_ends else f"of {SHORTEST_TRIP:g} m or more"
        raise InputError(f"The map has no route {trip} that is wide enough for the robot.")

    def _fits(self, pose: Pose) -> bool:
        return not self._costmap.blocks(footprint(pose.point, pose.heading))

    def _checked_pose(self, name: str, given: Sequence[float] | None) -> Pose | None:
        if given is None:
            return None
        x, y, heading = given
        pose = Pose(complex(x, y), heading)
        if not self._fits(pose):
            raise InputError(f"At the {name} {given}, the robot is in an obstacle or off the map.")
        return pose

    def _draw_path(self, rng: np.random.Generator) -> np.ndarray:
        """Searches outward from a given end, or from a random start. Empty if no way is found."""
        start = self._start
        goal = self._goal
        if given_end := start or goal:
            root = self._nearest_node(given_end.point)
        else:
            root = tuple(rng.choice(self._nodes).tolist())
        if start and goal:
            target = self._nearest_node(goal.point)
            visits = self._search(root, math.inf, target)
            ends = [target] if target in visits else []
        else:
            spacing = self._stride * self._costmap.cell
            visits = self._search(root, LONGEST_TRIP / spacing, None)
            ends = [node for node in visits if visits[node].moves * spacing >= SHORTEST_TRIP]
        if not ends:
            return np.zeros(0, complex)

        nodes = [ends[rng.integers(len(ends))]]
        while nodes[-1] != root:
            nodes.append(visits[nodes[-1]].previous)
        root_is_goal = goal and not start
        if not root_is_goal:
            nodes.reverse()
        points = list(self._points(np.array(nodes)))
        if start:
            points.insert(0, start.point)
        if goal:
            points.append(goal.point)
        return np.array(points)

    def _search(self, root: Node, most_moves: float, target: Node | None) -> dict[Node, Visit]:
        """Visits the nodes breadth first, until it finds `target` or has made `most_moves`."""
        visits = {root: Visit(root, 0)}
        queue = deque([root])
        while queue and target not in visits:
            node = queue.popleft()
            if visits[node].moves >= most_moves:
                break
            onward = Visit(node, visits[node].moves + 1)
            row, column = node
            for down, right in _MOVES:
                neighbour = (row + down, column + right)
                if neighbour in self._node_set and neighbour not in visits:
                    visits[neighbour] = onward
                    queue.append(neighbour)
        return visits

    def _points(self, nodes: np.ndarray) -> np.ndarray:
        return self._costmap.to_points(self._stride * (nodes[:, 1] + 1j * nodes[:, 0]))

    def _nearest_node(self, point: complex) -> Node:
        """The nearest one that has no wall between it and `point`."""
        points = self._points(self._nodes)
        for index in np.abs(points - point).argsort()[:TRIES]:
            if not self._costmap.blocks(np.array([point, points[index]])):
                return tuple(self._nodes[index].tolist())
        raise InputError(
            f"The map has no route from ({point.real:g}, {point.imag:g}) that is wide enough."
        )
