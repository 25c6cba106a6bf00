"""All that the release stored still opens, acts, evaluates and resumes as it did in the release."""

import runpy
from pathlib import Path

import minari
import pytest
import release_probes as probes
from release_probes import differences, unpack
from release_surface import keys

import rl_coach_lite as coach

# Another CPU rounds differently, and learning magnifies that.
ACTING = 1e-3
LEARNING = 1e-2
# Runs on spaces that a new run may read in another way than the release did.
REINTERPRETED = ["ppo_open_box", "ppo_small_image", "ppo_binary_and_float_images"]


@pytest.mark.parametrize("name", probes.RUNS)
def test_a_run_opens_acts_and_evaluates(name):
    released = unpack(f"runs/{name}")
    run = released["runs"][name]
    assert differences(run["inspect"], probes.inspect(name)) == []
    assert differences(run["actions"], probes.policy_actions(name), ACTING) == []
    assert differences(run["evaluation"], probes.evaluate(name), ACTING) == []
    if "best actions" in run:
        best = probes.policy_actions(name, f"runs/{name}@best")
        assert differences(run["best actions"], best, ACTING) == []


def without_additions(logs, released):
    """The release logged fewer measures, and nothing of a run's unfinished last period."""
    last = max((row["steps"] for row in released["levels.csv"]), default=0)
    names = {row["name"] for row in released["measures.csv"]}
    levels = [row for row in logs["levels.csv"] if row["steps"] <= last]
    measures = [row for row in logs["measures.csv"] if row["steps"] <= last]
    measures = [row for row in measures if row["name"] in names]
    return {**logs, "levels.csv": levels, "measures.csv": measures}


@pytest.mark.parametrize("name", probes.RUNS)
def test_a_run_resumes_as_it_did_in_the_release(name, caplog):
    """The episodes show that the environments went on. The losses and the later actions show
    that the replay and the optimisers came back, and that rewards and terminals mean the same."""
    released = unpack(f"runs/{name}")
    resumed = released["runs"][name]["resumed"]
    assert probes.train(name, steps=resumed["budget"]).steps == resumed["steps"]
    assert "Changed: steps" in caplog.text  # or the next line could not fail
    assert "new episode" not in caplog.text
    assert [level["updates"] for level in probes.inspect(name)["levels"]] == resumed["updates"]
    logs = without_additions(probes.logs(name), resumed["logs"])
    assert differences(resumed["logs"], logs, LEARNING) == []
    assert differences(resumed["actions"], probes.policy_actions(name), LEARNING) == []


@pytest.mark.parametrize("name", REINTERPRETED)
def test_a_new_run_from_released_weights_reads_them_as_they_were_meant(name):
    released = unpack(f"runs/{name}")
    start = {"restore": f"runs/{name}", "weights_only": True}
    result = probes.train(name, experiment_name="new", steps=1, **start)  # it only heats up
    today = probes.policy_actions(name, result.run)
    assert differences(released["runs"][name]["actions"], today, ACTING) == []


@pytest.mark.parametrize("name", REINTERPRETED)
def test_a_released_level_can_be_frozen_in_a_new_run(name):
    released = unpack(f"runs/{name}")
    preset = runpy.run_path("runs.py")[name]
    frozen = preset.replace(agent=coach.Frozen(source=f"runs/{name}"), round_steps=4, steps=4)
    today = probes.policy_actions(name, coach.train(frozen).run)
    assert differences(released["runs"][name]["actions"], today, ACTING) == []


@pytest.mark.parametrize("name", probes.SNAPSHOTS)
def test_a_snapshot_restores_and_goes_on(name):
    released = unpack("snapshots")
    source, args = probes.SNAPSHOTS[name]
    with coach.make_env(source, **args) as env:
        env.restore(Path("snapshots", name).read_bytes())
        assert differences(released["snapshots"][name], probes.play_on(env), ACTING) == []


def test_demonstrations_teach_a_new_run_what_they_taught_in_the_release():
    released = unpack("demonstrations")
    probes.train("cloning_gru")
    today = probes.policy_actions("cloning_gru")
    assert differences(released["runs"]["cloning_gru"]["actions"], today, LEARNING) == []


def test_demonstrations_take_more_episodes():
    unpack("demonstrations", "runs/sac")
    coach.evaluate("runs/sac", preset=probes.RUNS["sac"], episodes=1, record="demonstrations")
    dataset = minari.MinariDataset(Path("demonstrations/data").absolute())
    assert [len(episode) for episode in dataset] == [23] * 4


def test_the_same_command_finds_its_finished_sweep_and_trains_nothing():
    released = unpack("sweeps")
    sweep = released["sweep"]
    files = sorted(Path("sweeps").glob("*/*/checkpoints/*/*"))
    output = probes.command(*probes.SWEEP, *probes.GRID)
    assert Path(output["sweep"]).name == sweep["name"]
    assert sorted(Path("sweeps").glob("*/*/checkpoints/*/*")) == files
    assert differences(sweep["keys"], keys(output)) == []
    results = probes.read_csv(Path(output["sweep"], "results.csv"))
    for row in results:
        row["run"] = str(Path(row["run"]).absolute().relative_to(Path.cwd()))
    assert differences(sweep["results"], results) == []


def test_a_sweep_goes_on_to_a_higher_budget():
    released = unpack("sweeps")
    sweep = released["sweep"]
    run = Path(sweep["results"][0]["run"])
    episodes = probes.read_csv(run / "episodes.csv")
    more = ("--grid", "agent.discount=0.9", "--steps", 128, "-e", sweep["name"])
    probes.command(*probes.SWEEP, *more)
    assert probes.command("inspect", run)["steps"] == 128
    assert differences(episodes, probes.read_csv(run / "episodes.csv")[: len(episodes)]) == []


def test_a_report_reads_every_run():
    unpack("runs")
    groups = probes.command("report", *Path("runs").iterdir(), "-o", "report.csv")["groups"]
    assert {Path(run).name for group in groups for run in group["runs"]} == set(probes.RUNS)


@pytest.mark.parametrize("name", probes.EXPORTED_RUNS)
def test_a_bundle_acts_and_a_new_export_replaces_it(name):
    released = unpack(f"runs/{name}", "bundles")
    actions = released["runs"][name]["actions"]
    bundle = f"bundles/{name}"
    assert differences(actions, probes.bundle_actions(name, bundle), ACTING) == []
    probes.command("export", f"runs/{name}", "-o", bundle)
    assert differences(actions, probes.bundle_actions(name, bundle), ACTING) == []
