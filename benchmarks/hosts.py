"""Trains a hierarchy across separate hosts: through faults, or at several delays.

It needs Linux, root, iproute2, buildah, and the images that `docker/images.py` builds with buildah.
docs/distributed.md describes the method.
"""

import argparse
import json
import random
import shutil
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

from cluster import HOSTS, PRESET, STORE, WORKERS, Cluster, RunFailedError
from harness import support

ROUND = 256  # steps: 64 in each of four slots
BUDGET = 39 * ROUND
FIRST_FAULT = 2 * ROUND
LAST_FAULT = 14 * ROUND
SHORTEST_PARTITION = 1  # seconds
LONGEST_PARTITION = 12  # longer than it takes for a silent worker's slot to go to another
LOSS = 0.05
DELAY = 0.05  # seconds, each way
LAGS = (0, 1)
LOGS = ("episodes.csv", "evaluations.csv", "levels.csv")
SMALL_NETWORKS = "levels.*.agent.hidden=(8,); levels.*.agent.batch_size=16"

SPEED_DELAYS = (0, 0.01, 0.05)
SETTLING_SECONDS = 3
MEASURED_SECONDS = 22
MOST_SLOWDOWN = 0.15


class Outcome(NamedTuple):
    """All that two runs share if they are the same run."""

    steps: int
    weights: list[str]
    logs: dict[str, list[dict]]


class Fault(NamedTuple):
    """A "kill" or a "partition" of a host, once the trainer has reached `steps`."""

    steps: float
    kind: str
    host: str


def training_flags(lag):
    """The flags that the calm run and the runs with faults share."""
    periods = f"heatup={ROUND}; evaluate_every={8 * ROUND}; periodic_episodes=1"
    settings = f"{SMALL_NETWORKS}; {periods}; lag={lag}"
    flags = f"-p {PRESET.name} -e run --steps {BUDGET} --eval-episodes 1"
    return [*flags.split(), "-cp", settings]


def start_trainer(cluster, lag, workers, checkpoint_steps):
    """Starts a trainer in an empty folder. It resumes from S3 if there is a checkpoint."""
    flags = f"-n {workers} --store {STORE} --checkpoint-steps {checkpoint_steps}"
    cluster.start_container("trainer", ["coach", "trainer", *training_flags(lag), *flags.split()])


def outcome_of(cluster, inspected):
    """The finished trainer's logs, with the weights in `inspected`, a result of `coach inspect`."""
    if inspected["damaged"] or not all(level["updates"] for level in inspected["levels"]):
        raise RunFailedError(f"a checkpoint is damaged, or a level never learned: {inspected}")
    run = cluster.home("trainer") / "experiments/run"
    logs = {name: [row | {"seconds": None} for row in support.rows(run, name)] for name in LOGS}
    weights = [level["weights_sha256"] for level in inspected["levels"]]
    return Outcome(inspected["steps"], weights, logs)


def inspect_store(cluster):
    """Has a new worker container fetch and verify all that is in S3."""
    cluster.kill(WORKERS[0])
    cluster.start_container(WORKERS[0], ["coach", "inspect", STORE, "--json"])
    cluster.wait_for_success(WORKERS[0], "trainer")
    return json.loads(cluster.output(WORKERS[0]))


def calm_run(folder, lag, compiled):
    """Trains in one process, without Redis or S3. Keeps what XLA compiled in `compiled`."""
    with Cluster(folder, seed=0, compiled=compiled if compiled.exists() else None) as cluster:
        cluster.step_seconds = 0
        cluster.start_container("trainer", ["coach", *training_flags(lag)])
        cluster.wait_for_success("trainer")
        shutil.copytree(cluster.home("trainer") / "compiled", compiled, dirs_exist_ok=True)
        return outcome_of(cluster, support.inspect(cluster.home("trainer") / "experiments/run"))


def train_through_faults(cluster, lag, rng):
    """Kills each host's process once and cuts off each host once, at random steps."""

    def start(host):
        if host == "trainer":
            start_trainer(cluster, lag, len(WORKERS), checkpoint_steps=3 * ROUND)
        elif host == "redis":
            cluster.start_redis()
        elif host == "s3":
            cluster.start_s3()
        else:
            cluster.start_worker(host)

    def wait_for_steps(steps):
        cluster.wait_for(lambda: (cluster.status().get("steps") or 0) >= steps, f"step {steps:.0f}")

    def has_late_checkpoint():
        checkpoint = cluster.status().get("checkpoint")
        return checkpoint and checkpoint["steps"] > LAST_FAULT

    for host in ("s3", "redis", *WORKERS, "trainer"):
        start(host)
    faults = [
        Fault(rng.uniform(FIRST_FAULT, LAST_FAULT), kind, host)
        for kind in ("kill", "partition")
        for host in HOSTS
    ]
    for fault in sorted(faults):
        wait_for_steps(fault.steps)
        if fault.kind == "kill":
            cluster.kill(fault.host)
            start(fault.host)
        else:
            seconds = rng.uniform(SHORTEST_PARTITION, LONGEST_PARTITION)
            cluster.network.partition(fault.host, seconds)
    cluster.wait_for(has_late_checkpoint, "a checkpoint after the last fault")


def finish_on_one_worker(cluster, lag):
    """Kills all but S3. Then a new trainer, an empty Redis and one new worker finish the run."""
    for host in ("trainer", "redis", *WORKERS):
        cluster.kill(host)
    cluster.step_seconds = 0
    cluster.start_redis()
    cluster.start_worker(WORKERS[0])
    start_trainer(cluster, lag, workers=1, checkpoint_steps=BUDGET)
    cluster.wait_for(lambda: cluster.status().get("steps"), "the restore")
    restored = cluster.status()["steps"]
    if not LAST_FAULT < restored < BUDGET:
        raise RunFailedError(f"the last trainer began at step {restored}")
    cluster.wait_for_success("trainer", WORKERS[0])


def faulty_run(parent, calm, compiled, number):
    """One whole run. Returns whether it ended as the calm run did, and its packet counts."""
    folder = parent / str(number)
    lag = LAGS[number % len(LAGS)]
    began = time.monotonic()
    with Cluster(folder, number, compiled) as cluster:
        cluster.network.loss = LOSS
        cluster.network.delay = DELAY
        try:
            train_through_faults(cluster, lag, random.Random(number))
            finish_on_one_worker(cluster, lag)
            cluster.network.loss = 0
            cluster.network.delay = 0
            outcome = outcome_of(cluster, inspect_store(cluster))
            differing = [
                field
                for field in Outcome._fields
                if getattr(outcome, field) != getattr(calm[lag], field)
            ]
            failure = f"other {' and '.join(differing)}" if differing else None
        except RunFailedError as error:
            failure = str(error)
    verdict = f"FAILED, {failure}; see {folder}" if failure else "same"
    print(f"Run {number}, lag {lag}, {time.monotonic() - began:.0f} s: {verdict}", flush=True)
    return failure is None, cluster.network.packets


def faults(folder, numbers, at_once):
    """Returns whether the runs of these numbers all end with the calm run's weights and logs."""
    compiled = folder / "compiled"
    calm = {lag: calm_run(folder / f"calm{lag}", lag, compiled) for lag in LAGS}
    with ThreadPoolExecutor(at_once) as pool:
        results = list(pool.map(partial(faulty_run, folder, calm, compiled), numbers))
    passed = 0
    packets = Counter()
    for same, counts in results:
        passed += same
        packets += counts
    print(f"{passed} of {len(numbers)} runs ended with the calm run's weights and logs.")
    print("Packets:", ", ".join(f"{count:,} {fate}" for fate, count in packets.items()))
    return passed == len(numbers)


def speed(folder):
    """Prints one run's steps a second at each delay. Returns whether the longest costs little."""
    with Cluster(folder, seed=0) as cluster:

        def rounds_since(moment):
            lines = cluster.output("trainer").split("\n")[:-1]
            rounds = [[float(word) for word in line.split()] for line in lines]
            return [(seconds, steps) for seconds, steps in rounds if seconds >= moment]

        def measure():
            began = time.monotonic() + SETTLING_SECONDS
            cluster.wait_for(lambda: rounds_since(began + MEASURED_SECONDS), "the measurement")
            rounds = rounds_since(began)
            first_seconds, first_steps = rounds[0]
            last_seconds, last_steps = rounds[-1]
            return (last_steps - first_steps) / (last_seconds - first_seconds)

        cluster.start_redis()
        cluster.start_s3()
        cluster.start_container("trainer", ["python", PRESET.name, STORE])
        for worker in WORKERS:
            cluster.start_worker(worker)
        cluster.wait_for(lambda: len(rounds_since(0)) >= 8, "the end of heat-up and compilation")
        print("| delay each way, ms | round trip, ms | steps/s | cost |\n|--:|--:|--:|--:|")
        rates = []
        for delay in SPEED_DELAYS:
            cluster.network.delay = delay
            rates.append(measure())
            cost = 1 - rates[-1] / rates[0]
            round_trip = 1000 * cluster.round_trip()
            row = f"| {1000 * delay:.0f} | {round_trip:.1f} | {rates[-1]:.0f} | {cost:.1%} |"
            print(row, flush=True)
    return cost < MOST_SLOWDOWN


def main():
    """Returns the exit status: 1 if the part's mark is missed."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["faults", "speed"])
    parser.add_argument("--runs", type=int, default=20, help="with faults")
    parser.add_argument("--only", type=int, nargs="+", metavar="N", help="repeat just these runs")
    parser.add_argument("--at-once", type=int, default=4, help="runs; each takes about 1.5 GB")
    args = parser.parse_args()
    folder = Path(tempfile.mkdtemp(prefix="hosts-"))
    print(f"The logs are in {folder}, which is deleted if all goes well.", flush=True)
    numbers = args.only or range(args.runs)
    passed = faults(folder, numbers, args.at_once) if args.part == "faults" else speed(folder)
    if not passed:
        return 1
    shutil.rmtree(folder)
    return 0


if __name__ == "__main__":
    sys.exit(main())
