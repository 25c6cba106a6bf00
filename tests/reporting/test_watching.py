"""The terminal, TensorBoard and listeners."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from manual import run_sample, samples, unlearned
from support import flat, rows
from tensorboard.backend.event_processing.event_file_loader import EventFileLoader

import rl_coach_lite as coach
from rl_coach_lite.api.inspect import inspect
from rl_coach_lite.core.errors import CoachError, NotFiniteError
from rl_coach_lite.reporting import board, progress
from rl_coach_lite.reporting.takes import Take, TakeFolder


def scalars(run):
    found = {}
    for file in sorted(Path(run, "tensorboard").iterdir()):
        for event in EventFileLoader(str(file)).Load():
            for value in event.summary.value:
                found.setdefault(value.tag, []).append((event.step, value.tensor.float_val[0]))
    return found


class Crash(coach.Listener):
    def on_round(self, counters):
        if counters.steps > 700:
            raise NotFiniteError("crash")  # it leaves no checkpoint of the last steps


def test_tensorboard_is_unbroken_by_a_crash_and_by_another_machine(monkeypatch):
    monkeypatch.setattr(board, "WINDOW", 100)
    preset = unlearned(steps=800, checkpoint_steps=400)
    whole = coach.train(preset, tensorboard=True).run
    expected = scalars(whole)
    drivers = [row for row in rows(whole, "levels.csv") if row["level"] == "driver"]
    logged = [(int(row["steps"]), float(row["duration"])) for row in drivers]
    np.testing.assert_allclose(expected["driver/duration"], logged, rtol=1e-6)
    early = [row for row in rows(whole) if int(row["steps"]) <= 100]
    mean = np.mean([int(row["length"]) for row in early])
    assert expected["episodes/length"][0] == (int(early[-1]["steps"]), pytest.approx(mean))
    assert len(expected["evaluations/success_rate"]) == len(expected["navigator/reached"]) == 4

    monkeypatch.setattr(board, "PERIOD", 0)
    named = {"experiment_name": "run", "store": "store", "tensorboard": True}
    with pytest.raises(NotFiniteError, match="crash"):
        coach.train(preset, listeners=[Crash()], **named)
    assert scalars("experiments/run")["driver/duration"][-1][0] > inspect("store")["steps"]
    assert scalars(coach.train(preset, **named).run) == expected
    shutil.rmtree("experiments")
    assert scalars(coach.train(preset, **named).run) == expected


def test_tensorboard_has_what_a_learner_measures_beside_its_losses(monkeypatch):
    monkeypatch.setattr(board, "PERIOD", 0)
    agent = coach.TRPO(hidden=(8,), update_every=coach.Decisions(100))
    preset = flat(agent=agent, steps=400, evaluate_every=coach.Steps(100))
    run = coach.train(preset, tensorboard=True).run
    kl_rows = [row for row in rows(run, "measures.csv") if row["name"] == "kl"]
    logged = [(int(row["steps"]), float(row["value"])) for row in kl_rows]
    assert len(logged) > 1
    np.testing.assert_allclose(scalars(run)["agent/kl"], logged, rtol=1e-6)


def test_the_manuals_listeners_track_a_run_and_stop_it():
    preset = flat(steps=100_000, heatup=coach.Steps(10**6))
    ran = run_sample(samples("reports.md")[0], {'"CartPole_DQN"': "preset"}, preset=preset)
    result, logged = ran["result"], rows(ran["result"].run, "evaluations.csv")
    returns = [float(row["mean_return"]) for row in logged]
    assert max(returns[-2:]) <= max(returns[:-2]) and result.steps == int(logged[-1]["steps"])
    assert [metrics["return"] for _, metrics in ran["history"] if "return" in metrics] == returns
    assert (result.steps, {"agent/updates": 0}) in ran["history"]
    assert result.steps == inspect(result.run)["steps"] < 100_000 and result.evaluation


def test_a_listener_gets_the_settings_and_must_be_an_instance():
    class Noting(coach.Listener):
        def on_start(self, run):
            received.update(run.settings)

    received = {}
    coach.train(unlearned(steps=1), listeners=[Noting()])
    assert (received["levels.driver.agent"], received["levels.driver.steps_limit"]) == ("TD3", 5)
    with pytest.raises(coach.InputError, match="instance of a Listener"):
        coach.train(unlearned(), listeners=[Noting])


@pytest.mark.parametrize("terminal", [False, True])
def test_progress_shows_time_left_scores_and_each_level(terminal, monkeypatch, capfd):
    monkeypatch.setattr(progress, "LIVE_PERIOD", 1e-9)
    monkeypatch.setattr(progress, "PLAIN_PERIOD", 1e-9)
    for name, value in {"TTY_COMPATIBLE": int(terminal), "TERM": "xterm", "COLUMNS": 120}.items():
        monkeypatch.setenv(name, str(value))
    preset = unlearned(steps=256)
    levels = {"[bold]top": preset.levels["navigator"], "driver": preset.levels["driver"]}
    coach.train(preset.replace(levels=levels), listeners=[progress.ProgressDisplay()])
    err = capfd.readouterr().err
    for text in ("256/256 steps", "0:00:00 left, return", "[bold]top: reached", "driver: reached"):
        assert text in err
    assert ("\x1b" in err) == terminal


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
def test_a_full_disk_under_a_recording_gives_one_message():
    take = Take(1.0, 2, None, [np.full((8, 8, 3), shade, np.uint8) for shade in (0, 99)], 10)
    folder = TakeFolder("takes")
    Path("full.gif").symlink_to("/dev/full")
    with pytest.raises(OSError, match="No space left"):
        take.save("full.gif")
    Path("takes/takes.csv").symlink_to("/dev/full")
    with pytest.raises(CoachError, match=r"cannot be saved in takes: No space left"):
        folder.add(take)
