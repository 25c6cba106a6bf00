"""Kills workers, Redis and the trainer at random: python benchmarks/chaos.py [RUNS]"""

import random
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from harness import scratch, servers, support

from rl_coach_lite.checkpoints.reader import checkpoints
from rl_coach_lite.checkpoints.stores import open_store

PRESETS = {"FourRooms_HAC": 6000, "CartPole_ClippedPPO": 30_000}
CASES = [(preset, lag) for preset in PRESETS for lag in (0, 1)]
WORKERS = 2


def flags(preset, lag):
    steps = PRESETS[preset]
    settings = f"slots={WORKERS}; lag={lag}; evaluate_every={steps // 3}"
    periods = ["--steps", steps, "--checkpoint-steps", steps // 30, "--eval-episodes", 1]
    return ["-p", preset, "-cp", settings, *periods]


def calm_run(case):
    """In one process, without Redis or S3."""
    run = support.Command(*flags(*case), "--json").ends_with(0).json["run"]
    return support.outcome(run)


def trial(number, case, expected):
    rng, store = random.Random(number), f"s3://{servers.BUCKET}/{number}"
    with servers.Redis() as redis:
        meet = ["--redis", redis.url, "-e", number]

        def start(role):
            if role != "trainer":
                return support.Command("rollout-worker", *meet, "--worker-id", role)
            # A new folder each time, as on another machine.
            where = ["--store", store, "-ep", f"machine{rng.getrandbits(32)}", "--json"]
            return support.Command("trainer", *flags(*case), *meet, *where)

        def progress(reader=open_store(store)):  # noqa: B008
            assert running["trainer"].process.poll() in (None, 0), running["trainer"].err
            return max((found.name.steps for found in checkpoints(reader)), default=0)

        running = {role: start(role) for role in ("trainer", *range(WORKERS))}
        victims = ["trainer", "redis", *rng.choices(range(WORKERS), k=2)]
        rng.shuffle(victims)
        moments = sorted(rng.uniform(0, 0.8) * PRESETS[case[0]] for _ in victims)
        kills = Counter()
        try:
            for victim, moment in zip(victims, moments, strict=True):
                servers.until(lambda moment=moment: progress() >= moment)
                time.sleep(rng.uniform(0, 0.1))
                if running["trainer"].process.poll() is not None:
                    break
                kills[victim if isinstance(victim, str) else "worker"] += 1
                if victim == "redis":
                    redis.kill()
                    redis.start()
                else:
                    running[victim].process.kill()
                    running[victim].process.wait()
                    running[victim] = start(victim)
            same = support.outcome(running["trainer"].ends_with(0).json["run"]) == expected
            for command in running.values():
                command.ends_with(0)
        finally:
            for command in running.values():
                command.process.kill()
    print(f"{case}, killed {victims}: {'same' if same else 'DIFFERENT'}", flush=True)
    return same, kills


def main(runs):
    with scratch(), servers.S3(), ThreadPoolExecutor(2) as pool:
        calm = dict(zip(CASES, pool.map(calm_run, CASES), strict=True))
        cases = [CASES[number % len(CASES)] for number in range(runs)]
        results = list(pool.map(trial, range(runs), cases, map(calm.get, cases)))
    same = sum(same for same, _ in results)
    print(f"{same} of {runs} identical; kills: {dict(sum((k for _, k in results), Counter()))}")
    return same != runs


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 20))
