"""A run's threads follow from its work and the free CPUs, and a resume keeps them."""

import pytest
from support import flat, hierarchy

import rl_coach_lite as coach
from rl_coach_lite.environments.batch import describe
from rl_coach_lite.levels.binding import bind_levels
from rl_coach_lite.runs.sources import fetch_policy, open_source
from rl_coach_lite.runs.threads import choose_threads, free_cpus, share_cpus

WIDE = coach.SAC(hidden=(256, 256), batch_size=256)


@pytest.mark.parametrize(
    ("agent", "settings", "cpus", "threads"),
    [
        (WIDE, {}, 8, 2),
        (WIDE, {}, 1, 1),
        (WIDE, {"slots": 4}, 2, 2),  # the workers wait while it learns
        (WIDE, {"lag": 1}, 2, 1),
        (WIDE, {"lag": 1, "slots": 4}, 2, 1),
        (WIDE.replace(batch_size=64), {}, 8, 1),
        (WIDE.replace(hidden=(1024, 1024)), {}, 64, 4),
        (coach.Scripted(function=lambda _: [0.0]), {}, 8, 1),
    ],
)
def test_the_rule(agent, settings, cpus, threads):
    preset = flat("Pendulum-v1", agent, **settings)
    controllers = bind_levels(preset.stack, describe(preset.env))
    assert choose_threads(controllers, preset, cpus) == threads


@pytest.mark.parametrize(("cpus", "threads"), [(1, 1), (2, 2), (8, 2)])
def test_each_level_that_learns_gets_a_thread(cpus, threads):
    preset = hierarchy()
    controllers = bind_levels(preset.stack, describe(preset.env))
    assert choose_threads(controllers, preset, cpus) == threads


def test_the_runs_of_a_sweep_share_the_cpus(monkeypatch):
    monkeypatch.setattr("rl_coach_lite.runs.threads.cpu_count", lambda: 8)
    try:
        share_cpus(3)
        assert free_cpus() == 2
        share_cpus(20)
        assert free_cpus() == 1
    finally:
        share_cpus(1)


def test_a_resume_keeps_the_recorded_count(launch):
    train = "-p", "CartPole_ClippedPPO", "-e", "run", "--eval-episodes", 0
    launch(*train, "--steps", 1, "-cp", "threads=2").ends_with(0)
    launch(*train, "--steps", 600).ends_with(0)
    manifest = fetch_policy(open_source("experiments/run")).loaded.manifest
    assert manifest.steps >= 600
    assert manifest.config["threads"] is None
    assert manifest.provenance["threads"] == "2"
