"""Kills runs at random moments, resumes them, and compares: python benchmarks/kills.py [KILLS]"""

import itertools
import random
import re
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from harness import scratch, servers, support

PRESETS = {"CartPole_DQN": 8000, "CartPole_ClippedPPO": 40_000, "FourRooms_HAC": 6000}
PRESETS |= {"Pendulum_SAC": 4000, "PointMaze_HAC": 8000}


def start(preset, *more):
    steps = PRESETS[preset]
    flags = ["--steps", steps, "--checkpoint-steps", steps // 40, "--eval-episodes", 1]
    command = support.Command("-p", preset, *flags, "-cp", f"evaluate_every={steps // 4}", *more)
    command.says("To resume")
    return command


def calm_run(preset):
    command, began = start(preset, "-e", preset), time.monotonic()
    command.says(f"Evaluation at step {PRESETS[preset] // 1000},")
    seconds = time.monotonic() - began
    command.ends_with(0)
    return support.outcome(f"experiments/{preset}"), seconds


def trial(number, preset, on_s3, calm):
    rng, (expected, seconds) = random.Random(number), calm[preset]
    for attempt in itertools.count():  # again, if the run ends before its kill
        name = f"{number}-{attempt}"
        flags = ["-e", name, *(["--store", f"s3://{servers.BUCKET}/{name}"] * on_s3)]
        victim = start(preset, *flags)
        time.sleep(rng.uniform(0, seconds))
        victim.process.kill()
        if victim.process.wait() == -signal.SIGKILL:
            break
    # With S3 the resume has an empty folder, as another machine would.
    folder = "elsewhere" if on_s3 else "experiments"
    resumed = start(preset, *flags, "-ep", folder).ends_with(0)
    step = re.search(r"Continuing from step (\d+)", resumed.err)
    same = support.outcome(f"{folder}/{name}") == expected
    where, origin = "S3" if on_s3 else "folder", step[1] if step else 0
    print(
        f"{preset}, {where}, resumed from {origin}: {'same' if same else 'DIFFERENT'}", flush=True
    )
    return same, bool(step)


def main(kills):
    cases = itertools.cycle(itertools.product(PRESETS, (False, True)))
    with scratch(), servers.S3(), ThreadPoolExecutor(2) as pool:
        calm = dict(zip(PRESETS, pool.map(calm_run, PRESETS), strict=True))
        trials = [pool.submit(trial, number, *next(cases), calm) for number in range(kills)]
        same, resumed = map(sum, zip(*(each.result() for each in trials), strict=True))
    print(f"{same} of {kills} identical; {resumed} had a checkpoint to resume from")
    return same != kills


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 50))
