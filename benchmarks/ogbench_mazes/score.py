"""Trains a preset on each data set, and scores it by OGBench's protocol: 5 tasks x 50 episodes.

    python score.py data/pointmaze-*.npz --seeds 0 1 2
    python score.py data/pointmaze-large-stitch.npz --sensors
    python score.py data/pointmaze-large-stitch.npz --episodes 500 -- -p Logs_HIQL --updates 50000

What follows `--` goes to `coach`. A run sees only the data, and is scored after `load`. Its time
is the CPU time of the whole command, on one thread. Each run prints a line of JSON.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import gymnasium
import numpy as np
import ogbench  # noqa: F401  (registers the mazes)

import rl_coach_lite as coach
from rl_coach_lite.tasks.sensor_maze import sense

TASKS = (1, 2, 3, 4, 5)
EPISODES = 50  # of each task


def prepare(source, target, sensors, episodes):
    """Writes the first episodes of a data set, or all, perhaps as the sensors see them."""
    arrays = dict(np.load(source))
    if episodes:
        rows = np.flatnonzero(arrays["terminals"])[episodes - 1] + 1
        arrays = {key: array[:rows] for key, array in arrays.items()}
    if sensors:
        arrays["observations"] = sense(arrays["observations"], np.random.default_rng(0))
    np.savez(target, **arrays)


def train(data, run, seed, flags):
    """Runs `coach`, and returns its CPU seconds."""
    command = [sys.executable, "-m", "rl_coach_lite", "-p", "Logs_Planner", "--data", data]
    command += ["--seed", str(seed), "-ep", run.parent, "-e", run.name, *flags]
    one_thread = {**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, check=True, env=one_thread, stdout=sys.stderr)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def score(policy, maze, seed, sensors, episodes=EPISODES):
    """The share of successes in each task. A task's episodes run side by side."""
    envs = [gymnasium.make(maze) for _ in range(episodes)]
    rng = np.random.default_rng(seed)
    np.random.seed(seed)  # the mazes draw their noise from the global generator

    def seen(states):
        return sense(np.array(states), rng) if sensors else np.array(states)

    rates = []
    for task in TASKS:
        states = []
        goals = []
        for env in envs:
            env.unwrapped.action_space.seed(int(rng.integers(2**30)))  # it poses the goal's ant
            state, info = env.reset(seed=int(rng.integers(2**30)), options={"task_id": task})
            states.append(state)
            goals.append(info["goal"])
        policy.reset(goal=seen(goals))
        is_running = np.ones(episodes, bool)
        successes = 0
        while is_running.any():
            actions = policy.act(seen(states), batched=True)
            for row in np.flatnonzero(is_running):
                states[row], _, terminated, truncated, info = envs[row].step(actions[row])
                if terminated or truncated:
                    is_running[row] = False
                    successes += info["success"]
        rates.append(successes / episodes)
    return rates


def main():
    """Trains and scores each data set with each seed."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="+", type=Path, help="files from make_data.py")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--sensors", action="store_true", help="see the point as in SensorMaze-v0")
    parser.add_argument("--episodes", type=int, help="learn from only this many")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the runs")
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    args = parser.parse_args(sys.argv[1:split])
    flags = sys.argv[split + 1 :]

    for seed in args.seeds:
        for source in args.data:
            body, layout, _ = source.stem.split("-")
            with tempfile.TemporaryDirectory() as folder:
                data = Path(folder) / source.name
                run = (args.keep or Path(folder)) / f"{source.stem}-{seed}"
                prepare(source, data, args.sensors, args.episodes)
                seconds = train(data, run, seed, flags)
                rates = score(coach.load(run), f"{body}-{layout}-v0", seed, args.sensors)
            result = {
                "data": source.stem,
                "sensors": args.sensors,
                "episodes": args.episodes,
                "flags": flags,
                "seed": seed,
                "success": round(float(np.mean(rates)), 3),
                "tasks": rates,
                "cpu_seconds": round(seconds),
            }
            print(json.dumps(result), flush=True)


if __name__ == "__main__":
    main()
