"""Prints the hashes of each shipped preset's weights after a few updates, as JSON.

    python benchmarks/hashes.py > before.json
    python benchmarks/hashes.py [PRESET ...] --against before.json

Equal hashes on one machine show that a change kept every random draw and the order of every float
operation in these runs. Only periods and time limits are shortened: the networks, batches and
algorithms are the presets' own. It uses the public API alone, so it runs on any commit.
"""

import argparse
import importlib
import io
import json
import sys
import tempfile
from collections import defaultdict
from contextlib import redirect_stdout
from pathlib import Path

import rl_coach_lite as coach
from rl_coach_lite.cli.main import main as coach_main

LEARNING_ROUNDS = 3
HEATUP_STEPS = 256
EPISODE_STEPS = 60
# The most that each of an agent's settings may be, if it has that setting.
CAPS = {"updates": 4, "target_every": 8, "epochs": 2}
LONGEST_PERIOD = 512


class FewUpdates(coach.Listener):
    """Stops a run once each of the named levels has learned in several rounds."""

    def __init__(self, levels):
        self.levels = levels
        self.counts = defaultdict(set)

    def on_health(self, counters, levels):
        for health in levels:
            if health.updates:
                self.counts[health.level].add(health.updates)

    def should_stop(self):
        return all(len(self.counts[name]) >= LEARNING_ROUNDS for name in self.levels)


def command(*words):
    """The JSON output of `coach`, run in this process."""
    with redirect_stdout(io.StringIO()) as printed:
        coach_main([*words, "--json"])
    return json.loads(printed.getvalue())


def agents_with_networks(preset):
    """By level name."""
    agents = {name: level.agent for name, level in preset.levels.items()}
    agents = agents or {"agent": preset.agent}
    return {name: agent for name, agent in agents.items() if hasattr(agent, "hidden")}


def shortened(agents):
    """The overrides that make these agents learn soon, and report after every round."""
    overrides = {"evaluate_every": coach.Steps(1), "env.max_episode_steps": EPISODE_STEPS}
    if any(agent.off_policy for agent in agents.values()):
        overrides["heatup"] = coach.Steps(HEATUP_STEPS)
    for name, agent in agents.items():
        path = f"levels.{name}.agent"
        overrides[f"{path}.update_every"] = min(agent.update_every.count, LONGEST_PERIOD)
        for setting, cap in CAPS.items():
            if hasattr(agent, setting):
                overrides[f"{path}.{setting}"] = min(getattr(agent, setting), cap)
    return overrides


def hashes(name):
    """The steps of a short run of this preset, and the updates and the hash of each level."""
    agents = agents_with_networks(importlib.import_module(f"rl_coach_lite.presets.{name}").preset)
    listener = FewUpdates(agents)
    with tempfile.TemporaryDirectory() as folder:
        result = coach.train(
            name,
            overrides=shortened(agents),
            eval_episodes=0,
            experiment_path=folder,
            listeners=[listener],
        )
        levels = command("inspect", str(result.run))["levels"]
    if not listener.should_stop():
        sys.exit(f"{name} spent its budget before every level had learned.")
    return {
        "steps": result.steps,
        "updates": {level["name"]: level["updates"] for level in levels},
        "weights_sha256": {level["name"]: level["weights_sha256"] for level in levels},
    }


def main():
    """Returns the exit status."""
    shipped = [preset["name"] for preset in command("list")["presets"]]
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("presets", nargs="*", help="by default all, or all that are in FILE")
    parser.add_argument("--against", type=Path, metavar="FILE", help="an earlier output")
    args = parser.parse_args()
    before = json.loads(args.against.read_bytes()) if args.against else None
    names = args.presets or list(before or shipped)
    for name in names:
        if name not in shipped:
            parser.error(f"{name} is not a shipped preset")
        if before is not None and name not in before:
            parser.error(f"{args.against} has no hashes of {name}")

    found = {}
    different = []
    for name in names:
        found[name] = hashes(name)
        verdict = "done"
        if before is not None:
            verdict = "the same"
            if found[name] != before[name]:
                verdict = "DIFFERENT"
                different.append(name)
        print(f"{name}: {verdict}", file=sys.stderr)
    print(json.dumps(found, indent=1))
    if different:
        print(f"Different from {args.against}: {', '.join(different)}", file=sys.stderr)
    return 1 if different else 0


if __name__ == "__main__":
    sys.exit(main())
