"""Runs whose folders and stores are cleared, moved and copied."""

import json
import shutil
import time
from pathlib import Path

import pytest
from support import At, flat, rows

import rl_coach_lite as coach
from rl_coach_lite.api.inspect import inspect
from rl_coach_lite.checkpoints.stores import FolderStore
from rl_coach_lite.runs.folder import read_record

RUN = Path("experiments/run")
PRESET = flat(heatup=coach.Steps(10**6), eval_episodes=0, keep_checkpoints=2)


def train(folder, steps, **arguments):
    place = {"experiment_path": Path(folder).parent, "experiment_name": Path(folder).name}
    return coach.train(PRESET, steps=steps, **place, **arguments)


def files(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def as_released(folder):
    """The first release did not record where a folder was."""
    document = json.loads((folder / "config.json").read_text())
    del document["folder"]
    (folder / "config.json").write_text(json.dumps(document))


LOSSES = {
    "parts": lambda: shutil.rmtree(RUN / "checkpoints/parts"),
    "manifests": lambda: shutil.rmtree(RUN / "checkpoints/manifests"),
    "renamed": lambda: RUN.rename("elsewhere"),
    "all": lambda: shutil.rmtree("experiments"),
}


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("steps_after", [0, 64])
def test_a_run_makes_good_what_vanishes(loss, steps_after):
    train(RUN, 64)
    with coach.build(PRESET, steps=128 + steps_after, experiment_name="run") as graph:
        graph.train_and_act(64)
        graph.save_checkpoint()
        LOSSES[loss]()
        graph.improve()
    found = inspect(RUN)
    assert (found["steps"], found["damaged"]) == (128 + steps_after, [])
    assert read_record(RUN) and len(rows(RUN)) == graph.counters.episodes


def test_what_vanishes_during_the_closing_evaluation_is_made_good(monkeypatch):
    monkeypatch.setattr(coach.GraphManager, "evaluate", lambda self: LOSSES["parts"]())
    assert not inspect(train(RUN, 64, eval_episodes=1).run)["damaged"]


@pytest.mark.parametrize("released", [False, True])
@pytest.mark.parametrize("copy", ["experiments/a-copy", "far/away/run"])
@pytest.mark.parametrize("copy_file", [shutil.copy, shutil.copy2])
def test_a_copy_goes_on_by_itself(copy, released, copy_file, caplog):
    train(RUN, 64, store="store")
    if released:
        as_released(RUN)
    time.sleep(0.02)  # the clock of file times is coarse
    shutil.copytree(RUN, copy, copy_function=copy_file)
    before = files("store")
    assert train(copy, 192, checkpoint_steps=32).episodes == len(rows(copy))
    assert files("store") == before and inspect(copy)["steps"] == 192
    assert "a copy" in caplog.text and "starts over" not in caplog.text
    train(RUN, 96)
    assert inspect("store")["steps"] == 96


def test_a_released_folder_from_a_backup_takes_its_store_when_told_to(caplog):
    train(RUN, 64, store="store")
    as_released(RUN)
    time.sleep(0.02)
    shutil.copytree(RUN, "home/run")
    shutil.rmtree(RUN)
    train("home/run", 96)
    store = caplog.text.partition("give --store ")[2].partition(".\n")[0]
    train("home/run", 128, store=store)
    assert inspect("store")["checkpoints"] == [64, 128] and "steps was 96" in caplog.text


def test_a_copy_is_refused_the_originals_store_and_may_take_another():
    train(RUN, 64, store="store")
    shutil.copytree(RUN, "experiments/copy")
    RUN.rename("experiments/renamed")
    before = files("store")
    with pytest.raises(coach.InputError, match=r"a copy of .*renamed"):
        train("experiments/copy", 128, store="store")
    train("experiments/copy", 128, store="second")
    with pytest.raises(coach.InputError, match="holds another run"):
        train("experiments/copy", 160, store="store")
    assert files("store") == before and inspect("second")["checkpoints"] == [64, 128]


@pytest.mark.parametrize("released", [False, True])
def test_a_moved_folder_keeps_its_store(released):
    train(RUN, 64, store="store")
    if released:
        as_released(RUN)
    RUN.rename("moved")
    train("moved", 128)
    assert inspect("store")["checkpoints"] == [64, 128]


def test_a_far_copy_of_a_released_folder_leaves_its_bucket_alone(s3_url):
    train(RUN, 64, store=s3_url)
    as_released(RUN)
    time.sleep(1.1)  # S3 tells times in whole seconds
    shutil.copytree(RUN, "far/run")
    train("far/run", 128)
    train(RUN, 96)
    assert inspect(s3_url)["checkpoints"] == [64, 96]


def test_a_folder_restored_on_another_machine_keeps_its_bucket(s3_url):
    train(RUN, 64, store=s3_url)
    shutil.copytree(RUN, "home/run")
    shutil.rmtree(RUN)
    train("home/run", 128)
    assert inspect(s3_url)["checkpoints"] == [64, 128]


@pytest.mark.parametrize("released", [False, True])
@pytest.mark.parametrize("relocate", [shutil.move, shutil.copytree])
def test_a_run_goes_with_its_store(relocate, released):
    train("project/experiments/run", 64, store="project/stores/one")
    if released:
        as_released(Path("project/experiments/run"))
    time.sleep(0.02)
    relocate("project", "other")
    before = files("project")
    assert inspect("other/experiments/run")["steps"] == 64
    train("other/experiments/run", 128)
    assert inspect("other/stores/one")["checkpoints"] == [64, 128] and files("project") == before


def test_a_run_that_changes_its_store_is_there_before_its_record_says_so():
    train(RUN, 64, store="first")
    seen = []
    look = At(96, lambda: seen.append((read_record(RUN).store, inspect("second")["steps"])))
    train(RUN, 96, store="second", listeners=[look])
    assert seen == [(FolderStore(Path("second")).url, 64)]


def test_a_runs_folder_as_the_experiment_path_resumes_it():
    run = coach.train(PRESET, steps=32).run
    assert coach.train(PRESET, steps=64, experiment_path=run).run == run
    assert coach.train(PRESET, steps=96, experiment_path=run, experiment_name=run.name).run == run
    assert inspect(run)["checkpoints"] == [64, 96]
    before = files(run)
    for place, name in ((run, "inner"), (run, "a/b"), (run.parent, f"{run.name}/inner")):
        with pytest.raises(coach.InputError, match="is a run's folder"):
            coach.train(PRESET, experiment_path=place, experiment_name=name)
    assert files(run) == before
