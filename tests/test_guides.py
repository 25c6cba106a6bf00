"""The samples for those who come from other libraries."""

from pathlib import Path

import numpy as np
from manual import run_sample, samples

import rl_coach_lite as coach
from rl_coach_lite.api.finding import read_run


def test_the_preset_for_rl_coachs_users():
    preset = run_sample(samples("from-rl-coach.md")[0], {})["preset"]
    assert coach.train(preset, steps=32, eval_episodes=0).steps == 32


def test_the_samples_for_stable_baselines_users():
    training, converting = samples("from-sb3.md")
    assert run_sample(training, {"steps=50_000": "steps=32, round_steps=32"})["action"] in (0, 1)
    Path("sb3_run").mkdir()
    np.savez("sb3_run/evaluations.npz", timesteps=[1000, 2000], results=[[1, 2], [3, 5]])
    run_sample(converting, {})
    table = read_run("sb3_run").tables["evaluations.csv"]
    assert (table["steps"].tolist(), table["mean_return"].tolist()) == ([1000, 2000], [1.5, 4])
