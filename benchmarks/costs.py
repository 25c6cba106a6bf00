"""What a second level, `policy.act`, `load` and a full replay cost.

python benchmarks/costs.py [levels] [policy] [replay] [memory]
"""

import multiprocessing
import subprocess
import sys
import time
from statistics import median
from unittest.mock import patch

import numpy as np
from harness import scratch
from racing import preset_of, row, spread

import rl_coach_lite as coach
from rl_coach_lite.collection.slot import Slot
from rl_coach_lite.config.lookup import find_preset
from rl_coach_lite.core.jobs import Job, Phase
from rl_coach_lite.memories.replay import ReplayMemory
from rl_coach_lite.runs.trained import Trained


def levels():
    """PointMaze_HAC, against its driver alone on the task's goal, after a short training."""
    two = find_preset("PointMaze_HAC").preset
    driver = two.levels["driver"].replace(directive=coach.TaskGoal(), steps_limit=None)
    stacks = two.replace(levels={"driver": driver}), two
    runs = [Trained(coach.train(p, steps=20_000, eval_episodes=0).run, None) for p in stacks]
    for count in (1, 8):
        slots = [Slot(0, two.env.replace(count=count), r.config.stack, r.spec) for r in runs]
        times = np.zeros((15, 2))
        for turn, side in np.ndindex(times.shape):
            job = Job(0, turn, Phase.TRAIN, 1000 // count, turn, 0, runs[side].weights)
            times[turn, side] = 1e3 * slots[side].run(job).seconds
        ratio = median(times[:, 1] / times[:, 0])
        row(f"{count} environments", *np.median(times, 0).round(), f"{ratio:.2f}")
        for slot in slots:
            slot.close()


def policy():
    """Prints what `policy.act` and `coach.load` take."""
    run = coach.train(preset_of("ppo_cartpole"), steps=512, eval_episodes=0).run
    loaded = coach.load(run)
    seen = np.zeros(4, np.float32)
    times = []
    for _ in range(15):
        began = time.perf_counter()
        for _ in range(5000):
            loaded.act(seen)
        times.append((time.perf_counter() - began) / 5000 * 1e6)
    row("policy.act, µs", spread(times))
    script = (
        "import time; a = time.time(); import rl_coach_lite as coach; b = time.time(); "
        f"coach.load({str(run)!r}); print(time.time() - a, time.time() - b)"
    )
    lines = [subprocess.check_output([sys.executable, "-c", script]).split() for _ in range(5)]
    whole, alone = np.array(lines, float).T
    row("coach.load, s", spread(alone, 2), "with the import", spread(whole, 2))


def resident():
    """This process's resident memory, in megabytes."""
    with open("/proc/self/statm") as file:
        return int(file.read().split()[1]) * 4096 / 1e6


class Filled(coach.Listener):
    """Fills the memory with copies of the heat-up, then times the rounds that follow."""

    def __init__(self):
        self.memories = {}
        self.readings = []
        self.before = None

    def on_round(self, counters):
        if counters.steps < 8192:  # the learner has been compiled by then
            return
        if self.before is None:
            self.before = resident()
        for memory, block in self.memories.items():
            while memory.size < memory._ring.capacity:
                ADD(memory, block)
        self.readings.append((time.perf_counter(), counters.steps))


ADD = ReplayMemory.add
KINDS = {
    "uniform": (preset_of("dqn_cartpole"), {}),
    "prioritised": (preset_of("dqn_cartpole"), {"prioritized": coach.Prioritized()}),
    "hindsight": ("PointMaze_HER", {}),
}


def filled(kind, capacity):
    """Steps a second, the megabytes that the process has grown by, and those of the raw arrays."""
    source, settings = KINDS[kind]
    preset = find_preset(source).preset
    clock = Filled()
    ((name, level),) = preset.stack.items()
    memory = level.agent.memory.replace(capacity=capacity, **settings)
    level = level.replace(agent=level.agent.replace(memory=memory))
    preset = preset.replace(agent=None, levels={name: level})

    def add_and_keep(memory, block):
        clock.memories.setdefault(memory, block)
        ADD(memory, block)

    with patch.object(ReplayMemory, "add", add_and_keep):
        coach.train(preset, steps=20_000, eval_episodes=0, listeners=[clock])
    seconds, steps = np.diff(clock.readings, axis=0).T
    raw = sum(
        column.nbytes for memory in clock.memories for column in memory._ring.columns.values()
    )
    return np.median(steps / seconds), resident() - clock.before, raw / 1e6


def replay():
    """Prints each kind of replay's steps a second, when full at 100k and at 1M transitions."""
    for kind in KINDS:
        small, large = np.transpose(
            [[filled(kind, capacity)[0] for capacity in (100_000, 1_000_000)] for _ in range(3)]
        )
        row(kind, spread(small), spread(large), f"{median(large / small):.2f}")


def long_run():
    """The megabytes in each fifth of a million steps, whose replay is soon full."""
    sizes = []

    class Watch(coach.Listener):
        """Notes the resident memory at each evaluation period."""

        def on_health(self, counters, levels):
            sizes.append(round(resident()))

    agent = coach.DQN(hidden=(64, 64), updates=4, memory=coach.Replay(capacity=100_000))
    every = {"evaluate_every": coach.Steps(200_000), "checkpoint_steps": 50_000}
    preset = coach.Preset(
        env=coach.Env(source="CartPole-v1", count=8), agent=agent, steps=10**6, **every
    )
    coach.train(preset, eval_episodes=0, listeners=[Watch()])
    return sizes


def memory():
    """Prints the memory that replays take, each in a new process, which has none freed to reuse."""
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as fresh:
        for kind in KINDS:
            _, grown, raw = fresh.apply(filled, (kind, 1_000_000))
            row(kind, f"{grown:.0f}", f"{raw:.0f}", f"{grown / raw:.2f}")
        row("MB", *fresh.apply(long_run))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (levels, policy, replay, memory)}
    with scratch():
        for part in sys.argv[1:] or parts:
            parts[part]()
