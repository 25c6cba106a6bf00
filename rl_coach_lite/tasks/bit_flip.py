"""The bit-flipping task of Andrychowicz et al. (2017)."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from rl_coach_lite.core.errors import InputError

CELL = 16  # a bit's side in the picture, in pixels


class BitFlip(gymnasium.Env[Any, Any]):
    """A row of bits that must be made equal to another. Each action flips one.

    Both rows are random, and a bit is -1 or 1. A step earns -1, or 0 if it makes the rows equal,
    which ends the episode. That is otherwise truncated after as many steps as there are bits.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 4}  # noqa: RUF012

    def __init__(self, bits: int = 20, render_mode: str | None = None) -> None:
        if not isinstance(bits, int) or bits < 1:
            raise InputError(f"bits must be a whole number of at least 1, not {bits!r}.")
        self.render_mode = render_mode
        keys = ("observation", "achieved_goal", "desired_goal")
        self.observation_space = spaces.Dict({key: spaces.Box(-1, 1, (bits,)) for key in keys})
        self.action_space = spaces.Discrete(bits)
        self.bits = np.ones(bits, np.float32)
        self.goal = -self.bits
        self.steps = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        """Draws two rows that differ."""
        super().reset(seed=seed)
        self.steps = 0
        while True:
            rows = self.np_random.integers(2, size=(2, len(self.bits))) * 2 - 1
            self.bits, self.goal = rows.astype(np.float32)
            if (self.bits != self.goal).any():
                return self._observe(), {"is_success": False}

    def step(self, action: int) -> tuple[dict[str, np.ndarray], float, bool, bool, dict[str, Any]]:
        """Flips one bit."""
        self.bits[action] *= -1
        self.steps += 1
        reward = float(self.compute_reward(self.bits, self.goal, {}))
        equal = reward == 0
        truncated = self.steps >= len(self.bits) and not equal
        return self._observe(), reward, equal, truncated, {"is_success": equal}

    def compute_reward(self, achieved_goal: np.ndarray, desired_goal: np.ndarray, info: Any) -> Any:
        """0 if the rows are equal and else -1, for one goal or a batch."""
        return (np.square(achieved_goal - desired_goal).sum(-1) < 1) - 1.0

    def render(self) -> np.ndarray:
        """The bits in blue, above the goal's in green. A bit of -1 is grey."""
        frame = np.full((2, len(self.bits), 3), 210, np.uint8)
        frame[0, self.bits > 0] = (30, 90, 200)
        frame[1, self.goal > 0] = (110, 200, 130)
        return frame.repeat(CELL, 0).repeat(CELL, 1)

    def _observe(self) -> dict[str, np.ndarray]:
        return {
            "observation": self.bits.copy(),
            "achieved_goal": self.bits.copy(),
            "desired_goal": self.goal.copy(),
        }
