"""Users' environments, one for each way of holding state."""

import enum
import itertools
import os
import random
from collections import Counter, defaultdict, deque

import gymnasium
import numpy as np
from gymnasium import spaces, wrappers
from gymnasium.envs.mujoco.hopper_v5 import HopperEnv

from rl_coach_lite.environments.making import build
from rl_coach_lite.snapshots import Snapshotting


class Walk(gymnasium.Env):
    """A noisy walk. Subclasses add state through `begin` and `push`."""

    def __init__(self):
        self.observation_space = spaces.Box(-np.inf, np.inf, (2,), np.float64)
        self.action_space = spaces.Box(-1, 1, (2,))

    def begin(self):
        pass

    def push(self):
        return 0.0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position = self.np_random.normal(size=2) + (options or {}).get("shift", 0)
        self.steps = 0
        self.begin()
        return self.position.copy(), {}

    def step(self, action):
        self.steps += 1
        self.position += action + self.np_random.normal(size=2) + self.push()
        return self.position.copy(), float(self.position.sum()), False, self.steps >= 25, {}


class Phase(enum.Enum):
    OUT = 1
    BACK = -1


class Meter:
    def __init__(self):
        self.total = np.float32(0)


class Plain(Walk):
    def __init__(self):
        super().__init__()
        self.meters = [Meter(), Meter()]
        self.phase = Phase.OUT
        self.P = np.asfortranarray(np.random.default_rng().normal(size=(2, 2)))
        self.legacy, self.python = np.random.RandomState(), random.Random()
        self.visits, self.counts, self.cells = defaultdict(int), Counter(), set()
        self.clock = deque([0.0], maxlen=3)

    def push(self):
        cell = tuple(np.sign(self.position))
        self.visits[cell] += 1
        self.counts[self.phase.name] += 1
        self.cells.add(cell)
        self.phase = Phase(-self.phase.value)
        self.meters[self.steps % 2].total += np.float32(0.1)
        self.clock.append(self.legacy.normal() + self.python.gauss(0, 1))
        self.P *= 0.99
        numbers = self.visits[cell], self.counts["OUT"], len(self.cells), self.meters[0].total
        noise = self.action_space.sample() + self.np_random.spawn(1)[0].random()
        return self.phase.value * sum(numbers) + sum(self.clock) + self.P[0] + noise


class Aliased(Walk):
    def begin(self):
        self.same, self.first = self.position, self.position[:1]
        self.log = self.other_log = []

    def push(self):
        self.first *= 0.5
        self.log.append(1)
        return 0.1 * self.same + len(self.other_log)


class GlobalNoise(Walk):
    def push(self):
        return np.random.normal() + random.random()


class Scripted(Walk):
    """Holds a generator function's frame, and changes its action and observation in place."""

    def __init__(self):
        super().__init__()
        self.handle = id(self)
        self.episodes = 0

    def begin(self):
        self.episodes += 1
        self.script = (np.sin(step * self.episodes) for step in itertools.count())

    def push(self):
        return next(self.script)

    def step(self, action):
        action *= 0.5
        return self.position, *super().step(action)[1:]


class Spawning(Walk):
    """Plain until its objects appear in mid-episode."""

    first = 3

    def __init__(self):
        super().__init__()
        self.lifetime = 0

    def begin(self):
        self.meters = []

    def push(self):
        self.lifetime += 1
        if self.lifetime >= self.first:
            self.meters.append(Meter())
        return len(self.meters)


class SpawningLate(Spawning):
    first = 1200


class WithMethods(Walk):
    def __init__(self):
        super().__init__()
        self.ticks = itertools.count()

    def push(self):
        return next(self.ticks)

    def get_state(self):
        tick = next(self.ticks)
        self.ticks = itertools.count(tick)
        return {"tick": tick, "position": self.position, "steps": self.steps}

    def set_state(self, state):
        self.ticks = itertools.count(state["tick"])
        self.position, self.steps = state["position"], state["steps"]


class Forgetful(WithMethods):
    def set_state(self, state):
        self.position = state["position"]


class Unrepeatable(Walk):
    def begin(self):
        self.noise = iter(lambda: int.from_bytes(os.urandom(4)), None)

    def push(self):
        return next(self.noise)


class RandomisedHopper(HopperEnv):
    """Changes its model, keeps a view of the simulator, and reads contacts before it steps."""

    def reset_model(self):
        self.model.body_mass[1:] *= self.np_random.uniform(0.9, 1.1)
        self.model.opt.gravity[2] = self.np_random.uniform(-11, -9)
        self.height = self.data.body("torso").xpos[2:]
        return super().reset_model()

    def get_state(self):  # not the pair: set_state is MujocoEnv's
        return self.state_vector()

    def step(self, action):
        bonus = self.data.contact.dist.sum() + self.data.ncon + self.height[0]
        observation, reward, *rest = super().step(action)
        return observation, reward + bonus, *rest


class OldStyle:
    observation_space = spaces.Box(-np.inf, np.inf, (1,), np.float64)
    action_space = spaces.Discrete(3)

    def __init__(self):
        self.seed()

    def seed(self, seed=None):
        self.random = np.random.RandomState(seed)

    def reset(self):
        self.x, self.steps = self.random.normal(), 0
        return np.array([self.x])

    def step(self, action):
        self.x += action + self.random.normal()
        self.steps += 1
        return np.array([self.x]), self.x, self.steps == 20, {}


def stacked(name="Pendulum-v1"):
    env = wrappers.TimeAwareObservation(build(name, {}, 40))
    env = wrappers.NormalizeObservation(wrappers.FrameStackObservation(env, 3))
    return wrappers.RecordEpisodeStatistics(wrappers.NormalizeReward(env))


def stacked_lander():
    return stacked("LunarLander-v3")


def stacked_atari():
    env = wrappers.MaxAndSkipObservation(build("ALE/Breakout-v5", {"frameskip": 1}, 160))
    return wrappers.FrameStackObservation(wrappers.GrayscaleObservation(env), 4)


def old_wrapped():
    from gym.envs.toy_text import BlackjackEnv
    from gym.wrappers import TimeLimit

    return TimeLimit(BlackjackEnv(), 2)


def nested():
    env = Snapshotting(gymnasium.make("CartPole-v1"), "CartPole-v1")
    return wrappers.FrameStackObservation(env, 2)
