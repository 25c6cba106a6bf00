"""Puts cloning beside IQL and BCQ, on logs of mixed quality that it makes first.

    python benchmarks/mixed_logs.py CartPole-v1 FOLDER --seeds 0 1 2
    python benchmarks/mixed_logs.py Hopper-v5 FOLDER --seeds 0 1 2 --online 10000

Each source adds the same number of steps to the logs, which are kept in FOLDER in D4RL's layout.

- CartPole: a rule that balances for good, a rule that looks at the pole's angle alone, and random
  actions. A tenth of both rules' actions are random too.
- Hopper: one run of Mujoco_ClippedPPO at five times in its training, each with its own noise.

Cloning gets the networks, the batches, the updates and the input statistics of the preset that it
stands beside. A score is the mean return of greedy episodes, with the last weights.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import gymnasium
import h5py
import numpy as np

import rl_coach_lite as coach
from rl_coach_lite.config.lookup import find_preset

DATA_SEED = 1000
STEPS_PER_SOURCE = {"CartPole-v1": 20_000, "Hopper-v5": 30_000}
PRESETS = {"CartPole-v1": ["Logs_IQL", "Logs_BCQ"], "Hopper-v5": ["Logs_IQL"]}
HOPPER_STAGES = [40_000, 80_000, 120_000, 160_000, 200_000]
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


def hopper_sources():
    """PPO's policy at several times in its training, by name."""
    with tempfile.TemporaryDirectory() as scratch:
        options = {"env": "Hopper-v5", "seed": DATA_SEED, "eval_episodes": 0}
        with coach.build("Mujoco_ClippedPPO", experiment_path=scratch, **options) as graph:
            for stage in HOPPER_STAGES:
                graph.train_and_act(stage - graph.counters.steps)
                graph.save_checkpoint()
                policy = coach.load(graph.run)
                policy.reset(seed=DATA_SEED)
                yield f"ppo {stage:06}", lambda seen, policy=policy: policy.act(seen, False)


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


def make_logs(name, folder):
    """Writes one file into `folder` for each source of the environment `name`."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    unfinished = Path(tempfile.mkdtemp(dir=folder.parent))
    env = gymnasium.make(name)
    env.reset(seed=DATA_SEED)
    sources = {"CartPole-v1": cartpole_sources, "Hopper-v5": hopper_sources}[name]
    for source, act in sources():
        mean_return = record(env, act, STEPS_PER_SOURCE[name], unfinished / f"{source}.hdf5")
        print(json.dumps({"source": source, "return": round(mean_return)}), flush=True)
    unfinished.rename(folder)


def cloning_beside(preset):
    """`preset` with behavior cloning as its agent, on the same networks and batches."""
    shared = ("hidden", "activation", "batch_size", "learning_rate")
    agent = coach.BehaviorCloning(**{name: getattr(preset.agent, name) for name in shared})
    return preset.replace(agent=agent, filters=[coach.NormalizeObservation()])


def score(preset, args, data, seed, online):
    """The return after learning from the logs, and then after each fifth of `online` steps."""
    options = {"env": args.env, "data": data, "seed": seed, "steps": online, "eval_episodes": 0}
    with (
        tempfile.TemporaryDirectory() as scratch,
        coach.build(preset, experiment_path=scratch, overrides=args.cp, **options) as graph,
    ):
        graph.learn_from_data()
        returns = [graph.evaluate(EPISODES).mean_return]
        while not graph.should_stop():
            graph.train_and_act(online // 5)
            returns.append(graph.evaluate(EPISODES // 3).mean_return)
    return [round(value) for value in returns]


def main():
    """Makes the logs if they are missing, and prints each agent's score on each seed."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("env", choices=list(PRESETS))
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, nargs="*", default=[0, 1, 2])
    parser.add_argument("--online", type=int, default=0, help="steps to go on for afterwards")
    parser.add_argument("--only", nargs="+", help="some of: cloning, Logs_IQL, Logs_BCQ")
    parser.add_argument("-cp", default=[], action="append", help="settings to change")
    args = parser.parse_args()

    data = args.folder / args.env
    if not data.exists():
        make_logs(args.env, data)
    presets = {name: find_preset(name).preset for name in PRESETS[args.env]}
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
