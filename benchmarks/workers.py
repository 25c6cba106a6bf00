"""Scaling, intake and memory with workers: python benchmarks/workers.py [scaling|intake|memory]"""

import os
import re
import subprocess
import sys
import time
from pathlib import Path

import gymnasium
from harness import scratch, servers, support

import rl_coach_lite as coach
from rl_coach_lite.distributed.redis_worker import RedisWorker
from rl_coach_lite.distributed.worker import Worker
from rl_coach_lite.graph.events import Listener

JOB = 4096


class Sleepy(gymnasium.Wrapper):
    """CartPole as a slow simulator, which takes 10 ms a step."""

    def __init__(self):
        super().__init__(gymnasium.make("CartPole-v1"))

    def step(self, action):
        time.sleep(0.01)
        return self.env.step(action)


class Probe(Listener):
    """Samples the time, the steps and anything else after each round."""

    def __init__(self, more=tuple):
        self.more = more
        self.samples = []

    def on_round(self, counters):
        self.samples.append((time.perf_counter(), counters.steps, *self.more()))

    def rate(self, skip):
        """Steps a second, without the first rounds, which start processes and compile."""
        first = self.samples[skip]
        last = self.samples[-1]
        return (last[1] - first[1]) / (last[0] - first[0])


def scaling():
    """Prints the steps a second on the slow simulator, by the number of workers."""
    print("| workers | lag | steps/s | against one | efficiency |\n|--:|--:|--:|--:|--:|")
    single = None
    for workers, lag in ((1, 0), (4, 0), (32, 0), (32, 1)):
        probe = Probe()
        coach.train(
            "CartPole_ClippedPPO",
            env=Sleepy,
            steps=9 * 256 * workers,
            num_workers=workers,
            overrides={"lag": lag},
            eval_episodes=0,
            listeners=[probe],
        )
        rate = probe.rate(skip=2)
        if single is None:
            single = rate
        gain = rate / single
        print(
            f"| {workers} | {lag} | {rate:,.0f} | {gain:.2f} | {gain / workers:.0%} |", flush=True
        )


class Repeater(Worker):
    """Sends its first real result again and again, so that only the trainer limits the rate."""

    first = None

    def _run(self, request):
        if self.first is None:
            self.first = super()._run(request)
        return self.first


def intake():
    """Prints how many transitions a second the trainer can take in.

    A heat-up that never ends turns learning off. Replay and episodes.csv are still filled.
    """
    with servers.Redis() as redis:
        command = [sys.executable, __file__, "repeater", redis.url]
        workers = [subprocess.Popen(command) for _ in range(4)]
        probe = Probe()
        settings = f"heatup=1e9; round_steps={JOB}; lag=1"
        coach.train(
            "CartPole_DQN",
            steps=1000 * JOB,
            overrides=settings,
            eval_episodes=0,
            redis=redis.url,
            launcher=None,
            num_workers=4,
            experiment_name="intake",
            listeners=[probe],
        )
        for worker in workers:
            worker.wait(30)
    print(f"The trainer takes in {probe.rate(skip=10):,.0f} transitions a second.")


def megabytes(pid):
    """The resident memory of a process."""
    return int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def memory():
    """Prints each process's memory over a run of PPO, which publishes weights in every round."""
    with servers.Redis() as redis:
        worker = support.Command("rollout-worker", "--redis", redis.url, "-e", "memory")
        pids = {"trainer": os.getpid(), "worker": worker.process.pid, "Redis": redis.process.pid}
        probe = Probe(lambda: map(megabytes, pids.values()))
        meeting = {"redis": redis.url, "launcher": None, "experiment_name": "memory"}
        coach.train("CartPole_ClippedPPO", steps=1100 * 256, listeners=[probe], **meeting)
        worker.ends_with(0)
    for column, name in enumerate(pids, 2):
        sizes = ", ".join(f"{probe.samples[at - 1][column]:.1f}" for at in (100, 600, 1100))
        print(f"{name}: {sizes} MB after 100, 600 and 1,100 weight updates")


if __name__ == "__main__":
    if sys.argv[1:2] == ["repeater"]:
        RedisWorker(sys.argv[2], "intake", None, 60).serve(Repeater(None))
    else:
        with scratch():
            for part in (memory, intake, scaling):
                if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
                    part()
