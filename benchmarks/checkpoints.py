"""Checkpoints of a large Hopper replay, on a local S3: python benchmarks/checkpoints.py"""

import itertools
import statistics
import time

from harness import scratch, servers

import rl_coach_lite as coach
from rl_coach_lite.checkpoints.reader import checkpoints, load_newest
from rl_coach_lite.checkpoints.stores import open_store
from rl_coach_lite.checkpoints.writer import CheckpointWriter, Summary
from rl_coach_lite.collection.runner import LocalRunner
from rl_coach_lite.environments.batch import describe
from rl_coach_lite.graph.events import Listener
from rl_coach_lite.graph.loop import TrainingLoop
from rl_coach_lite.levels.binding import bind_levels

FULL = 1_000_000
PERIOD = 10_000
PERIODS = 4
STORE = f"s3://{servers.BUCKET}/run"
# Random actions fill the memory. The networks have the usual size; fewer updates make a pause
# stand out against short rounds.
PRESET = coach.Preset(
    env="Hopper-v5",
    agent=coach.SAC(updates=1, update_every=coach.Steps(40)),
    heatup=coach.Steps(FULL),
    steps=FULL,
    eval_episodes=0,
    checkpoint_seconds=1e9,
    keep_checkpoints=PERIODS + 1,
)


class Clock(Listener):
    """Notes the time at which each round ends, by its step."""

    def __init__(self):
        self.times = {}

    def on_round(self, counters):
        self.times[counters.steps] = time.perf_counter()


def whole_save_and_restore(repeat):
    """The newest checkpoint's megabytes, and the seconds to save it whole and to restore it."""
    spec = describe(PRESET.env)
    runner = LocalRunner(PRESET.env, PRESET.lineup, spec)
    loop = TrainingLoop(bind_levels(PRESET.stack, spec), PRESET, runner, runner, 1)
    loop.sync()
    savers = loop.collect_savers()
    began = time.perf_counter()
    loaded = load_newest(checkpoints(open_store(STORE)), lambda manifest: manifest.savers)
    savers.restore(loaded.states)
    restored = time.perf_counter()
    writer = CheckpointWriter(open_store(f"{STORE}-{loaded.manifest.steps}-{repeat}"), keep=1)
    writer.write(Summary(**dict(loaded.manifest)), savers.pack())
    return (
        sum(part.size for part in set(loaded.manifest.parts())) / 1e6,
        time.perf_counter() - restored,
        restored - began,
    )


def main():
    """Prints the cost of whole checkpoints, and then of periodic ones, which send what changed."""
    print("| transitions | MB | whole save, s | restore, s |\n|--:|--:|--:|--:|")
    for steps in (FULL // 10, FULL // 4, FULL // 2, FULL):
        coach.train(PRESET, steps=steps, store=STORE)
        size, save, restore = map(
            statistics.median, zip(*map(whole_save_and_restore, range(3)), strict=True)
        )
        print(f"| {steps:,} | {size:.1f} | {save:.2f} | {restore:.2f} |", flush=True)

    clock = Clock()
    end = FULL + PERIODS * PERIOD + PERIOD // 2
    coach.train(PRESET, steps=end, store=STORE, checkpoint_steps=PERIOD, listeners=[clock])
    marks = sorted(clock.times)
    rounds = {a: clock.times[b] - clock.times[a] for a, b in itertools.pairwise(marks)}
    usual = statistics.median(rounds.values())
    manifests = {found.name.steps: found.manifest() for found in checkpoints(open_store(STORE))}
    for steps in range(FULL + 2 * PERIOD, end, PERIOD):
        parts, before = (set(manifests[at].parts()) for at in (steps, steps - PERIOD))
        sent, whole = (sum(part.size for part in group) for group in (parts - before, parts))
        after = [seconds - usual for at, seconds in rounds.items() if steps <= at < steps + 1000]
        print(
            f"At {steps:,}: pause {1e3 * after[0]:.0f} ms, {1e3 * sum(after):.0f} ms lost in the "
            f"next 1,000 steps; sent {sent / 1e6:.1f} of {whole / 1e6:.1f} MB ({sent / whole:.1%})"
        )


if __name__ == "__main__":
    with scratch(), servers.S3():
        main()
