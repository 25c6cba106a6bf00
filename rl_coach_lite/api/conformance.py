"""Checks that a preset with parts of the user's own keeps the framework's promises."""

import tempfile
from typing import Any

import numpy as np

from rl_coach_lite.api.evaluate import evaluate
from rl_coach_lite.api.inspect import inspect
from rl_coach_lite.api.train import TrainResult, train
from rl_coach_lite.config.lookup import PresetSource
from rl_coach_lite.core.errors import CoachError, InputError
from rl_coach_lite.runs.discovery import read_run


def check_conformance(preset: PresetSource, steps: int) -> None:
    """Trains for `steps` four times over. Raises `CoachError` for the first broken promise."""
    with tempfile.TemporaryDirectory() as scratch:

        def run(name: str, budget: int = steps, workers: int = 0) -> TrainResult:
            place: dict[str, Any] = {"experiment_path": scratch, "experiment_name": name}
            return train(
                preset, steps=budget, seed=0, eval_episodes=3, num_workers=workers, **place
            )

        half = run("resumed", steps // 2)
        levels = inspect(half.run)["levels"]
        if half.steps >= steps or not any(level["updates"] for level in levels):
            raise InputError(f"Learning must begin within half of the {steps} steps. Give more.")
        whole = run("whole")
        _same(
            whole,
            run("again"),
            "Two runs with one seed differ. Draw only from the generators that you are given.",
        )
        _same(
            whole,
            run("resumed"),
            "A resumed run differs. `state` and `networks` must hold all that the learner keeps, "
            "its generator too. An actor or a rule may keep nothing but its weights.",
        )
        _same(
            whole,
            run("remote", workers=1),
            "A run with a worker differs. Acting may read only the weights, and no object that "
            "it shares with the learner.",
        )
        if evaluate(whole.run, episodes=3, seed=0, preset=preset) != whole.evaluation:
            raise CoachError(
                "A loaded policy acts in another way. Its weights must be all it needs."
            )


def _same(first: TrainResult, second: TrainResult, problem: str) -> None:
    def outcome(result: TrainResult) -> list[Any]:
        episodes = read_run(str(result.run)).tables["episodes.csv"]
        levels = [(lv["weights_sha256"], lv["updates"]) for lv in inspect(result.run)["levels"]]
        return [levels, np.stack([episodes["steps"], episodes["return"]]).tobytes()]

    if outcome(first) != outcome(second):
        raise CoachError(problem)
