"""A user's environments, with the kinds of spaces, masks and goals that a stored run may have."""

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete


class Point(gymnasium.Env):
    """A point in the unit square, which earns more the nearer it is to the centre."""

    def __init__(self):
        self.observation_space = Box(0, 1, (2,))
        self.action_space = Box(-1, 1, (2,))
        self.position = np.zeros(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position = self.np_random.uniform(0, 1, 2)
        return self.observe(), self.info()

    def step(self, action):
        self.position = np.clip(self.position + 0.1 * self.velocity(action), 0, 1)
        return self.observe(), self.reward(), False, False, self.info()

    def velocity(self, action):
        return np.asarray(action, float)

    def reward(self):
        return -float(np.linalg.norm(self.position - 0.5))

    def observe(self):
        return self.position.astype(np.float32)

    def info(self):
        return {}

    def picture(self, side):
        """True to the left of the point and above it."""
        edges = np.arange(side) / side
        return np.outer(edges < self.position[0], edges < self.position[1])


class OpenBox(Point):
    """Each action entry has one open side."""

    def __init__(self):
        super().__init__()
        low = np.array([0, -np.inf, 2], np.float32)
        high = np.array([np.inf, 0.5, np.inf], np.float32)
        self.action_space = Box(low, high)

    def velocity(self, action):
        return np.array([action[0] + action[2] - 2.5, action[1]], float)


class Grid(Point):
    """It moves in one of four directions."""

    def __init__(self):
        super().__init__()
        self.action_space = Discrete(4)

    def velocity(self, action):
        return np.array([(1, 0), (0, 1), (-1, 0), (0, -1)][action], float)

    def allowed(self):
        """Only the moves towards the centre."""
        below = self.position < 0.5
        return np.concatenate([below, ~below])


class MaskInInfo(Grid):
    def info(self):
        return {"action_mask": self.allowed().astype(np.int8), "x": float(self.position[0])}


class MaskMethod(Grid):
    def action_masks(self):
        return self.allowed()


class StackedFrames(Grid):
    def __init__(self):
        super().__init__()
        self.observation_space = Box(0, 255, (2, 36, 36), np.uint8)

    def observe(self):
        picture = self.picture(36)
        return np.stack([picture, ~picture]).astype(np.uint8) * 255


class SmallImage(Point):
    def __init__(self):
        super().__init__()
        self.observation_space = Box(0, 255, (7, 7, 3), np.uint8)

    def observe(self):
        return (self.picture(7)[..., None] * [255, 90, 10]).astype(np.uint8)


class Cameras(Point):
    """Images of 0 and 1 and of floats, large and small."""

    def __init__(self):
        super().__init__()
        self.observation_space = Dict(
            binary=Box(0, 1, (36, 36), np.uint8),
            small_binary=Box(0, 1, (8, 8, 1), np.uint8),
            floats=Box(0, 1, (36, 36, 1)),
            small_floats=Box(0, 255, (3, 8, 8)),
        )

    def observe(self):
        large = self.picture(36)
        small = self.picture(8)
        return {
            "binary": large.astype(np.uint8),
            "small_binary": small[..., None].astype(np.uint8),
            "floats": large[..., None].astype(np.float32) / 8,
            "small_floats": np.stack([small, ~small, small]).astype(np.float32) * 1.5,
        }


class Gripper(Point):
    """A Dict action, and a free body's quaternion in the observation."""

    def __init__(self):
        super().__init__()
        self.observation_space = Box(-1, 1, (6,))
        self.action_space = Dict(arm=Box(-1, 1, (2,)), grip=Discrete(2))

    def velocity(self, action):
        return action["arm"] * (1.0 + action["grip"])

    def observe(self):
        turn = self.position[0]
        return np.array([np.cos(turn), 0, 0, np.sin(turn), *self.position], np.float32)


class SquareGoal(Point):
    """A goal task whose `compute_reward` accepts a square around the goal."""

    def __init__(self):
        super().__init__()
        keys = ("observation", "achieved_goal", "desired_goal")
        self.observation_space = Dict({key: Box(0, 1, (2,)) for key in keys})
        self.goal = np.zeros(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.goal = self.np_random.uniform(0, 1, 2)
        return self.observe(), self.info()

    def compute_reward(self, achieved_goal, desired_goal, info):
        return -(np.abs(achieved_goal - desired_goal).max(-1) > 0.15).astype(float)

    def reward(self):
        return float(self.compute_reward(self.position, self.goal, {}))

    def observe(self):
        return {
            "observation": self.position.astype(np.float32),
            "achieved_goal": self.position.astype(np.float32),
            "desired_goal": self.goal.astype(np.float32),
        }

    def info(self):
        return {"is_success": self.reward() == 0}
