"""Logged episodes for tests: played in an environment, and written in each format."""

import gymnasium
import h5py
import numpy as np


def play(env="CartPole-v1", episodes=10, policy=None, seed=0):
    """D4RL's arrays, of a policy's episodes or of random ones."""
    if isinstance(env, str):
        env = gymnasium.make(env)
    env.action_space.seed(seed)
    keys = ("observations", "actions", "next_observations", "rewards", "terminals", "timeouts")
    steps = []
    for episode in range(episodes):
        observation, _ = env.reset(seed=seed + episode)
        is_over = False
        while not is_over:
            action = policy(observation) if policy else env.action_space.sample()
            after, reward, terminated, truncated, _ = env.step(action)
            steps.append((observation, action, after, reward, terminated, truncated))
            observation = after
            is_over = terminated or truncated
    return dict(zip(keys, map(np.array, zip(*steps, strict=True)), strict=True))


def walks(episodes=20, length=30, seed=0):
    """OGBench's arrays, of random walks in the plane. An action moves by a tenth of itself."""
    rng = np.random.default_rng(seed)
    actions = rng.uniform(-1, 1, (episodes, length, 2))
    positions = rng.uniform(-1, 1, (episodes, 1, 2)) + 0.1 * (actions.cumsum(1) - actions)
    return {
        "observations": positions.reshape(-1, 2).astype(np.float32),
        "actions": actions.reshape(-1, 2).astype(np.float32),
        "terminals": np.arange(episodes * length) % length == length - 1,
    }


def save(path, arrays, without=()):
    """Writes an .npz or an HDF5 file, as its suffix says, and returns its path as text."""
    arrays = {key: value for key, value in arrays.items() if key not in without}
    if str(path).endswith(".npz"):
        np.savez_compressed(path, **arrays)
    else:
        with h5py.File(path, "w") as file:
            file.update(arrays)
    return str(path)


class Plane(gymnasium.Env):
    """The world of `walks`, which gives its goal as OGBench's mazes do."""

    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (2,))

    def __init__(self, bound=1.0):
        self.action_space = gymnasium.spaces.Box(-bound, bound, (2,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position, self.goal = self.np_random.uniform(-1, 1, (2, 2)).astype(np.float32)
        self.steps = 0
        return self.position, {"goal": self.goal}

    def step(self, action):
        self.position = self.position + np.float32(0.1) * action
        self.steps += 1
        success = bool(np.linalg.norm(self.position - self.goal) < 0.25)
        return self.position, float(success), success, self.steps == 40, {"success": success}
