"""Whatever ends a run leaves a sound checkpoint, one message and a fitting exit status."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from gymnasium.envs.classic_control import CartPoleEnv
from servers import until
from support import COACH, At, flat, outcome

import rl_coach_lite as coach
from rl_coach_lite.api.inspect import inspect
from rl_coach_lite.cli.main import main
from rl_coach_lite.core import interrupts
from rl_coach_lite.graph import loop
from rl_coach_lite.graph.agent_trainer import AgentTrainer

NAMED = {"experiment_name": "run"}
RUN = "experiments/run"
ENDINGS = {"exit": SystemExit(0), "error": RuntimeError("the gearbox broke")}
CAUGHT = {"exit": (coach.CoachError, r"sys\.exit\(0\) was called"), "error": (RuntimeError, "gear")}
QUITS = """
import sys
from gymnasium.envs.classic_control import CartPoleEnv
class Quits(CartPoleEnv):
    count = 0
    def step(self, action):
        self.count += 1
        if self.count == 150:
            sys.exit()
        return super().step(action)
"""


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    return outcome(coach.train(flat(), experiment_path=tmp_path_factory.mktemp("undisturbed")).run)


def fail_once(patch, owner, method, when, action):
    """Does `action` after the first call of the method for which `when(self, *args)` holds."""
    original = getattr(owner, method)
    pending = [action]

    def faulty(self, *args):
        result = original(self, *args)
        if pending and when(self, *args):
            pending.pop()()
        return result

    patch.setattr(owner, method, faulty)


def raising(error):
    def action():
        raise type(error)(*error.args)

    return action


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("event", ["on_episodes", "on_health", "on_evaluation", "on_round"])
def test_a_failing_listener_leaves_a_whole_round(event, ending, undisturbed, monkeypatch):
    class Failing(coach.Listener):
        pass

    def late(self, counters, *news):
        return counters.steps >= 200

    fail_once(monkeypatch, Failing, event, late, raising(ENDINGS[ending]))
    with pytest.raises(CAUGHT[ending][0], match=CAUGHT[ending][1]) as raised:
        coach.train(flat(), listeners=[Failing()], **NAMED)
    steps = inspect(RUN)["steps"]
    assert steps >= 224
    assert raised.value.__notes__ == [f"The run resumes from its checkpoint at step {steps}."]
    assert outcome(coach.train(flat(), **NAMED).run) == undisturbed


@pytest.mark.parametrize("lag", [0, 1])
def test_a_failing_environment_keeps_every_finished_round(lag, monkeypatch, caplog):
    calls = iter(range(10**6))
    with monkeypatch.context() as patch:
        action = raising(ENDINGS["error"])
        fail_once(patch, CartPoleEnv, "step", lambda *_: next(calls) == 170, action)
        with (
            pytest.raises(RuntimeError, match="gear"),
            coach.build(flat(lag=lag), **NAMED) as graph,
        ):
            graph.improve()
    reference = inspect(coach.train(flat(lag=lag), steps=160).run)
    assert inspect(RUN)["steps"] == 160
    assert inspect(RUN)["levels"][0]["weights_sha256"] == reference["levels"][0]["weights_sha256"]
    assert coach.train(flat(lag=lag), **NAMED).steps == 416
    assert "starts a new episode, not an exact resume" in caplog.text


def test_a_failing_evaluation_is_done_again(undisturbed, monkeypatch):
    with monkeypatch.context() as patch:
        fail_once(patch, loop.TrainingLoop, "evaluate", lambda *_: True, sys.exit)
        with pytest.raises(coach.CoachError, match="step 224"):
            coach.train(flat(), **NAMED)
    assert outcome(coach.train(flat(), **NAMED).run) == undisturbed


def test_sys_exit_in_an_environment_is_one_message_and_status_1(capfd):
    Path("quits.py").write_text(QUITS)
    words = ["-p", "CartPole_DQN", "-lvl", "quits.py:Quits", "-e", "run", "--json"]
    assert main([*words, "-cp", "round_steps=32"]) == 1
    output = capfd.readouterr()
    assert output.out == "" and "Traceback" not in output.err
    assert "sys.exit() was called in step" in output.err and "step 128" in output.err
    assert f"Checkpoints are written to {Path(RUN).absolute()}" in output.err


@pytest.mark.parametrize("place", [{"num_workers": 1}, {"overrides": "env.own_process=True"}])
def test_sys_exit_in_another_process_ends_the_run_at_once(place):
    Path("quits.py").write_text(QUITS)
    with pytest.raises(coach.CoachError, match=r"in (its )?step"):
        coach.train(flat("quits.py:Quits"), **place, **NAMED)
    assert inspect(RUN)["steps"] == 128


def stop_and_go_on_learning():
    signal.raise_signal(signal.SIGTERM)
    time.sleep(60)


@pytest.mark.parametrize(
    ("action", "error"),
    [(stop_and_go_on_learning, KeyboardInterrupt), (raising(ENDINGS["error"]), RuntimeError)],
)
def test_half_an_update_is_never_saved(action, error, undisturbed, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(loop, "LEARNING_PATIENCE", 0)
        fail_once(patch, AgentTrainer, "train", lambda self, steps: steps == 96, action)
        with pytest.raises(error) as raised:
            coach.train(flat(), **NAMED)
    assert inspect(RUN)["checkpoints"] == [64]  # the end of the heat-up
    assert error is RuntimeError or raised.value.result.steps == 64
    assert outcome(coach.train(flat(), **NAMED).run) == undisturbed


def test_a_run_that_does_not_answer_a_signal_is_saved_by_another_thread(monkeypatch):
    def held_up():
        signal.raise_signal(signal.SIGTERM)
        until(lambda: list(Path(RUN).glob("checkpoints/manifests/*.json")))

    monkeypatch.setattr(interrupts, "RESCUE_AFTER", 0)
    with pytest.raises(KeyboardInterrupt):
        coach.train(flat(), listeners=[At(64, held_up)], **NAMED)
    assert inspect(RUN)["checkpoints"] == [0, 64]


def test_sigterm_between_the_calls_of_a_with_block_saves_the_run():
    with pytest.raises(KeyboardInterrupt), coach.build(flat(), **NAMED) as graph:
        graph.heatup()
        assert signal.getsignal(signal.SIGTERM) != signal.SIG_DFL
        signal.raise_signal(signal.SIGTERM)
    assert inspect(RUN)["steps"] == 64 and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


def test_a_closed_terminal_stops_the_run_and_an_echoed_ctrl_c_counts_once():
    def twice():
        signal.raise_signal(signal.SIGINT)
        signal.raise_signal(signal.SIGINT)

    earlier = signal.signal(signal.SIGHUP, signal.SIG_DFL)
    try:
        for steps, action in ((32, twice), (64, lambda: signal.raise_signal(signal.SIGHUP))):
            with pytest.raises(KeyboardInterrupt):
                coach.train(flat(), listeners=[At(steps, action)], **NAMED)
            assert inspect(RUN)["steps"] == steps
    finally:
        signal.signal(signal.SIGHUP, earlier)


@pytest.mark.parametrize(("library", "status"), [("CDLL", 130), ("PyDLL", -signal.SIGKILL)])
def test_a_second_ctrl_c_quits_within_a_native_call(library, status, launch):
    # Locking a mutex twice never returns. Through PyDLL it keeps Python's lock too.
    Path("stuck.py").write_text(
        "import ctypes, pathlib\n"
        "def make():\n"
        f"    lock = ctypes.{library}(None).pthread_mutex_lock\n"
        "    mutex = ctypes.create_string_buffer(64)\n"
        "    lock(mutex)\n"
        "    pathlib.Path('stuck').touch()\n"
        "    lock(mutex)\n"
    )
    run = launch("-p", "CartPole_DQN", "-lvl", "stuck.py:make")
    until(Path("stuck").exists)
    for _ in range(2):
        time.sleep(0.5)
        run.process.send_signal(signal.SIGINT)
    assert run.ends_with(status, seconds=30).err.count("second Ctrl-C") == 1


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_full_standard_streams_keep_the_exit_status():
    with open("/dev/full", "w") as full:
        assert subprocess.run([COACH, "-p", "NoSuchPreset"], stderr=full).returncode == 2
        done = subprocess.run([COACH, "show", "CartPole_DQN"], stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 1 and b"No space left" in done.stderr
    assert b"Traceback" not in done.stderr
