"""Trains the hierarchies, their flat baselines and their ablations, and makes the table and curves.

    python benchmarks/hierarchies.py FOLDER [RUN ...] [--seed S]

Each run goes through the installed command, and is kept in FOLDER, where a finished one is not
repeated. All of them take about three hours on one core.
"""

import argparse
import json
import subprocess
from pathlib import Path
from typing import NamedTuple

from harness import support

EVALUATION_SEED = 1000


class Run(NamedTuple):
    preset: str
    env: str
    steps: int
    variant: str = ""
    overrides: str = ""
    seeds: int = 3
    episodes: int = 100


MEDIUM, LARGE, DENSE = (f"PointMaze_{size}-v3" for size in ("Medium", "Large", "UMazeDense"))
NO_GRAPH = "levels.planner.agent.max_landmarks=2"
NO_TEST = "levels.navigator.transforms.1.rate=0"
NO_CORRECTION = "levels.manager.transforms=()"
RUNS = {
    "planner": Run("PointMaze_Planner", LARGE, 60_000),
    "planner-no-graph": Run("PointMaze_Planner", LARGE, 60_000, "no graph", NO_GRAPH),
    "her-large-60k": Run("PointMaze_HER", LARGE, 60_000),
    "hac-large": Run("PointMaze_HAC", LARGE, 480_000),
    "her-large": Run("PointMaze_HER", LARGE, 480_000),
    "hac": Run("PointMaze_HAC", MEDIUM, 240_000),
    "hac-no-test": Run("PointMaze_HAC", MEDIUM, 240_000, "no subgoal test", NO_TEST),
    "her": Run("PointMaze_HER", MEDIUM, 240_000),
    "hac3": Run("PointMaze_HAC3", MEDIUM, 480_000),
    "her-480k": Run("PointMaze_HER", MEDIUM, 480_000),
    "hiro": Run("PointMaze_HIRO", DENSE, 300_000),
    "hiro-no-correction": Run("PointMaze_HIRO", DENSE, 300_000, "no correction", NO_CORRECTION),
    "her-dense": Run("PointMaze_HER", DENSE, 300_000),
    "ant-large": Run("AntMaze_Planner", "PaperAntMaze_Large-v5", 500_000, seeds=2),
    "ant-ends": Run("AntMaze_Planner", "PaperAntMaze_EndToEnd-v5", 300_000, seeds=2),
    "pendulum": Run("Pendulum_HAC", "GoalPendulum-v0", 100_000),
    "chain": Run("Chain_HDQN", "StochasticChain-v0", 20_000, episodes=10_000),
    "fetch-reach": Run("Fetch_HER", "FetchReach-v4", 20_000),
    "fetch-push": Run("Fetch_HER", "FetchPush-v4", 200_000),
}


def coach(*words):
    done = subprocess.run([support.COACH, *map(str, words), "--json"], stdout=subprocess.PIPE)
    done.check_returncode()
    return json.loads(done.stdout)


def measure(run, seed, folder):
    trained = coach(
        *("-p", run.preset, "-lvl", run.env, "--steps", run.steps, "--seed", seed),
        *("-cp", run.overrides, "--eval-episodes", 0, "-ep", folder.parent, "-e", folder.name),
    )
    # An episode counts once it has succeeded, so the rest of it need not be played.
    early = ["--env-arg", "continuing_task=False"] * ("Maze" in run.env)
    score = coach(
        "evaluate", folder, "--episodes", run.episodes, "--seed", EVALUATION_SEED + seed, *early
    )
    return {**score, "seconds": trained["steps"] / trained["steps_per_second"]}


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("runs", nargs="*", metavar="RUN", help=", ".join(RUNS))
    parser.add_argument("--seed", type=int, help="only this seed, and no report")
    args = parser.parse_args()
    for name in args.runs or RUNS:
        for seed in range(RUNS[name].seeds) if args.seed is None else [args.seed]:
            score = args.folder.absolute() / f"{name}-{seed}" / "score.json"
            if not score.exists():
                score.write_text(json.dumps(measure(RUNS[name], seed, score.parent)))
                print(score.parent.name, score.read_text())


if __name__ == "__main__":
    main()
