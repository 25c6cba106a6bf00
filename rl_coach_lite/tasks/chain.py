"""The stochastic chain of Kulkarni et al. (2016)."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

STATES = 6
CELL = 64  # a state's side in the picture, in pixels


class StochasticChain(gymnasium.Env[Any, Any]):
    """A row of six states, in which the large reward needs a detour to the far end.

    It starts in state 1. Left (0) always works; right (1) works half the time, and else goes left.
    State 0 ends the episode, with a reward of 1 if the last state was visited, or else 0.01. The
    observation does not say whether it was.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 4}  # noqa: RUF012

    def __init__(self, render_mode: str | None = None) -> None:
        self.render_mode = render_mode
        self.observation_space = spaces.Discrete(STATES)
        self.action_space = spaces.Discrete(2)
        self.position = 1
        self.visited = False

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        """Starts an episode in state 1."""
        super().reset(seed=seed)
        self.position = 1
        self.visited = False
        return self.position, {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        """Moves one state to the left or to the right."""
        move = 1 if action and self.np_random.random() < 0.5 else -1
        self.position = min(max(self.position + move, 0), STATES - 1)
        self.visited |= self.position == STATES - 1
        terminated = self.position == 0
        reward = 0.0
        if terminated:
            reward = 1.0 if self.visited else 0.01
        return self.position, reward, terminated, False, {"is_success": terminated and self.visited}

    def goal_to_pixel(self, goal: np.ndarray) -> tuple[float, float]:
        """Where a state lies in a rendered frame, as (column, row)."""
        return (goal[0] + 0.5) * CELL, CELL / 2

    def render(self) -> np.ndarray:
        """The row of states. The last turns green once it was visited."""
        frame = np.full((CELL, STATES, CELL, 3), 245, np.uint8)
        frame[8:-8, :, 8:-8] = 210
        frame[8:-8, -1, 8:-8] = (110, 200, 130) if self.visited else 210
        frame[20:-20, self.position, 20:-20] = (30, 90, 200)
        return frame.reshape(CELL, STATES * CELL, 3)
