"""Checks that a preset with parts of the user's own keeps the framework's promises."""

import tempfile
from typing import Any

import numpy as np

from rl_coach_lite.api.build import build
from rl_coach_lite.api.evaluate import evaluate
from rl_coach_lite.api.inspect import inspect
from rl_coach_lite.api.train import train
from rl_coach_lite.config.lookup import PresetSource, find_preset
from rl_coach_lite.config.preset import Preset
from rl_coach_lite.core.errors import CoachError, InputError
from rl_coach_lite.levels.config import Frozen, Level, Scripted
from rl_coach_lite.levels.players import SEPARATOR, PlayerPolicy
from rl_coach_lite.runs.discovery import read_run
from rl_coach_lite.runs.result import TrainResult

EPISODES = 3  # of each evaluation that is compared
FROZEN_STEPS = 32  # of the run whose levels are all frozen


def check_conformance(preset: PresetSource, steps: int) -> None:
    """Checks that a preset trains repeatably, on workers and through a resume, and can be reused.

    It trains the preset twice in a temporary folder, and more often only to explain a failure.

    Args:
        preset: A `Preset`, or the path of a file that defines one. If it has `data`, it needs an
            environment too, and is also resumed halfway through its `updates`.
        steps: The length of each run. Give few, of which the first half reaches past the heat-up.

    Raises:
        CoachError: A promise is broken. The message names it, and its likely cause.
        InputError: Learning does not begin within half of the steps.
    """
    with tempfile.TemporaryDirectory() as scratch:
        runs = _Runs(preset, steps, scratch)
        runs.begin_with_data("mixed")
        with build(preset, steps=steps // 2, experiment_name="mixed", **runs.options) as first_half:
            first_half.improve()
        learned = any(level.updates for level in first_half.level_managers.values())
        if first_half.counters.steps >= steps or not learned:
            raise InputError(f"Learning must begin within half of the {steps} steps. Give more.")

        whole = runs.train("whole")
        if not _same(whole, runs.train("mixed", workers=1)):
            raise CoachError(_explain_difference(runs, whole))
        if evaluate(whole.run, episodes=EPISODES, seed=0, preset=preset) != whole.evaluation:
            raise CoachError(
                "A loaded policy acts in another way. Its weights must be all it needs."
            )

        config = first_half.loop.schedule
        assert isinstance(config, Preset)
        frozen = train(_frozen_copy(config, whole), experiment_name="frozen", **runs.options)
        if frozen.evaluation != whole.evaluation:
            raise CoachError(
                "A Frozen level acts in another way. Its weights must be all it needs."
            )


class _Runs:
    """Trains one preset under several names, always with the same seed."""

    def __init__(self, preset: PresetSource, steps: int, folder: str) -> None:
        self.steps = steps
        self.options: dict[str, Any] = {
            "experiment_path": folder,
            "seed": 0,
            "eval_episodes": EPISODES,
        }
        self._preset = preset

    def begin_with_data(self, name: str) -> None:
        """Leaves a run halfway through its updates from logged data, if it has any."""
        if updates := find_preset(self._preset).preset.update_budget:
            with build(self._preset, steps=self.steps, experiment_name=name, **self.options) as run:
                run.learn_from_data(updates // 2)

    def train(self, name: str, workers: int = 0, half: bool = False) -> TrainResult:
        steps = self.steps // 2 if half else self.steps
        return train(
            self._preset, steps=steps, experiment_name=name, num_workers=workers, **self.options
        )


def _explain_difference(runs: _Runs, whole: TrainResult) -> str:
    """Why a run that was resumed on a worker differs from `whole`: it tries one cause at a time."""
    if not _same(whole, runs.train("again")):
        return "Two runs with one seed differ. Draw only from the generators that you are given."
    runs.begin_with_data("resumed")
    runs.train("resumed", half=True)
    if not _same(whole, runs.train("resumed")):
        return (
            "A resumed run differs. `state` and `networks` must hold all that the learner keeps, "
            "its generator too. An actor or a rule may keep nothing but its weights."
        )
    return (
        "A run with a worker differs. Acting may read only the weights, and no object that it "
        "shares with the learner."
    )


def _frozen_copy(config: Preset, source: TrainResult) -> Preset:
    """A short run in which every level is the `Frozen` level of `source`."""
    levels = {}
    policies = {}
    for policy in config.lineup.policies:
        frozen = {
            name.removeprefix(policy.name + SEPARATOR): _frozen_level(name, level.settled(), source)
            for name, level in policy.levels.items()
        }
        if config.policies:
            policies[policy.name] = PlayerPolicy(players=policy.patterns, levels=frozen)
        else:
            levels = frozen
    return config.replace(
        levels=levels,
        policies=policies,
        agent=None,
        filters=(),
        helpers=(),
        data=(),
        steps=FROZEN_STEPS,
        round_steps=FROZEN_STEPS,
    )


def _frozen_level(name: str, level: Level, source: TrainResult) -> Level:
    if isinstance(level.agent, Scripted):
        return level
    agent = Frozen(source=source.run, level=name, agent=level.agent)
    return level.replace(agent=agent, transforms=(), helpers=())


def _same(first: TrainResult, second: TrainResult) -> bool:
    """Whether two runs have the same weights, the same counts of updates and the same episodes."""

    def outcome(result: TrainResult) -> list[Any]:
        episodes = read_run(str(result.run)).tables["episodes.csv"]
        levels = [
            (level["weights_sha256"], level["updates"]) for level in inspect(result.run)["levels"]
        ]
        return [levels, np.stack([episodes["steps"], episodes["return"]]).tobytes()]

    return outcome(first) == outcome(second)
