"""Worlds with the observations of KeyMaze-v0, but other walls, rules and bodies.

`-lvl benchmarks/workloads/puzzles.py:make --env-arg name=toggles` gives one of `WORLDS`. They share
no code with the built-in task.

A map's odd rows and columns are floor cells. The even ones lie between those, and are `wall` thick,
which may be 0. On the floor, "S" is a start, "G" a goal and "X" a pit that ends the episode. "a" to
"f" are keys, "t" and "u" toggle, "z" is a trap that cannot be undone, and digits toggle entries
that do nothing. Between cells, an arrow is a one-way door, and a letter is a door of `DOORS`.
"""

import math

import gymnasium
import numpy as np
from gymnasium import spaces

RADIUS = 0.45  # of the goal
ARROWS = {">": (0, 1), "<": (0, -1), "v": (1, 1), "^": (1, -1)}  # the axis and the sign
DOORS = {
    **{key.upper(): lambda on, key=key: key in on for key in "abcdeftu"},
    "N": lambda on: "t" not in on,
    "M": lambda on: "u" not in on,
    "Z": lambda on: "z" not in on,
    "&": lambda on: {"a", "b", "c"} <= on,
}


class Puzzle(gymnasium.Env):
    """A point in a map. Lengths are in cells, and are observed in units of 1 / `scale` cells."""

    def __init__(
        self,
        rows,
        *,
        wall=0.2,
        speed=0.1,
        grip=1.0,
        slip=0.0,
        pad=0.4,
        scale=1.0,
        roams=False,
        one_hand=False,
    ):
        self.rows = [row.strip() for row in rows.strip().splitlines()]
        self.wall = wall
        self.speed = speed
        self.grip = grip  # 1 for no momentum
        self.slip = slip  # noise on the action
        self.pad = pad  # the radius of keys and switches
        self.scale = scale
        self.roams = roams  # whether a goal may be any plain cell, and a start any "S"
        self.one_hand = one_hand  # whether a key replaces the one that is held
        self.entries = sorted(set(rows) & set("abcdeftuz0123456789"))
        place = spaces.Box(-np.inf, np.inf, (2,))
        self.observation_space = spaces.Dict(
            observation=place,
            achieved_goal=place,
            desired_goal=place,
            situation=spaces.MultiBinary(len(self.entries)),
        )
        self.action_space = spaces.Box(-1, 1, (2,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.point = self._draw("S")
        self.goal = self._draw("G." if self.roams else "G")
        self.velocity = [0.0, 0.0]
        self.on = set()
        self.standing_on = ""
        return self._observe(), {}

    def step(self, action):
        for axis in (0, 1):
            wanted = min(max(float(action[axis]), -1), 1)
            if self.slip:
                wanted += self.slip * self.np_random.normal()
            self.velocity[axis] += self.grip * (self.speed * wanted - self.velocity[axis])
            self._slide(axis)

        column, row = map(self._index, self.point)
        cell = self.rows[row][column]
        is_on_pad = math.dist(self.point, self._centre(column, row)) <= self.pad
        pad = cell if is_on_pad and cell in self.entries else ""
        if pad and pad != self.standing_on:
            if pad not in "abcdefz":
                self.on ^= {pad}
            else:
                self.on = {pad} if self.one_hand else self.on | {pad}
        self.standing_on = pad

        solved = math.dist(self.point, self.goal) <= RADIUS
        return self._observe(), float(solved), solved or cell == "X", False, {"is_success": solved}

    def compute_reward(self, achieved_goal, desired_goal, info):
        return 1.0 * (np.linalg.norm(achieved_goal - desired_goal, axis=-1) <= RADIUS * self.scale)

    def _slide(self, axis):
        """Moves along one axis, unless anything on the way is shut."""
        moved = self.point[axis] + self.velocity[axis]
        index = [self._index(length) for length in self.point]
        last = self._index(moved)
        sign = 1 if last > index[axis] else -1
        while index[axis] != last:
            index[axis] += sign
            cell = self.rows[index[1]][index[0]]
            is_shut = cell in DOORS and not DOORS[cell](self.on)
            if cell == "#" or is_shut or ARROWS.get(cell) == (axis, -sign):
                self.velocity[axis] = 0.0
                return
        self.point[axis] = moved

    def _index(self, length):
        cells, rest = divmod(length, 1 + self.wall)
        return 2 * int(cells) + (rest >= self.wall)

    def _centre(self, column, row):
        return [index // 2 * (1 + self.wall) + self.wall + 0.5 for index in (column, row)]

    def _draw(self, kinds):
        cells = [
            (column, row)
            for row in range(1, len(self.rows), 2)
            for column in range(1, len(self.rows[row]), 2)
            if self.rows[row][column] in kinds
        ]
        centre = self._centre(*cells[self.np_random.integers(len(cells))])
        return (centre + self.np_random.uniform(-0.3, 0.3, 2)).tolist()

    def _observe(self):
        vectors = np.array([self.velocity, self.point, self.goal], np.float32) * self.scale
        return {
            "observation": vectors[0],
            "achieved_goal": vectors[1],
            "desired_goal": vectors[2],
            "situation": np.array([entry in self.on for entry in self.entries], np.int8),
        }


FIVE_KEYS = """
###################
#S....#c..#.....#e#
#####.###.#.###.#.#
#a..#.B...#.#d#...#
###.#.#####.#.###D#
#.....C.....#.....#
#A#######.#######.#
#.......#.........#
#######.#E#########
#b......#........G#
###################
"""
ROOMS = """
###################
#S.S.S#.....#....b#
#.....#.....#.....#
#S.S.SA...........#
#.....#.....#.....#
#a.S.S#.....#.....#
###B###########C###
#.....#.....#.....#
#.....#.....#.....#
#.....#...........#
#.....#.....#.....#
#c....#G....#.....#
###################
"""
TOGGLES = """
#################
#S....#..u#....G#
#.....#...#.....#
#.....T...#.....#
#.....#...#.....#
#t....#...#.....#
###N#########U###
#.......#.......#
#.......#######T#
#.......A.......#
#.......#.......#
#a......#t......#
#################
"""
ONE_WAY = """
###################
#S....>.....#....a#
#.###.#####.#.###.#
#.#...#...#.>.#...#
#.#v###.#.#####v###
#.#...#.#.<.......#
#.#####.#^#######A#
#.<.....#b#.......#
#B#######.#.#######
#......G#.........#
###################
"""
TRAPS = """
#################
#S...z......#..a#
#...........#...#
#..z...z........#
#...........#...#
#...........#z..#
###A#############
#......X......#G#
#.............#Z#
#..z.....X......#
#.............#.#
#....X........#.#
#################
"""
SWITCHES = """
###################
#S...0#..3..#6...b#
#.....#.....#.....#
#1....A....4...7..#
#.....#.....#.....#
#a...2#5....#....8#
###B###########C###
#....9#.....#.....#
#.....#.....#.....#
#.....#...........#
#.....#.....#.....#
#c....#G....#.....#
###################
"""
ANY_ORDER = """
###################
#a..#.......#....b#
###.#.#####.#.#####
#.....#..G#.......#
#.#####...#######.#
#.#d..#...&...#..S#
#.###.#######.#.###
#.....#c....#.....#
#.#########.#####.#
#.................#
###################
"""
ONE_HAND = """
###############
#a.S....#b....#
#.......#.....#
#.......A.....#
#B###########.#
#.....#c....#.#
#.....#####.#.#
#.....#G..C.B.#
###############
"""

# Each world's map, its time limit, and its body.
WORLDS = {
    "five_keys": (FIVE_KEYS, 2500, {"wall": 1.0, "speed": 0.15, "grip": 0.5}),
    "thin_walls": (FIVE_KEYS, 2000, {"wall": 0.0}),
    "short_episodes": (ROOMS, 700, {}),
    "random_goals": (ROOMS, 1500, {"wall": 0.1, "roams": True, "slip": 0.3}),
    "toggles": (TOGGLES, 1500, {"wall": 0.3, "grip": 0.4}),
    "one_way": (ONE_WAY, 1500, {"speed": 0.15}),
    "traps": (TRAPS, 1000, {"wall": 0.4}),
    "ten_switches": (SWITCHES, 2000, {"wall": 0.3}),
    "any_order": (ANY_ORDER, 2000, {"wall": 0.5, "speed": 0.2, "grip": 0.15, "pad": 0.25}),
    "one_hand": (ONE_HAND, 2000, {"speed": 0.05, "one_hand": True}),
    "centimetres": (ROOMS, 1500, {"scale": 100.0, "grip": 0.3}),
    "fast": (FIVE_KEYS, 500, {"wall": 0.5, "speed": 0.4, "scale": 0.01}),
}


def make(name="five_keys", **changes):
    rows, steps, body = WORLDS[name]
    return gymnasium.wrappers.TimeLimit(Puzzle(rows, **{**body, **changes}), steps)
