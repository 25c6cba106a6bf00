"""Environments as users write them."""

import ctypes
import os
import socket
import subprocess
import time
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import gymnasium
import numpy as np
from gymnasium import spaces


class Line(gymnasium.Env):
    """A point on a line with a goal. The observation also holds the episode's id and its step."""

    def __init__(self, length=12, terminates=False, bound=4.0, goal_moves_at=None):
        self.length, self.terminates, self.goal_moves_at = length, terminates, goal_moves_at
        box = spaces.Box(-bound, bound, (1,))
        clock = spaces.Box(0, np.inf, (2,))
        self.observation_space = spaces.Dict(achieved_goal=box, desired_goal=box, clock=clock)
        self.action_space = spaces.Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x, self.goal = self.np_random.uniform(-3, 3, 2).tolist()
        self.id, self.t = int(self.np_random.integers(2**23)), 0
        return self.observe(), {}

    def step(self, action):
        self.x, self.t = float(np.clip(self.x + 0.5 * action[0], -4, 4)), self.t + 1
        if self.t == self.goal_moves_at:
            self.goal = -self.goal
        over = self.t >= self.length
        return self.observe(), self.t, over and self.terminates, over and not self.terminates, {}

    def observe(self):
        values = {
            "achieved_goal": [self.x],
            "desired_goal": [self.goal],
            "clock": [self.id, self.t],
        }
        return {key: np.array(value, np.float32) for key, value in values.items()}


class Match(gymnasium.Env):
    """Gives up to 1 a step for answering a cue of 0 or 1, in any action space."""

    def __init__(self, actions=None):
        self.observation_space = spaces.Discrete(2)
        self.action_space = actions or spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t, self.cue = 0, int(self.np_random.integers(2))
        return self.cue, {}

    def step(self, action):
        assert self.action_space.contains(action), action
        reward = self.score(self.action_space, action)
        self.t, self.cue = self.t + 1, int(self.np_random.integers(2))
        return self.cue, reward, False, self.t == 10, {}

    def score(self, space, action):
        if isinstance(space, spaces.Dict):
            return np.mean([self.score(space[key], action[key]) for key in space])
        if isinstance(space, spaces.Tuple):
            return np.mean([self.score(*pair) for pair in zip(space, action, strict=True)])
        if isinstance(space, spaces.Box):
            share = (action - space.low) / (space.high - space.low)
            return 1 - 2 * np.abs(share - (0.25 + 0.5 * self.cue)).mean()
        return np.mean(action - getattr(space, "start", 0) == self.cue)


class Habits(Match):
    """Reuses its float64 observation, spoils the action, and gives its reward as an array."""

    def __init__(self):
        super().__init__(
            spaces.Box(np.array([[10.0], [-7.0]]), np.array([[20.0], [-3.0]]), dtype=float)
        )
        self.observation_space = spaces.Box(-np.inf, np.inf, (2, 1), np.float64)
        self.buffer = np.zeros((2, 1))

    def reset(self, *, seed=None, options=None):
        return self.show(super().reset(seed=seed)[0]), {}

    def step(self, action):
        cue, reward, _, truncated, _ = super().step(action)
        action[:] = np.nan
        return self.show(cue), np.array([reward]), np.bool_(False), np.bool_(truncated), {}

    def show(self, cue):
        self.buffer[:] = 5000 + 100 * cue
        return self.buffer


class Masked(gymnasium.Env):
    """The highest allowed action earns 1. A forbidden one is an error."""

    def __init__(self, where="info"):
        self.where, self.action_space = where, spaces.Discrete(4)
        mask = spaces.MultiBinary(4)
        self.observation_space = mask if where == "info" else spaces.Dict(action_mask=mask)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t = 0
        return self.draw()

    def step(self, action):
        assert self.mask[action], "a forbidden action"
        reward, self.t = float(action == np.flatnonzero(self.mask)[-1]), self.t + 1
        observation, info = self.draw()
        return observation, reward, False, self.t == 10, info

    def draw(self):
        self.mask = self.np_random.permutation(np.array([1, 1, 0, 0], np.int8))
        mask = {"action_mask": self.mask}
        return (self.mask, mask) if self.where == "info" else (mask, {})


class Flawed(gymnasium.Env):
    """Goes wrong in the given way at step `at` of the instance, or while the file `when` exists."""

    def __init__(self, flaw=None, at=1, when=None, delay=0.0, port=None):
        self.flaw, self.at, self.when, self.delay = flaw, at, when, delay
        self.observation_space, self.action_space = spaces.Box(-9, 9, (2,)), spaces.Discrete(2)
        self.steps = 0
        self.server = port and socket.create_server(("127.0.0.1", port))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t = 0
        return self.np_random.normal(size=2).astype(np.float32), {}

    def step(self, action):
        self.t, self.steps = self.t + 1, self.steps + 1
        time.sleep(self.delay)
        observation, reward = self.np_random.normal(size=2).astype(np.float32), float(action)
        if os.path.exists(self.when) if self.when else self.steps == self.at:
            match self.flaw:
                case "shape":
                    observation = np.zeros(3, np.float32)
                case "bounds":
                    observation[1] = 50
                case "nan":
                    observation[1] = np.nan
                case "nan_reward":
                    reward = np.nan
                case "huge_reward":
                    reward = 1e38
                case "raise":
                    raise RuntimeError("the gearbox broke")
                case "die":
                    os._exit(3)
                case "hang":
                    Path("hanging").touch()
                    time.sleep(300)
                case "freeze":
                    ctypes.PyDLL(None).sleep(2)  # holds the interpreter lock, as some simulators do
                case "spawn":
                    Path("pid").write_text(str(subprocess.Popen(["sleep", "60"]).pid))
                    os._exit(3)
                case "print":
                    print("chatter")
        info = {"height": self.t, "note": "=1+1", "done_well": self.t == 2}
        return observation, reward, False, self.t == 7, info

    def close(self):
        if self.server:
            self.server.close()


class Unseeded(Match):
    def reset(self):
        return 0


class OldStyle:
    """The API of gym before 0.26, with that package's spaces."""

    def __init__(self):
        import gym

        self.observation_space, self.action_space = (
            gym.spaces.Box(0, 9, (2,)),
            gym.spaces.Discrete(2),
        )
        self.seed(None)

    def seed(self, seed):
        self.rng = np.random.RandomState(seed)

    def reset(self):
        self.t = 0
        return np.array([0, self.rng.rand()])

    def step(self, action):
        self.t += 1
        info = {"TimeLimit.truncated": True} if self.t == 5 and action else {}
        return np.array([self.t, self.rng.rand()]), 1, self.t == 5, info


class Lever:
    """Old-style, and takes objects. The best force is 3."""

    class Pull(NamedTuple):
        force: float

    observation_space, action_space = spaces.Discrete(1), SimpleNamespace(low=[0], high=[10])

    def reset(self):
        return 0

    def step(self, action):
        return 0, -abs(action.force - 3), True, {}


class Recall(gymnasium.Env):
    """Shows a cue once, and three steps later rewards naming it."""

    observation_space, action_space = spaces.Box(-1, 1, (2,)), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t, self.cue = 0, int(self.np_random.integers(2))
        return np.float32([2 * self.cue - 1, 0]), {}

    def step(self, action):
        self.t += 1
        over = self.t == 4
        return np.float32([0, self.t == 3]), float(over and action == self.cue), over, False, {}


class Senses(Match):
    """The cue is in one of three kinds of key, and the others are noise."""

    def __init__(self, key="camera"):
        super().__init__()
        self.key, camera = key, spaces.Box(0, 255, (36, 36), np.uint8)
        self.observation_space = spaces.Dict(
            camera=camera, dial=spaces.Box(0, 1, (2,)), switch=spaces.Discrete(2)
        )

    def reset(self, *, seed=None, options=None):
        return self.show(super().reset(seed=seed)[0]), {}

    def step(self, action):
        cue, *rest = super().step(action)
        return self.show(cue), *rest

    def show(self, cue):
        bits = {key: self.np_random.integers(2) for key in self.observation_space} | {self.key: cue}
        camera = np.zeros((36, 36), np.uint8)
        camera[:, 18 * bits["camera"] :][:, :18] = 255
        return {"camera": camera, "dial": np.float32([bits["dial"], 0]), "switch": bits["switch"]}
