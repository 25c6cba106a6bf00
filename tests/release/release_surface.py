"""Lists the public surface of the installed package: names, arguments, flags, keys and columns.

It is nested dicts, so that a later version is compatible if its list contains the released one.
"""

import dataclasses
import importlib
import inspect
import io
import json
import re
from contextlib import redirect_stdout, suppress
from pathlib import Path

import gymnasium
import numpy as np
from pydantic import BaseModel
from release_probes import LOGS, command

import rl_coach_lite as coach
from rl_coach_lite import extending
from rl_coach_lite.cli.main import main

COMMANDS = (
    *("train", "evaluate", "play", "inspect", "report", "sweep", "show", "export", "list"),
    *("validate", "trainer", "rollout-worker", "deploy"),
)
# Of the exported classes, the members that the manual describes. Every config has `replace` too.
DOCUMENTED = {
    "Agent": ("off_policy", "misfit", "actor", "learner"),
    "Directive": ("bind",),
    "Rule": ("reachable", "width", "weights", "accept", "show", "check", "pay", "learn"),
    "Value": ("state", "restore"),
    "Listener": (
        *("on_start", "on_episodes", "on_health", "on_evaluation", "on_round"),
        *("should_stop", "close"),
    ),
}


def surface():
    """The whole list. It trains and writes in the current folder, which holds the programs."""
    return {
        "rl_coach_lite": exports(coach),
        "rl_coach_lite.extending": exports(extending),
        "presets": presets(),
        "environments": environments(),
        "flags": {name: flags(name) for name in COMMANDS},
        "objects": objects(),
        "json": json_keys(),
        "files": file_keys(),
    }


def exports(module):
    return {name: export(name, getattr(module, name)) for name in module.__all__}


def export(name, value):
    if not inspect.isclass(value):
        return signature(value) if inspect.isroutine(value) else {}
    exported = {*coach.__all__, *extending.__all__, "Exception", "ValueError", "Wrapper"}
    described = {
        "bases": {base.__name__: {} for base in value.__mro__ if base.__name__ in exported}
    }
    if issubclass(value, BaseModel):
        described["settings"] = settings(value)
        described["members"] = members(value, ("replace", *DOCUMENTED.get(name, ())))
    elif name == "End":
        described["values"] = {
            flag: int(getattr(value, flag)) for flag in dir(value) if flag.isupper()
        }
    elif not issubclass(value, Exception):
        described["constructor"] = signature(value)
        described["members"] = members(value, DOCUMENTED.get(name, ()))
    return described


def settings(config):
    fields = config.model_fields
    required = {name for name, field in fields.items() if field.is_required()}
    described = {name: {} for name in required}
    for name in fields.keys() - required:
        described[name] = {"default": plain(fields[name].get_default(call_default_factory=True))}
    return {"names": described, "required": sorted(required)}


def signature(function):
    """How each argument may be passed, its default, and which ones must be given."""
    arguments = {}
    required = []
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    for position, parameter in enumerate(parameters):
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            arguments[parameter.kind.description] = {}
            continue
        described = {}
        if parameter.kind != parameter.KEYWORD_ONLY:
            described["position"] = position
        if parameter.kind != parameter.POSITIONAL_ONLY:
            described["by keyword"] = True
        if parameter.default is parameter.empty:
            required.append(parameter.name)
        else:
            described["default"] = plain(parameter.default)
        arguments[parameter.name] = described
    return {"names": arguments, "required": required}


def plain(value):
    """A default as JSON data."""
    if isinstance(value, BaseModel):
        return {"class": type(value).__name__} | {name: plain(item) for name, item in value}
    if isinstance(value, tuple | list):
        return [plain(item) for item in value]
    if value is None or isinstance(value, bool | int | float | str):
        return value
    return repr(value)


def members(thing, names):
    """Those of `names` that `thing` has, and the signatures of its methods."""
    found = {name: getattr(thing, name) for name in names if hasattr(thing, name)}
    return {name: signature(v) if inspect.isroutine(v) else {} for name, v in found.items()}


def record(value):
    """The fields of a dataclass, or those of a named tuple with their positions."""
    if dataclasses.is_dataclass(value):
        return {field.name: {} for field in dataclasses.fields(value)}
    return {name: {"position": position} for position, name in enumerate(value._fields)}


def presets():
    described = {}
    for entry in command("list")["presets"]:
        preset = importlib.import_module(f"rl_coach_lite.presets.{entry['name']}").preset
        levels = {name: {} for name in preset.levels}
        described[entry["name"]] = {"env": preset.env.source, "levels": levels}
    return described


def environments():
    return {
        name: {"max_episode_steps": spec.max_episode_steps}
        for name, spec in gymnasium.registry.items()
        if str(spec.entry_point).startswith("rl_coach_lite.")
    }


def flags(name):
    """Each spelling of each flag in a command's help, and whether it takes a value."""
    with redirect_stdout(io.StringIO()) as printed, suppress(SystemExit):
        main([name, "--help"])
    described = {}
    for usage in re.findall(r"^  (-\S+(?: \S+)*)", printed.getvalue(), re.MULTILINE):
        words = [word.rstrip(",") for word in usage.split()]
        spellings = [word for word in words if word.startswith("-")]
        described |= dict.fromkeys(spellings, "switch" if spellings == words else "value")
    return described


class Spy(coach.Listener):
    """Keeps one of each object that a run hands to a user's listener, agent or directive."""

    def __init__(self):
        self.heard = {}

    def on_start(self, run):
        self.heard["start"] = run

    def on_episodes(self, counters, episodes):
        self.heard["counters"] = counters
        self.heard["finished"] = episodes[0]
        self.heard["episode"] = episodes[0].episode

    def on_health(self, counters, levels):
        self.heard["health"] = levels[0]


def objects():
    """The members of what the functions return, and of what a user's own parts are given."""
    given = {}

    class Watched(coach.TD3):
        def learner(self, task, rng):
            given["task"] = task
            return super().learner(task, rng)

    class WatchedGoal(extending.Directive):
        def bind(self, spec):
            given["spec"] = spec
            return WatchedRule()

    class WatchedRule(extending.Rule):
        width = 1

        def __init__(self):
            self.space = gymnasium.spaces.Box(-1, 1, (1,))
            self.weights = {"unused": np.zeros(1)}

        def learn(self, block):
            given["block"] = block
            return self.weights

    agent = Watched(hidden=(4,))
    preset = coach.Preset(
        env=coach.Env(source="FourRooms-v0", max_episode_steps=5),
        levels={
            "top": coach.Level(agent=agent),
            "bottom": coach.Level(agent=agent, directive=WatchedGoal(), steps_limit=2),
        },
        steps=32,
        evaluate_every=coach.Steps(32),
        eval_episodes=1,
    )
    spy = Spy()
    result = coach.train(preset, experiment_name="objects", listeners=[spy])
    policy = coach.load(result.run, preset)
    env = coach.make_env("FourRooms-v0")
    take = coach.take(result.run, preset=preset)
    model = coach.make_model("CartPole-v1", coach.WorldModel(kind="learned_dynamics"))
    model.reset(seed=0)
    trajectory = coach.rollout(result.run, coach.Rollouts(episodes=1), preset=preset)[0]
    gymnasium_methods = ("reset", "step", "render", "close", "observation_space", "action_space")
    return {
        "train": record(result),
        "evaluate": record(result.evaluation),
        "load": members(
            policy, ("reset", "act", "directives", "as_env", "observation_space", "action_space")
        ),
        "as_env": members(policy.as_env("bottom", env), gymnasium_methods),
        "take": record(take) | members(take, ["save"]),
        "rollout": record(trajectory),
        "make_env": members(env, ("snapshot", "restore", *gymnasium_methods)),
        "make_model": members(model, ("state", "set_state", "reward", "terminated", "fit")),
        "listener": {name: record(value) for name, value in spy.heard.items()},
        "task": members(
            given["task"], ("inputs", "actions", "encode", "pay", "to_agent", "stored", "sampled")
        ),
        "task.actions": record(given["task"].actions),
        "spec.observations": members(given["spec"].observations, ["columns"]),
        "block": record(given["block"]),
    }


def keys(data):
    """The keys of JSON data at every depth. A list stands for all of its entries."""
    if isinstance(data, dict):
        return {key: keys(value) for key, value in data.items()}
    merged = {}
    for entry in data if isinstance(data, list) else ():
        merged |= keys(entry)
    return merged


def json_keys():
    """`test_released_files.py` checks those of `sweep`."""
    preset = "runs.py:swept"
    run = "experiments/keys"
    deployment = ("-e", "keys", "-n", 1, "--store", "s3://bucket/keys")
    outputs = {
        "train": command("train", "-p", preset, "-e", "keys"),
        "evaluate": command("evaluate", run, "--episodes", 1),
        "inspect": command("inspect", run),
        "validate": command("validate", preset),
        "report": command("report", run, "-o", "report.csv"),
        "show": command("show", preset),
        "export": command("export", run, "-o", "exported"),
        "list": command("list"),
        "deploy": command("deploy", "-p", "CartPole_DQN", *deployment),
    }
    outputs["deploy"]["manifests"] = None  # their keys are Kubernetes' own
    return keys(outputs)


def columns(path):
    header = Path(path).read_text(encoding="utf-8").splitlines()[0]
    return {name: {} for name in header.split(",")}


def file_keys():
    """The columns and keys of the files that `json_keys` left, and of a folder of takes."""
    run = Path("experiments/keys")
    coach.evaluate(run, episodes=1, max_episode_steps=2, takes="takes")
    return {
        **{name: columns(run / name) for name in LOGS},
        "report.csv": columns("report.csv"),
        "takes.csv": columns("takes/takes.csv"),
        "config.json": keys(json.loads((run / "config.json").read_bytes())),
        "policy.json": keys(json.loads(Path("exported/policy.json").read_bytes())),
    }
