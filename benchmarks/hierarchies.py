"""Trains the hierarchies, their flat baselines and their ablations, and makes the table and curves.

    python benchmarks/hierarchies.py FOLDER [RUN ...] [--seed S]

Each run goes through the installed command, and is kept in FOLDER, where a finished one is not
repeated. All of them take about two and a half hours on one core.
"""

import argparse
import json
import math
import os
import subprocess
from pathlib import Path
from typing import NamedTuple

import numpy as np
from harness import support
from matplotlib.figure import Figure

EVALUATION_SEED = 1000
CURVE_POINTS = 16


class Run(NamedTuple):
    """A preset or a variant of it on one task: a row of the table for each budget."""

    preset: str
    env: str
    budgets: tuple[int, ...]  # one run is scored at each, and resumed
    variant: str = ""
    overrides: str = ""
    seeds: int = 3
    episodes: int = 100
    file: Path | None = None

    @property
    def label(self):
        return f"{self.preset}, {self.variant}" if self.variant else self.preset


MEDIUM, LARGE, DENSE = (f"PointMaze_{size}-v3" for size in ("Medium", "Large", "UMazeDense"))
NO_GRAPH = Path(__file__).with_name("no_graph.py")
NO_TEST = "levels.navigator.transforms.1=SubgoalTest(rate=0)"
NO_CORRECTION = "levels.manager.transforms=()"
RUNS = {
    "planner": Run("PointMaze_Planner", LARGE, (60_000,)),
    "planner-no-graph": Run("PointMaze_Planner", LARGE, (60_000,), "no graph", file=NO_GRAPH),
    "hac-large": Run("PointMaze_HAC", LARGE, (480_000,)),
    "her-large": Run("PointMaze_HER", LARGE, (60_000, 480_000)),
    "hac": Run("PointMaze_HAC", MEDIUM, (240_000,)),
    "hac-no-test": Run("PointMaze_HAC", MEDIUM, (240_000,), "no subgoal test", NO_TEST),
    "hac3": Run("PointMaze_HAC3", MEDIUM, (480_000,)),
    "her": Run("PointMaze_HER", MEDIUM, (240_000, 480_000)),
    "hiro": Run("PointMaze_HIRO", DENSE, (300_000,)),
    "hiro-no-correction": Run("PointMaze_HIRO", DENSE, (300_000,), "no correction", NO_CORRECTION),
    "her-dense": Run("PointMaze_HER", DENSE, (300_000,)),
    "ant-large": Run("AntMaze_Planner", "PaperAntMaze_Large-v5", (500_000,), seeds=2),
    "ant-ends": Run("AntMaze_Planner", "PaperAntMaze_EndToEnd-v5", (300_000,), seeds=2),
    "pendulum": Run("Pendulum_HAC", "GoalPendulum-v0", (100_000,)),
    "chain": Run("Chain_HDQN", "StochasticChain-v0", (60_000,), episodes=10_000),
    "fetch-reach": Run("Fetch_HER", "FetchReach-v4", (20_000,)),
    "fetch-push": Run("Fetch_HER", "FetchPush-v4", (100_000,), seeds=2),
}


def coach(*words):
    """Runs the installed command, and returns its JSON."""
    done = subprocess.run([support.COACH, *map(str, words), "--json"], stdout=subprocess.PIPE)
    done.check_returncode()
    return json.loads(done.stdout)


def measure(run, steps, seed, folder):
    """Trains one seed up to `steps`, and returns its score and its seconds."""
    preset = ("-p", run.file or run.preset)
    cpu_before = cpu_seconds()
    coach(
        *(*preset, "-lvl", run.env, "--steps", steps, "--seed", seed, "-cp", run.overrides),
        *("--eval-episodes", 0, "-ep", folder.parent, "-e", folder.name),
    )
    cpu = cpu_seconds() - cpu_before
    flags = ["--episodes", run.episodes, "--seed", EVALUATION_SEED + seed]
    # An episode counts once it has succeeded, so the rest of it need not be played.
    if run.env.startswith(("PointMaze", "PaperAntMaze")):
        flags += ["--env-arg", "continuing_task=False"]
    if run.file:
        flags += preset
    score = coach("evaluate", folder, *flags)
    seconds = float(support.rows(folder, "episodes.csv")[-1]["seconds"])
    return {**score, "seconds": seconds, "cpu_seconds": cpu}


def cpu_seconds():
    """The processor time of all the commands that have ended."""
    times = os.times()
    return times.children_user + times.children_system


def measure_missing(folder, runs, only_seed=None):
    """Trains and scores whatever of `runs`, a dict by name, has no score in `folder` yet."""
    for name, run in runs.items():
        seeds = range(run.seeds) if only_seed is None else [only_seed]
        for seed in seeds:
            for steps in run.budgets:
                score = folder / f"{name}-{seed}" / f"{steps}.json"
                if not score.exists():
                    score.write_text(json.dumps(measure(run, steps, seed, score.parent)))
                    print(score.parent.name, steps, score.read_text(), flush=True)


def stored_scores(folder, name, run, steps):
    """What `measure` returned for each seed of a run, at one of its budgets."""
    paths = [folder / f"{name}-{seed}" / f"{steps}.json" for seed in range(run.seeds)]
    return [json.loads(path.read_text()) for path in paths]


def measure_of(run):
    """The score's names in an evaluation and in episodes.csv. The chain is scored by return."""
    return ("mean_return", "return") if "Chain" in run.env else ("success_rate", "success")


def table(folder, names):
    """Yields the lines of the Markdown table."""
    yield "| task | preset | steps | each seed | mean | in training | seconds |"
    yield "|---|---|--:|---|--:|--:|--:|"
    for name in names:
        run = RUNS[name]
        for steps in run.budgets:
            runs = [folder / f"{name}-{seed}" for seed in range(run.seeds)]
            results = stored_scores(folder, name, run, steps)
            scores = [score[measure_of(run)[0]] for score in results]
            each = ", ".join(f"{score:.2f}" for score in scores)
            training = np.mean([curve(run, path, steps)[1] for path in runs])
            seconds = np.median([score["seconds"] for score in results])
            yield (
                f"| {run.env} | {run.label} | {steps // 1000}k | {each} | {np.mean(scores):.3f} "
                f"| {training:.2f} | {seconds:.0f} |"
            )


def curve(run, folder, budget):
    """The mean over the training episodes that ended in each equal part of the budget."""
    episodes = support.rows(folder, "episodes.csv")
    steps, values = np.array([[row["steps"], row[measure_of(run)[1]]] for row in episodes], float).T
    counts, edges = np.histogram(steps, CURVE_POINTS, (0, budget))
    totals = np.histogram(steps, edges, weights=values)[0]
    ends = edges[1:]
    filled = counts > 0
    return ends, np.interp(ends, ends[filled], totals[filled] / counts[filled])


def plot(folder, names):
    """Draws the training curves into curves.png, with a panel for each task."""
    tasks = list(dict.fromkeys(RUNS[name].env for name in names))
    height = math.ceil(len(tasks) / 3)
    figure = Figure((12, 3.2 * height), layout="constrained")
    panels = {task: figure.add_subplot(height, 3, 1 + index) for index, task in enumerate(tasks)}
    for name in names:
        run = RUNS[name]
        panel = panels[RUNS[name].env]
        curves = [curve(run, folder / f"{name}-{s}", run.budgets[-1]) for s in range(run.seeds)]
        steps, values = np.swapaxes(curves, 0, 1)
        thousands = steps[0] / 1000
        panel.plot(thousands, values.mean(0), label=run.label)
        panel.fill_between(thousands, values.min(0), values.max(0), alpha=0.15)
        panel.set(title=run.env, xlabel="thousand steps", ylabel=f"training {measure_of(run)[1]}")
        panel.legend(fontsize="small")
    figure.savefig(folder / "curves.png", dpi=90)


def parse_arguments(description, runs):
    """Reads the command line. Returns the folder, the chosen runs by name, and any one seed."""
    parser = argparse.ArgumentParser(description=description.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("runs", nargs="*", metavar="RUN", help=", ".join(runs))
    parser.add_argument("--seed", type=int, help="only this seed, and no report")
    args = parser.parse_args()
    return args.folder.absolute(), {name: runs[name] for name in args.runs or runs}, args.seed


def main():
    """Trains what has no score yet, and then makes the table and the curves."""
    folder, runs, only_seed = parse_arguments(__doc__, RUNS)
    measure_missing(folder, runs, only_seed)
    if only_seed is None:
        print("\n".join(table(folder, runs)))
        plot(folder, runs)


if __name__ == "__main__":
    main()
