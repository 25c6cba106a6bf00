"""The pendulum of Levy et al. (2019): swing up, and pass the top slowly."""

import math
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

GRAVITY, DAMPING, INERTIA = 4.905, 0.1, 0.251
TORQUE, TOP_SPEED = 2.0, 15.0
SUBSTEPS, SUBSTEP = 10, 0.002
ANGLE_TOLERANCE, SPEED_TOLERANCE = math.radians(9.5), 0.6
PIXELS = 240


class GoalPendulum(gymnasium.Env[Any, np.ndarray]):
    """A goal is an angle from upright and an angular velocity. The task's is always (0, 0)."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 50}  # noqa: RUF012

    def __init__(self, render_mode: str | None = None) -> None:
        self.render_mode = render_mode
        # Speeds are reported up to TOP_SPEED, which only a pendulum that spins exceeds.
        goal, seen = (np.array([*b, TOP_SPEED], np.float32) for b in ([math.pi], [1, 1]))
        self.observation_space = spaces.Dict(
            observation=spaces.Box(-seen, seen),
            achieved_goal=spaces.Box(-goal, goal),
            desired_goal=spaces.Box(-goal, goal),
        )
        self.action_space = spaces.Box(-TORQUE, TORQUE, (1,))
        self.angle = self.speed = 0.0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        super().reset(seed=seed)
        self.angle = math.remainder(self.np_random.uniform(0.25, 1.75) * math.pi, math.tau)
        self.speed = 0.0
        return self._observe(), {"is_success": False}

    def step(
        self, action: np.ndarray
    ) -> tuple[dict[str, np.ndarray], float, bool, bool, dict[str, Any]]:
        torque, angle, speed = min(max(float(action[0]), -TORQUE), TORQUE), self.angle, self.speed
        for _ in range(SUBSTEPS):
            speed += SUBSTEP * (GRAVITY * math.sin(angle) + torque - DAMPING * speed) / INERTIA
            angle += SUBSTEP * speed
        self.angle, self.speed = math.remainder(angle, math.tau), speed
        solved = abs(self.angle) <= ANGLE_TOLERANCE and abs(speed) <= SPEED_TOLERANCE
        return self._observe(), solved - 1.0, solved, False, {"is_success": solved}

    def goal_to_pixel(self, goal: np.ndarray) -> tuple[float, float]:
        """Where the tip is at the goal's angle."""
        return PIXELS * (0.5 + 0.4 * math.sin(goal[0])), PIXELS * (0.5 - 0.4 * math.cos(goal[0]))

    def render(self) -> np.ndarray:
        from PIL import Image, ImageDraw

        image = Image.new("RGB", (PIXELS, PIXELS), (245, 245, 245))
        tip = self.goal_to_pixel(np.array([self.angle]))
        ImageDraw.Draw(image).line([(PIXELS / 2, PIXELS / 2), tip], (30, 90, 200), 8)
        return np.asarray(image)

    def _observe(self) -> dict[str, np.ndarray]:
        angle, speed = self.angle, min(max(self.speed, -TOP_SPEED), TOP_SPEED)
        return {
            "observation": np.array([math.cos(angle), math.sin(angle), speed], np.float32),
            "achieved_goal": np.array([angle, speed], np.float32),
            "desired_goal": np.zeros(2, np.float32),
        }
