"""Small presets, and ways to run and compare them."""

import csv
import json
import os
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

import numpy as np
from servers import until
from toys import Line

import rl_coach_lite as coach
from rl_coach_lite.api.inspect import inspect
from rl_coach_lite.collection.slot import Slot
from rl_coach_lite.core.errors import StoreError
from rl_coach_lite.core.jobs import Job, Phase
from rl_coach_lite.core.transitions import Transitions
from rl_coach_lite.environments.batch import describe
from rl_coach_lite.levels.binding import bind_levels

TOYS = Path(__file__).with_name("toys.py")
COACH = Path(sys.executable).with_name("coach")
TINY = {"hidden": (8,), "batch_size": 16}
FEW = {"updates": 4, "update_every": coach.Steps(32)}
QUICK = {"eval_episodes": 1, "evaluate_every": coach.Steps(200)}
# Flags that make a shipped preset take a moment.
SHRINK = ["-cp", "levels.*.agent.hidden=(8,); levels.*.agent.batch_size=16; periodic_episodes=1"]
# Agents that learn a toy task in a few hundred steps.
SMALL = {"hidden": (32,), "batch_size": 32, "learning_rate": 1e-2, "discount": 0.3}
DQN = coach.DQN(**SMALL, epsilon=0.5, target_every=32)
PPO = coach.ClippedPPO(**SMALL, update_every=coach.Decisions(128), epochs=4)
SAC = coach.SAC(**SMALL, temperature=0.1)
TD3 = coach.TD3(**SMALL, noise=0.3, target_rate=0.05, saturation_penalty=0.01)


def flat(env="CartPole-v1", agent=None, **settings):
    agent = agent or coach.DQN(**TINY, **FEW)
    defaults = {"steps": 400, "heatup": coach.Steps(64), **QUICK}
    return coach.Preset(env=env, agent=agent, **{**defaults, **settings})


def hierarchy(top=None, bottom=None, env="FourRooms-v0", **settings):
    top, bottom = (agent or coach.TD3(ddpg=True, **TINY, **FEW) for agent in (top, bottom))
    hindsight = [coach.Hindsight(actions=True), coach.SubgoalTest(rate=0.5)]
    levels = {
        "navigator": coach.Level(
            agent=top, directive=coach.TaskGoal(), transforms=hindsight if top.off_policy else []
        ),
        "driver": coach.Level(
            agent=bottom,
            directive=coach.AbsoluteGoal(shown_as="both"),
            steps_limit=5,
            transforms=[coach.Hindsight()] if bottom.off_policy else [],
            filters=[coach.NormalizeObservation()],
        ),
    }
    env = coach.Env(source=env, max_episode_steps=47) if isinstance(env, str) else env
    defaults = {"steps": 600, "heatup": coach.Steps(64), **QUICK}
    return coach.Preset(env=env, levels=levels, **{**defaults, **settings})


def planned(driver=None, **settings):
    subgoal = coach.AbsoluteGoal(shown_as="offset", offset_limit=3)
    preset = hierarchy(coach.Planner(), driver, **settings)
    below = preset.levels["driver"].replace(
        directive=subgoal, observes=(), filters=(), steps_limit=10
    )
    return preset.replace(levels={**preset.levels, "driver": below})


def rows(run, name="episodes.csv"):
    with open(Path(run, name), newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def outcome(run):
    """All that two runs share if they are the same run."""
    found = inspect(run)
    logs = {
        name: [{**row, "seconds": None} for row in rows(run, name)]
        for name in ("episodes.csv", "evaluations.csv", "levels.csv", "measures.csv")
    }
    assert not found["damaged"] and logs["episodes.csv"]
    assert any(level["updates"] for level in found["levels"])
    return found["steps"], [level["weights_sha256"] for level in found["levels"]], logs


def bind_tasks(levels, spec):
    return [controller.task for controller in bind_levels(levels, spec)]


def random_weights(task, rng):
    """For TD3 levels, without TensorFlow."""
    network = task.level.agent.network("policy", task, task.actions.continuous)
    return {**network.initial(rng), **task.statistics()}


def collect(preset, amounts, phase=Phase.HEATUP, seed=0):
    """The tasks of a preset's levels, and the results of a job of each amount."""
    spec = describe(preset.env)
    tasks, rng = bind_tasks(preset.stack, spec), np.random.default_rng(seed)
    slot, weights = Slot(0, preset.env, preset.stack, spec), [random_weights(t, rng) for t in tasks]
    jobs = [Job(0, n, phase, amount, seed + n, 0, weights) for n, amount in enumerate(amounts)]
    return tasks, [slot.run(job) for job in jobs]


class Command:
    """The installed `coach`, as a real process."""

    def __init__(self, *words, **environment):
        self._out, self._err = (Path(tempfile.mkstemp(dir=".")[1]) for _ in range(2))
        with self._out.open("w") as out, self._err.open("w") as err:
            self.process = subprocess.Popen(
                [COACH, *map(str, words)], stdout=out, stderr=err, env={**os.environ, **environment}
            )

    @property
    def err(self):
        return self._err.read_text()

    @property
    def json(self):
        return json.loads(self._out.read_text())

    def says(self, text):
        def said():
            over = self.process.poll() is not None
            assert text in self.err or not over, self.err
            return text in self.err

        until(said, what=repr(text))

    def ends_with(self, status, seconds=150):
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(seconds)
        assert self.process.poll() == status, self.err
        return self


def hashes(source):
    return [level["weights_sha256"] for level in inspect(source)["levels"]]


class At(coach.Listener):
    """Calls `action` after the round that ends at `steps`."""

    def __init__(self, steps, action):
        self.steps, self.action = steps, action

    def on_round(self, counters):
        if counters.steps == self.steps:
            self.action()


class Faulty:
    """Passes calls on to a real store, and fails all after the first `calls`."""

    def __init__(self, store, calls):
        self.store, self.calls, self.url, self.lock = store, calls, store.url, threading.Lock()

    def __getattr__(self, name):
        with self.lock:
            self.calls -= 1
            if self.calls < 0:
                raise StoreError("The store is gone.")
        return getattr(self.store, name)


def tower(limits, count=1, goal=True, tolerance=0.2, agent=None, test_rate=0.5, **args):
    agent = agent or coach.TD3(hidden=(4,), noise=0.5, discount=0.9)
    tests = [coach.SubgoalTest(rate=test_rate)] if goal and limits else []
    directive = coach.TaskGoal(tolerance=tolerance) if goal else None
    levels = {"top": coach.Level(agent=agent, directive=directive, transforms=tests)}
    for index, limit in enumerate(limits):
        directive = coach.AbsoluteGoal(tolerance=tolerance)
        levels[f"l{index}"] = coach.Level(
            agent=agent, directive=directive, steps_limit=limit, observes=["achieved_goal"]
        )
    return coach.Preset(env=coach.Env(source=Line, count=count, args=args), levels=levels, steps=1)


def blocks(results):
    per_level = zip(*(result.transitions for result in results), strict=True)
    return [Transitions.join([block for block in level if block]) for level in per_level]
