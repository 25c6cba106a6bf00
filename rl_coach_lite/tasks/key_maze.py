"""A ball that must fetch keys, each from behind the previous one's door, to get to its goal."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from rl_coach_lite.tasks.key_layout import GOAL, START, WALL, KeyLayout

THREE_KEYS = (
    "#############",
    "#...#...#..b#",
    "#.#.A.#.#.#.#",
    "#a#S#.#...#.#",
    "#####B#######",
    "#c..#...#..G#",
    "#.#...#.C.#.#",
    "#...#.#.#...#",
    "#############",
)
TOP_SPEED = 0.1  # metres a step, on each axis
GRIP = 0.3  # the share of the way from its velocity to its action that the ball makes in a step
RADIUS = 0.45  # within which the ball takes a key, or is at its goal
SCATTER = 0.25  # how far a start or a goal may lie from the centre of its cell, on each axis
PIXELS = 32  # in a metre
KEY_COLOURS = (
    (230, 170, 30),
    (210, 70, 60),
    (150, 90, 200),
    (40, 170, 190),
    (230, 120, 180),
    (140, 100, 60),
)


class KeyMaze(gymnasium.Env[Any, np.ndarray]):
    """A ball in a maze of 1 m cells, whose doors are walls until it holds their keys.

    Reaching the goal gives a reward of 1 and ends the episode. Nothing else is rewarded.

    Args:
        layout: The map, as `KeyLayout` reads it. Of several starts or goals, a reset draws one.
        render_mode: "rgb_array" or None.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 50}  # noqa: RUF012

    def __init__(
        self, layout: str | Sequence[str] = THREE_KEYS, render_mode: str | None = None
    ) -> None:
        self.render_mode = render_mode
        self.layout = KeyLayout(layout)
        self._key_spots = [self.layout.centres(key).tolist() for key in self.layout.keys]
        size = np.array([self.layout.width, self.layout.height], np.float32)
        self.observation_space = spaces.Dict(
            observation=spaces.Box(-1, 1, (2,)),
            achieved_goal=spaces.Box(0 * size, size),
            desired_goal=spaces.Box(0 * size, size),
            situation=spaces.MultiBinary(len(self.layout.keys)),
        )
        self.action_space = spaces.Box(-1, 1, (2,))
        self.position = np.zeros(2, np.float32)
        self.velocity = np.zeros(2, np.float32)  # as a share of the top speed
        self.goal = np.zeros(2, np.float32)
        self.held = np.zeros(len(self.layout.keys), np.int8)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        """Puts the keys back, and draws a start and a goal."""
        super().reset(seed=seed)
        self.position = self._draw_spot(START)
        self.goal = self._draw_spot(GOAL)
        self.velocity = np.zeros_like(self.velocity)
        self.held = np.zeros_like(self.held)
        return self._observe(), {"is_success": False}

    def step(
        self, action: np.ndarray
    ) -> tuple[dict[str, np.ndarray], float, bool, bool, dict[str, Any]]:
        """Rolls the ball as far as walls and doors allow, and takes any key that it comes to."""
        self._roll(action)
        x, y = self.position.tolist()
        for key, spots in enumerate(self._key_spots):
            if any((x - key_x) ** 2 + (y - key_y) ** 2 <= RADIUS**2 for key_x, key_y in spots):
                self.held[key] = 1
        reward = float(self.compute_reward(self.position, self.goal, {}))
        arrived = reward > 0
        return self._observe(), reward, arrived, False, {"is_success": arrived}

    def compute_reward(self, achieved_goal: np.ndarray, desired_goal: np.ndarray, info: Any) -> Any:
        """1 within `RADIUS` of the goal and else 0, for one goal or a batch."""
        return 1.0 * (np.square(achieved_goal - desired_goal).sum(-1) <= RADIUS**2)

    def goal_to_pixel(self, goal: np.ndarray) -> tuple[float, float]:
        """Where a goal lies in a rendered frame, as (column, row)."""
        return goal[0] * PIXELS, (self.layout.height - goal[1]) * PIXELS

    def render(self) -> np.ndarray:
        """The maze from above: the goal green, the ball blue, and each key in its door's colour."""
        grid = np.array([list(row) for row in self.layout.rows])
        cells = grid.repeat(PIXELS, 0).repeat(PIXELS, 1)
        frame = np.full((*cells.shape, 3), 245, np.uint8)
        frame[cells == WALL] = (60, 64, 72)
        self._paint_disc(frame, self.goal, RADIUS, (110, 200, 130))
        for number, key in enumerate(self.layout.keys):
            if not self.held[number]:
                frame[cells == key.upper()] = KEY_COLOURS[number]
                for spot in self.layout.centres(key):
                    self._paint_disc(frame, spot, 0.25, KEY_COLOURS[number])
        self._paint_disc(frame, self.position, 0.2, (30, 90, 200))
        return frame

    def _roll(self, action: np.ndarray) -> None:
        x, y = self.position.tolist()
        vx, vy = self.velocity.tolist()
        wanted_x, wanted_y = (min(max(float(entry), -1), 1) for entry in action)
        vx += GRIP * (wanted_x - vx)
        vy += GRIP * (wanted_y - vy)
        # One axis at a time, so that the ball slides along a wall. Each is rounded as it will be
        # stored, or rounding could leave the ball inside a wall.
        next_x = float(np.float32(x + TOP_SPEED * vx))
        if self._is_free(next_x, y):
            x = next_x
        else:
            vx = 0
        next_y = float(np.float32(y + TOP_SPEED * vy))
        if self._is_free(x, next_y):
            y = next_y
        else:
            vy = 0
        self.position = np.array([x, y], np.float32)
        self.velocity = np.array([vx, vy], np.float32)

    def _is_free(self, x: float, y: float) -> bool:
        cell = self.layout.cell(x, y)
        if cell in self.layout.keys.upper():
            return bool(self.held[self.layout.keys.index(cell.lower())])
        return cell != WALL

    def _draw_spot(self, character: str) -> np.ndarray:
        centre = self.np_random.choice(self.layout.centres(character))
        return np.asarray(centre + self.np_random.uniform(-SCATTER, SCATTER, 2), np.float32)

    def _paint_disc(
        self, frame: np.ndarray, centre: np.ndarray, radius: float, colour: tuple[int, int, int]
    ) -> None:
        rows, columns = np.ogrid[: frame.shape[0], : frame.shape[1]]
        column, row = self.goal_to_pixel(centre)
        frame[np.hypot(columns - column, rows - row) <= radius * PIXELS] = colour

    def _observe(self) -> dict[str, np.ndarray]:
        return {
            "observation": self.velocity.copy(),
            "achieved_goal": self.position.copy(),
            "desired_goal": self.goal.copy(),
            "situation": self.held.copy(),
        }
