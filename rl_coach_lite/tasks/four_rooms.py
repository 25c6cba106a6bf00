"""A point that must find its goal in four rooms joined by doors."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

HALF = 5.0  # the outer walls stand at +-HALF, the inner ones on the axes
WALL = 0.2  # half an inner wall's thickness
DOOR = 2.5  # from the centre to the door in the middle of each inner wall
DOOR_WIDTH = 1.5
SPEED = 0.25  # less than a wall's thickness, so no step can jump one
GOAL_RADIUS = 0.5
PIXELS = 320


def _in_wall(x: Any, y: Any) -> Any:
    """Whether a point is in an inner wall. It takes numbers or arrays."""
    in_upright_wall = (abs(x) < WALL) & (abs(abs(y) - DOOR) > DOOR_WIDTH / 2)
    in_level_wall = (abs(y) < WALL) & (abs(abs(x) - DOOR) > DOOR_WIDTH / 2)
    return in_upright_wall | in_level_wall


class FourRooms(gymnasium.Env[Any, np.ndarray]):
    """A point in a square of four rooms, whose action is its velocity.

    Start and goal are random. Reaching the goal gives a reward of 1 and ends the episode.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 20}  # noqa: RUF012

    def __init__(self, render_mode: str | None = None) -> None:
        self.render_mode = render_mode
        keys = ("observation", "achieved_goal", "desired_goal")
        self.observation_space = spaces.Dict({key: spaces.Box(-HALF, HALF, (2,)) for key in keys})
        self.action_space = spaces.Box(-1, 1, (2,))
        self.position = np.zeros(2, np.float32)
        self.goal = np.zeros(2, np.float32)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        """Draws a start and a goal that lie apart."""
        super().reset(seed=seed)
        while True:
            self.position = self._free_spot()
            self.goal = self._free_spot()
            if np.linalg.norm(self.position - self.goal) > 2 * GOAL_RADIUS:
                return self._observe(), {"is_success": False}

    def step(
        self, action: np.ndarray
    ) -> tuple[dict[str, np.ndarray], float, bool, bool, dict[str, Any]]:
        """Moves the point as far as the walls allow."""
        x, y = self.position.tolist()
        dx, dy = (SPEED * min(max(float(entry), -1), 1) for entry in action)
        # One axis at a time, so that the point slides along a wall.
        if abs(x + dx) <= HALF and not _in_wall(x + dx, y):
            x += dx
        if abs(y + dy) <= HALF and not _in_wall(x, y + dy):
            y += dy
        self.position = np.array([x, y], np.float32)
        reward = float(self.compute_reward(self.position, self.goal, {}))
        arrived = reward > 0
        return self._observe(), reward, arrived, False, {"is_success": arrived}

    def compute_reward(self, achieved_goal: np.ndarray, desired_goal: np.ndarray, info: Any) -> Any:
        """1 within `GOAL_RADIUS` of the goal and else 0, for one goal or a batch."""
        return 1.0 * (np.square(achieved_goal - desired_goal).sum(-1) <= GOAL_RADIUS**2)

    def goal_to_pixel(self, goal: np.ndarray) -> tuple[float, float]:
        """Where a goal lies in a rendered frame, as (column, row)."""
        return (goal[0] + HALF) / (2 * HALF) * PIXELS, (HALF - goal[1]) / (2 * HALF) * PIXELS

    def render(self) -> np.ndarray:
        """The rooms from above, with the goal in green and the point in blue."""
        x = np.linspace(-HALF, HALF, PIXELS)[None, :]
        y = -x.T
        frame = np.full((PIXELS, PIXELS, 3), 245, np.uint8)
        frame[np.hypot(x - self.goal[0], y - self.goal[1]) <= GOAL_RADIUS] = (110, 200, 130)
        frame[_in_wall(x, y)] = (60, 64, 72)
        frame[np.hypot(x - self.position[0], y - self.position[1]) <= 0.2] = (30, 90, 200)
        return frame

    def _free_spot(self) -> np.ndarray:
        while True:
            spot = self.np_random.uniform(-HALF, HALF, 2).astype(np.float32)
            if not _in_wall(*spot):
                return spot

    def _observe(self) -> dict[str, np.ndarray]:
        return {
            "observation": self.position.copy(),
            "achieved_goal": self.position.copy(),
            "desired_goal": self.goal.copy(),
        }
