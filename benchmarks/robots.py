"""The planning robot's speed, and Atari_DQN's speed and memory.

python benchmarks/robots.py [robot] [atari]
"""

import json
import resource
import statistics
import subprocess
import sys
import time
from pathlib import Path

from harness import scratch, support

import rl_coach_lite as coach
from rl_coach_lite.api.inspect import inspect


def robot():
    """Prints the planning robot's steps a second under random actions, for two costmap sizes."""

    def rate(steps=20_000):
        began = time.perf_counter()
        for action in actions[:steps]:
            if any(env.step(action)[2:4]):
                env.reset()
        return steps / (time.perf_counter() - began)

    for pixels in (64, 133):
        env = coach.make_env("PlanningRobot-v0", pixels=pixels)
        env.reset(seed=0)
        env.action_space.seed(0)
        actions = [env.action_space.sample() for _ in range(20_000)]
        rates = [rate() for _ in range(3)]
        print(f"{pixels} pixels: {statistics.median(rates):,.0f} steps a second, resets included")


def atari():
    """Trains Atari_DQN for 100k steps, and prints its speed, checkpoint size and peak memory."""
    command = [
        support.COACH,
        "-p",
        "Atari_DQN",
        "--steps",
        "100k",
        "--eval-episodes",
        "0",
        "--json",
    ]
    run = Path(json.loads(subprocess.check_output(command))["run"])
    episodes = support.rows(run)
    heatup = [row for row in episodes if int(row["steps"]) <= 51_000]
    learning = episodes[len(heatup) :]
    for name, rows in {"heat-up": heatup, "learning": learning}.items():
        steps = int(rows[-1]["steps"]) - int(rows[0]["steps"])
        seconds = float(rows[-1]["seconds"]) - float(rows[0]["seconds"])
        print(f"{name}: {steps / seconds:,.0f} steps a second")
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e3
    print(f"checkpoint: {inspect(run)['bytes'] / 1e6:,.0f} MB; peak memory: {peak:,.0f} MB")


if __name__ == "__main__":
    with scratch():
        for name in sys.argv[1:] or ["robot", "atari"]:
            {"robot": robot, "atari": atari}[name]()
