"""Trains one recipe with Stable-Baselines3 or SBX, in the peers' environment, and prints JSON."""

import argparse
import importlib
import json
import os
import time

from recipes import RECIPES

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("library", choices=["stable_baselines3", "sbx"])
parser.add_argument("name", choices=RECIPES)
parser.add_argument("--steps", type=int, required=True)
parser.add_argument("--warm", type=int, default=0, help="steps before the clock starts")
parser.add_argument("--threads", type=int, default=1)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--episodes", type=int, default=0, help="of a closing evaluation")
parser.add_argument("--target", type=float, help="stop at this return, as `coach -asc` does")
args = parser.parse_args()
os.environ["JAX_PLATFORMS"] = "cpu"
os.environ["NPROC"] = str(args.threads)  # XLA's threads
os.environ["OMP_NUM_THREADS"] = str(args.threads)  # PyTorch's

import gymnasium  # noqa: E402
import numpy as np  # noqa: E402
import torch  # noqa: E402
from stable_baselines3 import HerReplayBuffer  # noqa: E402
from stable_baselines3.common.callbacks import BaseCallback  # noqa: E402
from stable_baselines3.common.env_util import make_vec_env  # noqa: E402
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor  # noqa: E402
from stable_baselines3.common.vec_env import VecEnv  # noqa: E402

PERIOD = 10_000
PERIODIC_EPISODES = 10
MARK_EPISODES = 100
recipe = RECIPES[args.name]


class EntryPoint(VecEnv):
    """Gymnasium's vector entry point. It resets a step late, and that step counts as any other."""

    def __init__(self):
        inner = gymnasium.make_vec(recipe.env, recipe.envs, "vector_entry_point")
        self.inner = inner
        super().__init__(recipe.envs, inner.single_observation_space, inner.single_action_space)

    def reset(self):
        return self.inner.reset(seed=args.seed)[0]

    def step_async(self, actions):
        self.actions = actions

    def step_wait(self):
        observation, reward, terminated, truncated, _ = self.inner.step(self.actions)
        infos = [{}] * self.num_envs
        for row in np.flatnonzero(truncated & ~terminated):
            infos[row] = {"terminal_observation": observation[row], "TimeLimit.truncated": True}
        return observation, reward, terminated | truncated, infos

    def get_attr(self, attr_name, indices=None):
        return [getattr(self.inner, attr_name)] * self.num_envs

    def _unused(self, *_):
        """Stands for the abstract methods that training does not need."""

    close = _unused
    set_attr = _unused
    env_method = _unused
    env_is_wrapped = _unused


class Convolutions(BaseFeaturesExtractor):
    """The recipe's convolutions, flattened."""

    def __init__(self, space):
        channels, side, _ = space.shape
        layers = []
        for filters, size, stride in recipe.convolutions:
            layers += [torch.nn.Conv2d(channels, filters, size, stride), torch.nn.ReLU()]
            channels = filters
            side = (side - size) // stride + 1
        super().__init__(space, channels * side**2)
        self.layers = torch.nn.Sequential(*layers, torch.nn.Flatten())

    def forward(self, images):
        return self.layers(images)


def atari_game():
    """The game in the same wrappers as ours."""
    importlib.import_module("ale_py")
    game = gymnasium.make(recipe.env, frameskip=1, disable_env_checker=True)
    game.unwrapped._obs_type = "ram"  # the wrapper reads the screen itself
    env = gymnasium.wrappers.AtariPreprocessing(game, screen_size=recipe.side)
    return gymnasium.wrappers.FrameStackObservation(env, 4)


def evaluate(model, episodes):
    """The greedy policy's mean return and success rate, on fresh episodes."""
    env = gymnasium.make(recipe.env)
    returns = []
    successes = []
    for episode in range(episodes):
        observation, _ = env.reset(seed=2**30 + 1000 * model.num_timesteps + episode)
        total = 0.0
        success = False
        over = False
        while not over:
            action = model.predict(observation, deterministic=True)[0]
            observation, reward, terminated, truncated, info = env.step(action)
            total = total + float(reward)
            over = terminated or truncated
            success |= bool(info.get("success"))
        returns.append(total)
        successes.append(success)
    return {"mean_return": np.mean(returns), "success_rate": np.mean(successes)}


class Clock(BaseCallback):
    """Reads the time between two rounds."""

    warm = None
    last = None
    evaluated = 0
    solved = False

    def _on_rollout_start(self):
        model = self.model
        steps = self.model.num_timesteps
        self.last = steps, time.time()
        if self.warm is None and steps >= args.warm:
            self.warm = self.last
        if args.target is not None and steps // PERIOD > self.evaluated // PERIOD:
            self.evaluated = steps
            self.solved = all(
                evaluate(model, episodes)["mean_return"] >= args.target
                for episodes in (PERIODIC_EPISODES, MARK_EPISODES)
            )

    def _on_step(self):
        return not self.solved


settings = dict(recipe.settings)
policy = "MlpPolicy"
if recipe.hindsight:
    importlib.import_module("gymnasium_robotics")
    settings["replay_buffer_class"] = HerReplayBuffer
    policy = "MultiInputPolicy"
source = recipe.env
if recipe.side:
    source = atari_game
    policy = "CnnPolicy"
if recipe.convolutions:
    settings["policy_kwargs"]["features_extractor_class"] = Convolutions
env = EntryPoint() if recipe.vector else make_vec_env(source, recipe.envs, args.seed)
algorithm = getattr(importlib.import_module(args.library), recipe.algorithm)
model = algorithm(policy, env, seed=args.seed, device="cpu", **settings)
clock = Clock()
model.learn(args.steps, clock)
report = {"warm": clock.warm, "last": clock.last, "done": time.time(), "threads": args.threads}
report["evaluation"] = evaluate(model, args.episodes) if args.episodes else None
print(json.dumps(report))
