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
    marks = [(int(row["steps"]), float(row["seconds"])) for row in support.rows(run)]
    heatup, learning = ([m for m in marks if (m[0] > 51_000) == late] for late in (False, True))
    for name, ((steps, seconds), *_, last) in {"heat-up": heatup, "learning": learning}.items():
        print(f"{name}: {(last[0] - steps) / (last[1] - seconds):,.0f} steps a second")
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e3
    print(f"checkpoint: {inspect(run)['bytes'] / 1e6:,.0f} MB; peak memory: {peak:,.0f} MB")


if __name__ == "__main__":
    with scratch():
        for name in sys.argv[1:] or ["robot", "atari"]:
            {"robot": robot, "atari": atari}[name]()
