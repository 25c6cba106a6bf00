"""Finds a start, a goal and a path between them on a user's map."""

import cmath
import itertools
import math
from collections import deque
from collections.abc import Sequence

import cv2
import numpy as np

from rl_coach_lite.core.errors import InputError
from rl_coach_lite.tasks.robot.costmap import FREE, Costmap
from rl_coach_lite.tasks.robot.tricycle import footprint
from rl_coach_lite.tasks.robot.worlds import World

CLEARANCE = 0.45  # metres from the path to any obstacle: half the robot's width, and a little
GRID = 0.12  # the search's spacing
SHORTEST, LONGEST = 2.0, 10.0  # of a random trip, in moves times their spacing
ATTEMPTS = 200
Node = tuple[int, int]
_MOVES = sorted(itertools.product((-1, 0, 1), repeat=2), key=np.count_nonzero)[1:]


class Routes:
    """A path keeps clear of obstacles, but the long robot may not get round its every corner."""

    def __init__(
        self, costmap: Costmap, start: Sequence[float] | None, goal: Sequence[float] | None
    ) -> None:
        self._costmap, self._stride = costmap, max(round(GRID / costmap.cell), 1)
        free = np.pad(costmap.cells == FREE, 1).astype(np.uint8)
        room = cv2.distanceTransform(free, cv2.DIST_L2, 5)[1:-1, 1:-1] * costmap.cell
        self._nodes = np.argwhere(room[:: self._stride, :: self._stride] >= CLEARANCE)
        self._open = {(row, column) for row, column in self._nodes.tolist()}
        if not self._open:
            raise InputError(
                f"The map has no space {2 * CLEARANCE:g} m wide at {costmap.cell:g} m a pixel. "
                "Check its resolution, and that free space is white."
            )
        self._ends = [self._checked("start", start), self._checked("goal", goal)]
        self._only: World | None = None
        if start and goal:
            self._only = self.draw(np.random.default_rng(0))

    def draw(self, rng: np.random.Generator) -> World:
        if self._only:
            return self._only
        start, goal = self._ends
        for _ in range(1 if start and goal else ATTEMPTS):
            path = self._path(rng)
            if len(path) < 2:
                continue
            near = min(5, len(path) - 1)
            first = start[1] if start else cmath.phase(path[near] - path[0])
            last = goal[1] if goal else cmath.phase(path[-1] - path[-1 - near])
            poses = (path[0], first), (path[-1], last)
            if not any(self._costmap.blocks(footprint(*pose)) for pose in poses):
                return World(self._costmap, path, (first, last))
        trip = "from the start to the goal" if start and goal else f"of {SHORTEST:g} m or more"
        raise InputError(f"The map has no route {trip} that is wide enough for the robot.")

    def _checked(self, name: str, pose: Sequence[float] | None) -> tuple[complex, float] | None:
        if pose is None:
            return None
        point, heading = complex(*pose[:2]), pose[2]
        if self._costmap.blocks(footprint(point, heading)):
            raise InputError(f"At the {name} {pose}, the robot is in an obstacle or off the map.")
        return point, heading

    def _path(self, rng: np.random.Generator) -> np.ndarray:
        """Searches outward from a given end, or from a random start."""
        start, goal = self._ends
        given = start or goal
        root = self._nearest(given[0]) if given else tuple(rng.choice(self._nodes).tolist())
        spacing = self._stride * self._costmap.cell
        if start and goal:
            target = self._nearest(goal[0])
            found = self._search(root, math.inf, target)
            ends = list({target} & found.keys())
        else:
            found = self._search(root, LONGEST / spacing, None)
            ends = [node for node, (_, moves) in found.items() if moves * spacing >= SHORTEST]
        if not ends:
            return np.zeros(0, complex)
        nodes = [ends[rng.integers(len(ends))]]
        while nodes[-1] != root:
            nodes.append(found[nodes[-1]][0])
        points = self._points(np.array(nodes if goal and not start else nodes[::-1]))
        return np.array([*(start or ())[:1], *points, *(goal or ())[:1]])

    def _search(self, root: Node, most: float, target: Node | None) -> dict[Node, tuple[Node, int]]:
        """Breadth first: the node before each one, and its number of moves."""
        found, queue = {root: (root, 0)}, deque([root])
        while queue and target not in found and (moves := found[queue[0]][1]) < most:
            row, column = node = queue.popleft()
            for down, right in _MOVES:
                if (other := (row + down, column + right)) in self._open and other not in found:
                    found[other] = node, moves + 1
                    queue.append(other)
        return found

    def _points(self, nodes: np.ndarray) -> np.ndarray:
        return self._costmap.to_points(self._stride * (nodes[:, 1] + 1j * nodes[:, 0]))

    def _nearest(self, point: complex) -> Node:
        points = self._points(self._nodes)
        for index in np.abs(points - point).argsort()[:ATTEMPTS]:
            if not self._costmap.blocks(np.array([point, points[index]])):  # a wall between
                return tuple(self._nodes[index].tolist())
        raise InputError(
            f"The map has no route from ({point.real:g}, {point.imag:g}) that is wide enough."
        )
