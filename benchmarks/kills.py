"""Kills runs at random moments, resumes them, and compares: python benchmarks/kills.py [KILLS]"""

import itertools
import random
import re
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from harness import scratch, servers, support

PRESETS = {
    "CartPole_DQN": 8000,
    "CartPole_ClippedPPO": 40_000,
    "FourRooms_HAC": 6000,
    "Pendulum_SAC": 4000,
    "PointMaze_HAC": 8000,
}


def start(preset, *more):
    """Starts the command on `preset`, and returns once its run has begun."""
    steps = PRESETS[preset]
    flags = ["--steps", steps, "--checkpoint-steps", steps // 40, "--eval-episodes", 1]
    command = support.Command("-p", preset, *flags, "-cp", f"evaluate_every={steps // 4}", *more)
    command.says("To resume")
    return command


def undisturbed_run(preset):
    """The weights and logs of a run that is left alone, and the seconds that it trains for."""
    command = start(preset, "-e", preset)
    began = time.monotonic()
    command.says(f"Evaluation at step {PRESETS[preset] // 1000},")
    seconds = time.monotonic() - began
    command.ends_with(0)
    return support.outcome(f"experiments/{preset}"), seconds


def trial(number, preset, on_s3, undisturbed):
    """Kills and resumes one run. Returns whether it ended the same, and had a checkpoint."""
    rng = random.Random(number)
    expected, seconds = undisturbed[preset]
    for repeat in itertools.count():  # again, if the run ends before its kill
        name = f"{number}-{repeat}"
        flags = ["-e", name]
        if on_s3:
            flags += ["--store", f"s3://{servers.BUCKET}/{name}"]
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
    where = "S3" if on_s3 else "folder"
    resumed_from = step[1] if step else 0
    print(
        f"{preset}, {where}, resumed from {resumed_from}: {'same' if same else 'DIFFERENT'}",
        flush=True,
    )
    return same, bool(step)


def main(kills):
    """Runs the trials, two at a time. Returns True if any ended differently."""
    cases = itertools.cycle(itertools.product(PRESETS, (False, True)))
    with scratch(), servers.S3(), ThreadPoolExecutor(2) as pool:
        undisturbed = dict(zip(PRESETS, pool.map(undisturbed_run, PRESETS), strict=True))
        trials = [pool.submit(trial, number, *next(cases), undisturbed) for number in range(kills)]
        same, resumed = map(sum, zip(*(each.result() for each in trials), strict=True))
    print(f"{same} of {kills} identical; {resumed} had a checkpoint to resume from")
    return same != kills


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 50))
