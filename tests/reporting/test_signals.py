"""What a learner logs beside its losses, and the logs of a run's unfinished last period."""

import numpy as np
import pytest
from support import FEW, TINY, flat, outcome, rows

import rl_coach_lite as coach
from rl_coach_lite.extending import ReplayLearner, tf
from rl_coach_lite.reporting.tables import MEASURES_FILE
from rl_coach_lite.runs.discovery import read_run

LONG_PERIOD = {"evaluate_every": coach.Steps(10_000), "eval_episodes": 0}


class Slopes(ReplayLearner):
    """Has two optimizers, whose gradients are always 3 and 4, and TD errors of 2 and -4."""

    def __init__(self, config, task, rng):
        super().__init__(config, task, rng)
        self.add_network(config.q_network(task), publish=True)
        self.heights = [self.add_variable(name, 0.0, publish=False) for name in "ab"]
        self.optimizers = [self.add_optimizer(each, max_gradient_norm=1) for each in self.heights]

    def step(self, batch, settings):
        for slope, height, optimizer in zip((3, 4), self.heights, self.optimizers, strict=True):
            with tf.GradientTape() as tape:
                loss = slope * height.value
            optimizer.minimize(tape, loss, settings["learning_rate"])
        return {"td_error": tf.tile([2.0, -4.0], [self.config.batch_size // 2])}


class SlopesAgent(coach.DQN):
    def learner(self, task, rng):
        return Slopes(self, task, rng)


def signals(run):
    return {row["name"]: float(row["value"]) for row in rows(run, MEASURES_FILE)}


def test_any_learner_logs_its_unclipped_gradient_norm_its_learning_rate_and_its_td_errors():
    agent = SlopesAgent(**TINY, **FEW, learning_rate=0.25)
    logged = signals(coach.train(flat(agent=agent, **LONG_PERIOD)).run)
    assert logged["gradient_norm"] == pytest.approx(5)
    assert logged["learning_rate"] == 0.25
    assert logged["td_error"] == 3


def test_a_run_shorter_than_its_period_has_signals_in_its_folder_and_in_its_store():
    result = coach.train(flat(**LONG_PERIOD), store="store")
    (row,) = rows(result.run, "levels.csv")
    assert int(row["steps"]) == int(row["decisions"]) == result.steps
    assert float(row["value_loss"]) > 0
    logged = signals(result.run)
    stored = read_run("store").tables[MEASURES_FILE]
    assert stored["name"].tolist() == list(logged)
    np.testing.assert_allclose(stored["value"], list(logged.values()))


def test_a_resume_replaces_the_rows_of_the_unfinished_period():
    whole = coach.train(flat(steps=500)).run
    assert [row["steps"] for row in rows(whole, "levels.csv")] == ["224", "416", "512"]
    for steps in (100, 300, 500, 500):
        cut = coach.train(flat(steps=steps), experiment_name="cut").run
    assert outcome(cut) == outcome(whole)


def test_a_run_that_ends_with_a_period_has_no_further_row():
    run = coach.train(flat(steps=400)).run
    assert [row["steps"] for row in rows(run, "levels.csv")] == ["224", "416"]
