"""The pendulum of Levy et al. (2019): swing up, and pass the top slowly."""

import math
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

GRAVITY = 4.905  # its torque on the level pendulum
DAMPING = 0.1
INERTIA = 0.251
TORQUE = 2.0  # the motor's most
TOP_SPEED = 15.0  # the most that is observed, which only a pendulum that spins exceeds
SUBSTEPS = 10
SUBSTEP = 0.002  # seconds
ANGLE_TOLERANCE = math.radians(9.5)
SPEED_TOLERANCE = 0.6
PIXELS = 240


class GoalPendulum(gymnasium.Env[Any, np.ndarray]):
    """A pendulum whose motor is too weak to lift it directly.

    A goal is an angle from upright and an angular velocity. The task's is always (0, 0).
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 50}  # noqa: RUF012

    def __init__(self, render_mode: str | None = None) -> None:
        self.render_mode = render_mode
        goal_bounds = np.array([math.pi, TOP_SPEED], np.float32)
        observation_bounds = np.array([1, 1, TOP_SPEED], np.float32)
        self.observation_space = spaces.Dict(
            observation=spaces.Box(-observation_bounds, observation_bounds),
            achieved_goal=spaces.Box(-goal_bounds, goal_bounds),
            desired_goal=spaces.Box(-goal_bounds, goal_bounds),
        )
        self.action_space = spaces.Box(-TORQUE, TORQUE, (1,))
        self.angle = 0.0
        self.speed = 0.0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        """Starts at rest, at least 45 degrees from upright."""
        super().reset(seed=seed)
        self.angle = math.remainder(self.np_random.uniform(0.25, 1.75) * math.pi, math.tau)
        self.speed = 0.0
        return self._observe(), {"is_success": False}

    def step(
        self, action: np.ndarray
    ) -> tuple[dict[str, np.ndarray], float, bool, bool, dict[str, Any]]:
        """Applies a torque for 20 ms. The reward is -1 until the goal is reached."""
        torque = min(max(float(action[0]), -TORQUE), TORQUE)
        angle = self.angle
        speed = self.speed
        for _ in range(SUBSTEPS):
            speed += SUBSTEP * (GRAVITY * math.sin(angle) + torque - DAMPING * speed) / INERTIA
            angle += SUBSTEP * speed
        self.angle = math.remainder(angle, math.tau)
        self.speed = speed
        solved = abs(self.angle) <= ANGLE_TOLERANCE and abs(speed) <= SPEED_TOLERANCE
        reward = 0.0 if solved else -1.0
        return self._observe(), reward, solved, False, {"is_success": solved}

    def goal_to_pixel(self, goal: np.ndarray) -> tuple[float, float]:
        """Where the tip is at the goal's angle."""
        return PIXELS * (0.5 + 0.4 * math.sin(goal[0])), PIXELS * (0.5 - 0.4 * math.cos(goal[0]))

    def render(self) -> np.ndarray:
        """The pendulum as a line from the picture's centre."""
        from PIL import Image, ImageDraw

        image = Image.new("RGB", (PIXELS, PIXELS), (245, 245, 245))
        tip = self.goal_to_pixel(np.array([self.angle]))
        ImageDraw.Draw(image).line([(PIXELS / 2, PIXELS / 2), tip], (30, 90, 200), 8)
        return np.asarray(image)

    def _observe(self) -> dict[str, np.ndarray]:
        angle = self.angle
        speed = min(max(self.speed, -TOP_SPEED), TOP_SPEED)
        return {
            "observation": np.array([math.cos(angle), math.sin(angle), speed], np.float32),
            "achieved_goal": np.array([angle, speed], np.float32),
            "desired_goal": np.zeros(2, np.float32),
        }
