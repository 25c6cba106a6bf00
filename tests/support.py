"""Small presets, and ways to run and compare them."""

import csv
import json
import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
from servers import until

import rl_coach_lite as coach
from rl_coach_lite.api.using import inspect
from rl_coach_lite.core.jobs import Job, Phase
from rl_coach_lite.environments.batch import describe
from rl_coach_lite.levels.binding import bind_levels
from rl_coach_lite.levels.slot import Slot

TOYS = Path(__file__).with_name("toys.py")
COACH = Path(sys.executable).with_name("coach")
TINY = {"hidden": (8,), "batch_size": 16}
FEW = {"updates": 4, "update_every": coach.Steps(32)}
QUICK = {"eval_episodes": 1, "evaluate_every": coach.Steps(200)}
# Flags that make a shipped preset take a moment.
SHRINK = ["-cp", "levels.*.agent.hidden=(8,); levels.*.agent.batch_size=16; periodic_episodes=1"]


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
