"""A ball in a large maze, which knows its place and its goal only through mixed, noisy sensors."""

import math
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

# The layout, sizes and tasks are those of OGBench's pointmaze-large (Park et al. 2025).
LAYOUT = (
    "############",
    "#....#.....#",
    "#.##.#.#.#.#",
    "#......#...#",
    "#.####.###.#",
    "#..#.#.....#",
    "##.#.#.#.###",
    "#..#...#...#",
    "############",
)
TASKS = (  # the start's row and column, and the goal's
    ((1, 1), (7, 10)),
    ((5, 4), (7, 1)),
    ((7, 4), (1, 10)),
    ((3, 8), (5, 4)),
    ((1, 1), (5, 4)),
)

# In metres.
CELL = 4.0
BALL_RADIUS = 0.7
SPEED = 0.2  # along each axis, in a step
GOAL_RADIUS = 1.0
SCATTER = 1.0  # of starts and goals, around the centres of their cells

SINUSOIDS = 24
NOISE_CHANNELS = 8
SENSORS = SINUSOIDS + NOISE_CHANNELS
FREQUENCY = 0.25  # the standard deviation, in radians a metre
SENSOR_NOISE = 0.05
PIXELS = 8  # for each metre

_rng = np.random.default_rng(0)
_FREQUENCIES = _rng.normal(0, FREQUENCY, (2, SINUSOIDS))
_PHASES = _rng.uniform(0, 2 * np.pi, SINUSOIDS)
_ROTATION = np.linalg.qr(_rng.normal(size=(SENSORS, SENSORS)))[0]


def sense(positions: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The readings at a position, or at each of several. No reading is a coordinate.

    They are sinusoids of the position and channels of pure noise, mixed by a random rotation. Each
    sensor then gets noise of its own.
    """
    sinusoids = np.sin(positions @ _FREQUENCIES + _PHASES)
    noise = rng.normal(size=(*positions.shape[:-1], NOISE_CHANNELS))
    readings = np.concatenate([sinusoids, noise], -1) @ _ROTATION
    return (readings + rng.normal(0, SENSOR_NOISE, readings.shape)).astype(np.float32)


class SensorMaze(gymnasium.Env[np.ndarray, np.ndarray]):
    """A ball whose action is its velocity. Its goal is an observation, in `info["goal"]`.

    Each episode is one of five long trips. Arriving gives a reward of 1 and ends it.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 30}  # noqa: RUF012

    def __init__(self, render_mode: str | None = None) -> None:
        self.render_mode = render_mode
        self.observation_space = spaces.Box(-np.inf, np.inf, (SENSORS,))
        self.action_space = spaces.Box(-1, 1, (2,))
        self.position = np.zeros(2)
        self.goal = np.zeros(2)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Draws one of the trips."""
        super().reset(seed=seed)
        rng = self.np_random
        start_cell, goal_cell = TASKS[rng.integers(len(TASKS))]
        self.position = _centre(*start_cell) + rng.uniform(-SCATTER, SCATTER, 2)
        self.goal = _centre(*goal_cell) + rng.uniform(-SCATTER, SCATTER, 2)
        return sense(self.position, rng), {"goal": sense(self.goal, rng), "is_success": False}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        """Moves the ball as far as the walls allow."""
        x, y = self.position.tolist()
        dx, dy = (SPEED * min(max(float(entry), -1), 1) for entry in action)
        self.position = np.array(_clear_of_walls(x + dx, y + dy))
        arrived = math.dist(self.position, self.goal) <= GOAL_RADIUS
        observation = sense(self.position, self.np_random)
        return observation, float(arrived), arrived, False, {"is_success": arrived}

    def render(self) -> np.ndarray:
        """The maze from above, with the goal in green and the ball in blue."""
        is_wall = np.array([list(row) for row in LAYOUT]) == "#"
        side = round(CELL * PIXELS)
        is_wall = is_wall.repeat(side, 0).repeat(side, 1)
        y, x = np.indices(is_wall.shape) / PIXELS - 1.5 * CELL
        frame = np.full((*is_wall.shape, 3), 245, np.uint8)
        frame[is_wall] = (60, 64, 72)
        frame[np.hypot(x - self.goal[0], y - self.goal[1]) <= GOAL_RADIUS] = (110, 200, 130)
        frame[np.hypot(x - self.position[0], y - self.position[1]) <= BALL_RADIUS] = (30, 90, 200)
        return frame


def _centre(row: int, column: int) -> np.ndarray:
    """The centre of a cell. The first free one is at the origin."""
    return CELL * np.array([column - 1, row - 1])


def _clear_of_walls(x: float, y: float) -> tuple[float, float]:
    """Pushes the ball out of the walls that it overlaps, so that it slides along them."""
    own_row = round(y / CELL) + 1
    own_column = round(x / CELL) + 1
    next_row = own_row + (1 if y > CELL * (own_row - 1) else -1)
    next_column = own_column + (1 if x > CELL * (own_column - 1) else -1)
    for row, column in ((own_row, next_column), (next_row, own_column), (next_row, next_column)):
        if LAYOUT[row][column] != "#":
            continue
        wall_x = min(max(x, CELL * (column - 1.5)), CELL * (column - 0.5))
        wall_y = min(max(y, CELL * (row - 1.5)), CELL * (row - 0.5))
        gap = math.hypot(x - wall_x, y - wall_y)
        if gap < BALL_RADIUS:
            x = wall_x + (x - wall_x) * BALL_RADIUS / gap
            y = wall_y + (y - wall_y) * BALL_RADIUS / gap
    return x, y
