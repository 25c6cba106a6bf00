"""A run's logs survive a full disk, and `report` reads whatever is in them."""

import logging
import math
import resource
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from gymnasium.envs.classic_control import CartPoleEnv
from support import flat, rows

import rl_coach_lite as coach
from rl_coach_lite.api.inspect import inspect
from rl_coach_lite.cli.main import main
from rl_coach_lite.core.jobs import Episode, Evaluation
from rl_coach_lite.graph.events import Counters, Finished, Health, RunStart
from rl_coach_lite.reporting import logs as logs_module
from rl_coach_lite.reporting.board import TensorBoard
from rl_coach_lite.reporting.logs import Logs
from rl_coach_lite.reporting.tables import read_table

START = RunStart(Path("run"), "preset", 0, 100, 0.0, {})
TEXTS = ["x" * 200_000, "a\0b", 'two\n"lines"\r', "\ud800", "steps;return\n1;2", "", math.nan]


@contextmanager
def files_limited_to(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def finished(number, total_reward=1.0, info="text"):
    episode = Episode(step=1, total_reward=total_reward, length=3, success=np.True_, info=[info])
    return Finished(number, number, 0, episode)


def health(**losses):
    return [Health("top", 1, 1, None, None, None, losses)]


def test_report_reads_any_text_and_any_number():
    logs = Logs(["a; steps"])
    logs.on_start(START)
    returns = [1.0, math.inf, math.nan, -1.7e308, 1.7e308, 2.0, 3.0]
    episodes = [finished(n, *pair) for n, pair in enumerate(zip(returns, TEXTS, strict=True))]
    logs.on_episodes(Counters(), episodes)
    logs.on_evaluation(Counters(), Evaluation(1, math.inf, None))
    logs.close()
    table = read_table(Path("run/episodes.csv").read_bytes(), "episodes.csv")
    np.testing.assert_equal(table["return"], [1, *[np.nan] * 4, 2, 3])
    assert table["success"].tolist() == [1] * 7
    assert main(["report", "run", "-o", "report.csv"]) == 0


def test_a_report_has_a_curve_for_each_measure():
    logs = Logs([])
    logs.on_start(START)
    for steps in (10, 20):
        logs.on_health(Counters(steps=steps), health(**{"kl": steps / 10, "<b>$x": -steps}))
    logs.close()
    assert main(["report", "run", "-o", "report.csv"]) == main(["report", "run"]) == 0
    points = [
        (row["level"], row["measure"], row["at"], row["iqm"]) for row in rows(".", "report.csv")
    ]
    assert points == [
        ("top", "kl", "10", "1"),
        ("top", "kl", "20", "2"),
        ("top", "<b>$x", "10", "-10"),
        ("top", "<b>$x", "20", "-20"),
    ]
    page = Path("report.html").read_text()
    assert "top kl by steps" in page and "<b>" not in page


def test_logs_have_whole_rows_on_a_full_disk_and_catch_up(monkeypatch):
    monkeypatch.setattr(logs_module, "REPAIR_PERIOD", 0)
    warnings = []
    monkeypatch.setattr(logging.Logger, "warning", lambda self, text, *_: warnings.append(text))
    listeners = [Logs(["note"]), TensorBoard()]
    for listener in listeners:
        listener.on_start(START)
    with files_limited_to(200):
        for number in range(40):
            listeners[0].on_episodes(Counters(), [finished(number)])
            listeners[0].on_health(Counters(), health(kl=1.0))
            listeners[0].on_round(Counters())
        listeners[1].close()
    assert 0 < len(rows("run")) < 40 and rows("run")[-1]["info.note"] == "text"
    assert len(warnings) == 2
    listeners[0].close()
    assert [int(row["episode"]) for row in rows("run")] == list(range(40))


def test_a_run_whose_log_is_cut_short_trains_on_and_a_resume_completes_it():
    class Chatty(CartPoleEnv):
        def step(self, action):
            return *super().step(action)[:4], {"note": "x" * 150_000}

    preset = flat(coach.Env(source=Chatty, log_info=["note"]), heatup=coach.Steps(10**6))
    with files_limited_to(2_000_000), pytest.raises(coach.CoachError, match="resume the run"):
        coach.train(preset, experiment_name="run")
    assert inspect("experiments/run")["steps"] == 416
    result = coach.train(preset, experiment_name="run")
    table = read_table((result.run / "episodes.csv").read_bytes(), "episodes.csv")
    assert len(table["steps"]) == result.episodes > 13
