"""What a hierarchy gains from a second core, and an evaluation from playing side by side.

python benchmarks/cores.py [lag] [evaluation]
"""

import multiprocessing
import sys
import time
from statistics import median

from harness import scratch
from racing import row, spread

import rl_coach_lite as coach

# The steps before the clock starts, which cover heat-up and compilation, and those of a turn.
STEPS = {"FourRooms_HAC": (2048, 1024), "AntMaze_Planner": (4608, 768)}
SETTINGS = ("threads=1", "lag=0", "lag=1")
TURNS = 11


def train_in_turns(name, settings, pipe):
    """Takes as many steps as the pipe asks for, and answers with their rate."""
    with scratch(), coach.build(name, overrides=settings, eval_episodes=0) as graph:
        while steps := pipe.recv():
            before = graph.counters.steps
            began = time.perf_counter()
            graph.train_and_act(coach.Steps(steps))
            pipe.send((graph.counters.steps - before) / (time.perf_counter() - began))


def rates_in_turns(name):
    """The rate of each setting in each turn. Each has a process, since that fixes the threads."""
    context = multiprocessing.get_context("spawn")
    pipes = {}
    for settings in SETTINGS:
        pipes[settings], theirs = context.Pipe()
        context.Process(target=train_in_turns, args=(name, settings, theirs), daemon=True).start()
    warm, turn = STEPS[name]
    rates = {settings: [] for settings in SETTINGS}
    for steps in [warm] + [turn] * TURNS:
        for settings, pipe in pipes.items():
            pipe.send(steps)
            rates[settings].append(pipe.recv())
    for pipe in pipes.values():
        pipe.send(0)
    for process in context.active_children():
        process.join()
    return {settings: values[1:] for settings, values in rates.items()}


def lag():
    """Prints the steps a second on one thread, by default, and with `lag` 1."""
    row("preset", "settings", "steps a second", "over one thread", "over lag 0")
    for name in STEPS:
        rates = rates_in_turns(name)
        for settings, values in rates.items():
            gains = [
                median(ours / theirs for ours, theirs in zip(values, rates[base], strict=True))
                for base in ("threads=1", "lag=0")
            ]
            row(f"`{name}`", f"`{settings}`", spread(values), *(f"{gain:.2f}" for gain in gains))


def evaluation():
    """Prints the seconds of 100 episodes of a trained FourRooms_HAC, alone and side by side."""
    settings = {"one": {"env.evaluation_count": 1}, "default": {}}
    seconds = {name: [] for name in settings}
    with scratch():
        # The count is a setting of the run, so the same weights are trained for each.
        runs = {
            name: coach.train("FourRooms_HAC", overrides=overrides, eval_episodes=0).run
            for name, overrides in settings.items()
        }
        for seed in range(TURNS):
            scores = []
            for name, run in runs.items():
                began = time.perf_counter()
                scores.append(coach.evaluate(run, episodes=100, seed=seed))
                seconds[name].append(time.perf_counter() - began)
            if scores[0] != scores[1]:
                sys.exit(f"The scores differ: {scores}")
    gain = median(one / many for one, many in zip(*seconds.values(), strict=True))
    row("one environment, s", "side by side, s", "times as fast")
    row(*(spread(values, 2) for values in seconds.values()), f"{gain:.1f}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (lag, evaluation)}
    for part in sys.argv[1:] or parts:
        parts[part]()
