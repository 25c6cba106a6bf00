"""The stochastic chain of Kulkarni et al. (2016)."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

STATES, CELL = 6, 64  # a cell's side in pixels


class StochasticChain(gymnasium.Env[Any, Any]):
    """Starts in state 1. Left (0) always works; right (1) works half the time, and else goes left.

    State 0 ends the episode, and pays 1 if the last state was visited, or else 0.01. The
    observation does not say whether it was.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 4}  # noqa: RUF012

    def __init__(self, render_mode: str | None = None) -> None:
        self.render_mode = render_mode
        self.observation_space, self.action_space = spaces.Discrete(STATES), spaces.Discrete(2)
        self.position, self.visited = 1, False

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self.position, self.visited = 1, False
        return self.position, {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        move = 1 if action and self.np_random.random() < 0.5 else -1
        self.position = min(max(self.position + move, 0), STATES - 1)
        self.visited |= self.position == STATES - 1
        over = self.position == 0
        reward = (1.0 if self.visited else 0.01) if over else 0.0
        return self.position, reward, over, False, {"is_success": over and self.visited}

    def goal_to_pixel(self, goal: np.ndarray) -> tuple[float, float]:
        return (goal[0] + 0.5) * CELL, CELL / 2

    def render(self) -> np.ndarray:
        frame = np.full((CELL, STATES, CELL, 3), 245, np.uint8)
        frame[8:-8, :, 8:-8] = 210
        frame[8:-8, -1, 8:-8] = (110, 200, 130) if self.visited else 210
        frame[20:-20, self.position, 20:-20] = (30, 90, 200)
        return frame.reshape(CELL, STATES * CELL, 3)
