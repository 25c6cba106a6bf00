"""Steps a second of a batch of environments, in this process and in external ones.

python benchmarks/batches.py
"""

import statistics
import time
from contextlib import closing

import numpy as np

import rl_coach_lite as coach
from rl_coach_lite.environments.batch import Batch, describe

COUNT = 2
SECONDS = 1.5


def rate(batch, actions):
    """Steps a second of `batch`, which is given the same actions for `SECONDS`."""
    batch.begin(lambda: 0)
    began = time.perf_counter()
    while time.perf_counter() - began < SECONDS:
        batch.send(actions, actions, actions)
        batch.receive(None)
    return batch.steps / (time.perf_counter() - began)


if __name__ == "__main__":
    for name in ("CartPole-v1", "Hopper-v5", "FetchPush-v4", "CarRacing-v3"):
        rates = []
        spec = describe(coach.Env(source=name))
        for external in (False, True):
            env = coach.Env(source=name, own_process=external)
            with closing(Batch(env, spec, range(COUNT), training=True)) as batch:
                batch.begin(lambda: 0)
                batch.reset()
                actions = np.zeros((COUNT, spec.actions.shape.width), np.float32)
                rates.append(statistics.median(rate(batch, actions) for _ in range(3)))
        print(f"| {name} | {rates[0]:,.0f} | {rates[1]:,.0f} | {rates[1] / rates[0]:.2f} |")
