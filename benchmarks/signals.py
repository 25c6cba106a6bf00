"""What the logged signals cost: a run against one whose steps return only their losses.

python benchmarks/signals.py [NAME ...]
"""

import sys
import time
from contextlib import ExitStack
from statistics import median, quantiles
from unittest.mock import Mock, patch

from harness import scratch
from racing import preset_of, row

import rl_coach_lite as coach
from rl_coach_lite.extending import KerasLearner
from rl_coach_lite.reporting.logs import LOSSES

TURN_STEPS = {"dqn_cartpole": 256, "ppo_cartpole": 1024, "ppo_hopper": 2048, "sac_pendulum": 32}
TURNS = 60


def only_losses(learner, batch, settings):
    """A step whose signals are dropped, so that XLA computes none of them."""
    for optimizer in learner._optimizers:
        optimizer.gradient_norm = Mock()
    measures = learner.step(batch, settings)
    return {name: value for name, value in measures.items() if name in LOSSES}


def started(name, runs):
    """A run that has compiled its learner."""
    graph = runs.enter_context(coach.build(preset_of(name), steps=10**7, eval_episodes=0))
    graph.heatup()
    graph.train_and_act(2 * TURN_STEPS[name])
    return graph


def cpu_seconds(graph, steps):
    """Of so many more steps."""
    began = time.process_time()
    graph.train_and_act(steps)
    return time.process_time() - began


def measure(name):
    """Prints the median and the quartiles of the signals' cost, over turns."""
    with scratch(), ExitStack() as runs:
        logging = started(name, runs)
        with patch.object(KerasLearner, "_measured_step", only_losses):
            silent = started(name, runs)
        costs = []
        for turn in range(TURNS):
            order = [logging, silent] if turn % 2 else [silent, logging]
            seconds = {graph: cpu_seconds(graph, TURN_STEPS[name]) for graph in order}
            costs.append(seconds[logging] / seconds[silent] - 1)
    low, _, high = quantiles(costs)
    row(f"`{name}`", f"{median(costs):.1%} ({low:.1%} to {high:.1%})")


if __name__ == "__main__":
    for workload in sys.argv[1:] or TURN_STEPS:
        measure(workload)
