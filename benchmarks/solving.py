"""Seconds from the command to a solved task, beside Stable-Baselines3.

python benchmarks/solving.py [classic] [maze] [cheetah] [acrobot] [pong]
"""

import sys
from statistics import median

from harness import scratch, support
from racing import install_peers, race, row, spread, timed

from rl_coach_lite.config.lookup import find_preset

SIDES = ("rl_coach_lite", "SB3")
SEEDS = range(3)


def classic():
    """Prints the seconds to a confirmed mark. Each side evaluates as `-asc` does."""
    row("preset", "library", "seconds", "steps", "ours over it")
    for name in ("CartPole_ClippedPPO", "Pendulum_SAC"):
        preset = find_preset(name).preset
        runs = {side: [] for side in SIDES}
        for seed in SEEDS:
            for side in SIDES:
                flags = "--seed", seed, "--target", preset.mark.mean_return
                runs[side].append(race(side, name, preset.steps, *flags))
        seconds = {side: [run["trained"] for run in runs[side]] for side in SIDES}
        for side in SIDES:
            steps = ", ".join(f"{run['last'][0]:,}" for run in runs[side])
            share = median(seconds["rl_coach_lite"]) / median(seconds[side])
            row(f"`{name}`", side, spread(seconds[side], 1), steps, f"{share:.2f}")


def scored(side, name, key, *overrides):
    """Trains a preset's whole budget with one library, and prints its score and seconds."""
    steps = find_preset(name).preset.steps
    run = race(side, name, steps, "--episodes", 100, *overrides)
    row(side, f"`{name}`", f"{steps:,}", f"{run['evaluation'][key]:.4g}", f"{run['trained']:.0f}")


def maze():
    """The medium point maze: SAC with hindsight replay, against HAC and the planner."""
    scored("SB3", "PointMaze_HAC", "success_rate")
    scored("rl_coach_lite", "PointMaze_HAC", "success_rate")
    scored("rl_coach_lite", "PointMaze_Planner", "success_rate", "--env", "PointMaze_Medium-v3")


def cheetah():
    """SAC on HalfCheetah, with both libraries."""
    for side in SIDES:
        scored(side, "Mujoco_SAC", "mean_return")


def acrobot():
    """Stable-Baselines3's DQN on Acrobot, over the seeds."""
    for seed in SEEDS:
        scored("SB3", "Acrobot_DQN", "mean_return", "--seed", seed)


def pong():
    """Pong_DQN until its mark is confirmed, which takes 20 fresh games."""
    row("seed", "steps", "seconds")
    for seed in SEEDS:
        command = support.COACH, "-p", "Pong_DQN", "-e", "pong", "--seed", seed, "--json"
        with scratch():
            run = timed([*command, "-asc", "--eval-episodes", 3])
        row(seed, f"{run['steps']:,}", f"{run['seconds']:.0f}")


if __name__ == "__main__":
    install_peers()
    parts = {part.__name__: part for part in (classic, maze, cheetah, acrobot, pong)}
    for part in sys.argv[1:] or parts:
        parts[part]()
