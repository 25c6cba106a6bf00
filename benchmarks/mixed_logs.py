"""Puts cloning beside IQL and BCQ, on logs of mixed quality that it makes first.

    python benchmarks/mixed_logs.py CartPole FOLDER --seeds 0 1 2 --online 3000
    python benchmarks/mixed_logs.py Hopper FOLDER --seeds 0 1 2 --online 3000

Each source adds the same number of steps to the logs, which are kept in FOLDER in D4RL's layout.

- CartPole: a rule that balances for good, a rule that looks at the pole's angle alone, and random
  actions. A tenth of both rules' actions are random too.
- Hopper: one run of Mujoco_ClippedPPO at three times in its training, each with its own noise.
- Hopper-early: the same, at five times before that run has learned to hop.

Cloning gets the networks, the batches, the updates and the input statistics of the preset that it
stands beside. A score is the mean return of greedy episodes, with the last weights.
"""

import argparse
import json
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import gymnasium
import h5py
import numpy as np

import rl_coach_lite as coach
from rl_coach_lite.config.lookup import find_preset

DATA_SEED = 1000
KEYS = ("observations", "actions", "next_observations", "rewards", "terminals", "timeouts")
EPISODES = 30


def cartpole_sources():
    """Scripted policies from good to random, by name."""
    rng = np.random.default_rng(DATA_SEED)

    def rule(gains, randomness):
        def act(observation):
            if rng.random() < randomness:
                return int(rng.integers(2))
            return int(observation @ gains > 0)

        return act

    yield "balancing", rule([0.1, 0.3, 2, 1], 0.1)
    yield "angle only", rule([0, 0, 1, 0], 0.1)
    yield "random", rule([0, 0, 0, 0], 1)


def hopper_sources(period, count):
    """PPO's policy after each of the first periods of its training, by name."""
    with tempfile.TemporaryDirectory() as scratch:
        options = {"env": "Hopper-v5", "seed": DATA_SEED, "eval_episodes": 0}
        with coach.build("Mujoco_ClippedPPO", experiment_path=scratch, **options) as graph:
            for stage in range(period, count * period + 1, period):
                graph.train_and_act(stage - graph.counters.steps)
                graph.save_checkpoint()
                policy = coach.load(graph.run)
                policy.reset(seed=DATA_SEED)
                yield f"ppo {stage:06}", lambda seen, policy=policy: policy.act(seen, False)


class Recipe(NamedTuple):
    """How some logs are made, and the presets that stand beside cloning on them."""

    env: str
    sources: Callable
    steps_per_source: int
    presets: tuple[str, ...] = ("Logs_IQL",)


RECIPES = {
    "CartPole": Recipe("CartPole-v1", cartpole_sources, 20_000, ("Logs_IQL", "Logs_BCQ")),
    "Hopper": Recipe("Hopper-v5", partial(hopper_sources, 120_000, 3), 20_000),
    "Hopper-early": Recipe("Hopper-v5", partial(hopper_sources, 40_000, 5), 30_000),
}


def record(env, act, steps, path):
    """Writes whole episodes of at least `steps` steps in all, and returns their mean return."""
    rows = []
    episodes = 0
    while len(rows) < steps:
        observation, _ = env.reset()
        episodes += 1
        is_over = False
        while not is_over:
            action = act(observation)
            after, reward, terminated, truncated, _ = env.step(action)
            rows.append((observation, action, after, reward, terminated, truncated))
            observation = after
            is_over = terminated or truncated
    arrays = dict(zip(KEYS, map(np.array, zip(*rows, strict=True)), strict=True))
    with h5py.File(path, "w") as file:
        file.update(arrays)
    return arrays["rewards"].sum() / episodes


def make_logs(recipe, folder):
    """Writes one file into `folder` for each source of the recipe."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    unfinished = Path(tempfile.mkdtemp(dir=folder.parent))
    env = gymnasium.make(recipe.env)
    env.reset(seed=DATA_SEED)
    for source, act in recipe.sources():
        mean_return = record(env, act, recipe.steps_per_source, unfinished / f"{source}.hdf5")
        print(json.dumps({"source": source, "return": round(mean_return)}), flush=True)
    unfinished.rename(folder)


def cloning_beside(preset):
    """`preset` with behavior cloning as its agent, on the same networks and batches."""
    shared = ("hidden", "activation", "batch_size", "learning_rate")
    agent = coach.BehaviorCloning(**{name: getattr(preset.agent, name) for name in shared})
    return preset.replace(agent=agent, filters=[coach.NormalizeObservation()])


def score(preset, args, data, seed, online):
    """The return after learning from the logs, and then after each third of `online` steps."""
    env = RECIPES[args.logs].env
    options = {"env": env, "data": data, "seed": seed, "steps": online, "eval_episodes": 0}
    with (
        tempfile.TemporaryDirectory() as scratch,
        coach.build(preset, experiment_path=scratch, overrides=args.cp, **options) as graph,
    ):
        graph.learn_from_data()
        returns = [graph.evaluate(EPISODES).mean_return]
        while not graph.should_stop():
            graph.train_and_act(online // 3)
            returns.append(graph.evaluate(EPISODES // 3).mean_return)
    return [round(value) for value in returns]


def main():
    """Makes the logs if they are missing, and prints each agent's score on each seed."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", choices=list(RECIPES))
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, nargs="*", default=[0, 1, 2])
    parser.add_argument("--online", type=int, default=0, help="steps to go on for afterwards")
    parser.add_argument("--only", nargs="+", help="some of: cloning, Logs_IQL, Logs_BCQ")
    parser.add_argument("-cp", default=[], action="append", help="settings to change")
    args = parser.parse_args()

    recipe = RECIPES[args.logs]
    data = args.folder / args.logs
    if not data.exists():
        make_logs(recipe, data)
    presets = {name: find_preset(name).preset for name in recipe.presets}
    presets = {"cloning": cloning_beside(presets["Logs_IQL"]), **presets}
    for name in args.only or presets:
        for seed in args.seeds:
            began = time.process_time()
            online = 0 if name == "cloning" else args.online
            returns = score(presets[name], args, data, seed, online)
            seconds = round(time.process_time() - began)
            row = {"agent": name, "seed": seed, "returns": returns, "cpu_seconds": seconds}
            print(json.dumps(row), flush=True)


if __name__ == "__main__":
    main()
