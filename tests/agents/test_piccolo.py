"""Predictions, corrections and oracles."""

import numpy as np
import pytest
from support import QUICK, TINY, outcome, rows
from test_trpo import MIXED, slot_for

import rl_coach_lite as coach
from rl_coach_lite.agents.piccolo.predictor_corrector import PredictorCorrector
from rl_coach_lite.core.jobs import Job, Phase
from rl_coach_lite.extending import OracleInputs

BATCH = {**TINY, "update_every": coach.Decisions(200), "epochs": 1, "discount": 0.5}


def test_with_sgd_old_predictions_cancel_exactly_and_in_dyna_they_add_up():
    # Whole numbers, so that no sum is rounded.
    real, guessed = np.random.default_rng(0).integers(-99, 99, (2, 6, 5)).astype(float)
    for corrects in (True, False):
        stepper, position = PredictorCorrector("sgd", corrects), 0
        for n, (gradient, guess) in enumerate(zip(real, guessed, strict=True), 1):
            position += stepper.correct(gradient, None) + stepper.predict(guess, None)
            kept = guess if corrects else guessed[:n].sum(0)
            assert np.array_equal(position, real[:n].sum(0) + kept)


@pytest.mark.parametrize("optimiser", ["adam", "natural"])
def test_only_the_error_adapts_the_optimiser(optimiser):
    (first, guess, second), solve = np.random.default_rng(0).normal(size=(3, 5)), lambda g: g / 4
    guessing, plain = PredictorCorrector(optimiser, True), PredictorCorrector(optimiser, True)
    step = guessing.correct(first, solve)
    assert np.array_equal(step, plain.correct(first, solve))
    assert guessing.predict(first, solve) == pytest.approx(step)
    guessing.predict(guess, solve)
    guessing.correct(second, solve)
    plain.correct(second - guess, solve)
    assert np.array_equal(guessing.predict(first, solve), plain.predict(first, solve))


def test_what_each_oracle_makes_of_the_evidence():
    last, replayed, simulated = np.array([[1.0, 0], [3, 4], [0, 2]])
    evidence = OracleInputs(last, 10, lambda: replayed, lambda: simulated)
    expected = {
        coach.DummyOracle(): last,
        coach.LazyOracle(): replayed,
        coach.AggregatedOracle(): replayed,
        coach.AdversarialOracle(): [-6, -8],
        coach.SimulationOracle(model=coach.WorldModel(kind="true")): simulated,
    }
    for oracle, prediction in expected.items():
        assert oracle.predict(evidence) == pytest.approx(prediction)


def test_the_learners_weights_are_the_real_gradients_and_the_last_prediction():
    agent = coach.PicCoLO(
        **BATCH, oracle=coach.AggregatedOracle(batches=2), optimiser="sgd", step_size=0.5
    )
    slot, task = slot_for(MIXED, agent)
    learner = agent.learner(task, np.random.default_rng(0))
    total = learner.parameters
    for number in range(4):
        job = Job(0, number, Phase.TRAIN, 200, number, 0, [learner.weights])
        learner.observe(slot.run(job).transitions[0])
        measures, state = learner.update(0, 1), learner.state()
        total += 0.5 * state["real"]
        assert learner.parameters == pytest.approx(
            total + 0.5 * state["stepper"]["prediction"], abs=1e-6
        )
        assert len(state["batches"]) == min(number + 1, 2)
        assert ("prediction_error" in measures) == bool(number)


def test_it_learns_with_natural_steps_in_a_true_model_and_logs_simulated_steps_apart():
    oracle = coach.SimulationOracle(
        model=coach.WorldModel(kind="true"), rollouts=coach.Rollouts(samples=295)
    )
    agent = coach.PicCoLO(**BATCH, oracle=oracle, optimiser="natural", step_size=0.15)
    result = coach.train(coach.Preset(env=MIXED, agent=agent, steps=3000, **QUICK), eval_episodes=5)
    assert result.evaluation.mean_return > 8.5
    assert (result.steps, result.episodes, result.simulated_steps) == (3000, 300, 15 * 300)
    logged = {row["name"]: float(row["value"]) for row in rows(result.run, "measures.csv")}
    assert logged["simulated_steps"] == 4500 and logged["prediction_error"] > 0


def test_dyna_resumes_exactly():
    preset = coach.Preset(
        env=MIXED, agent=coach.Dyna(**BATCH, oracle=coach.AdversarialOracle()), steps=800, **QUICK
    )
    coach.train(preset, steps=400, experiment_name="run")
    assert outcome(coach.train(preset, experiment_name="run").run) == outcome(
        coach.train(preset).run
    )
