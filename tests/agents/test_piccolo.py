"""Predictions, corrections and oracles."""

import numpy as np
import pytest
from support import QUICK, TINY, outcome
from test_trpo import MIXED, slot_for

import rl_coach_lite as coach
from rl_coach_lite.agents.piccolo.predictor_corrector import PredictorCorrector
from rl_coach_lite.core.jobs import Job, Phase
from rl_coach_lite.extending import OracleInputs, Transitions, single_path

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


def test_what_each_oracle_makes_of_its_inputs():
    last, replayed, simulated = np.array([[1.0, 0], [3, 4], [0, 2]])
    inputs = OracleInputs(last, 10, lambda: replayed, lambda: simulated)
    expected = {
        coach.DummyOracle(): last,
        coach.LazyOracle(): replayed,
        coach.AggregatedOracle(): replayed,
        coach.AdversarialOracle(): [-6, -8],
        coach.SimulationOracle(model=coach.WorldModel(kind="true")): simulated,
    }
    for oracle, prediction in expected.items():
        assert oracle.predict(inputs) == pytest.approx(prediction)


@pytest.mark.parametrize("algorithm", [coach.PicCoLO, coach.Dyna], ids=["piccolo", "dyna"])
def test_the_weights_sum_the_gradients_and_the_kept_predictions(algorithm):
    oracle = coach.AggregatedOracle(batches=2)
    agent = algorithm(**BATCH, oracle=oracle, optimiser="sgd", step_size=0.5)
    slot, task = slot_for(MIXED, agent)
    learner = agent.learner(task, np.random.default_rng(0))
    start = learner.parameters
    gradients = []
    predictions = []
    for number in range(4):
        job = Job(0, number, Phase.TRAIN, 200, number, 0, [learner.weights])
        learner.observe(slot.run(job).transitions[0])
        measures = learner.update(0, 1)
        state = learner.state()
        gradients.append(state["real"])
        predictions.append(state["stepper"]["prediction"])
        kept = predictions if algorithm is coach.Dyna else predictions[-1:]
        assert learner.parameters == pytest.approx(start + 0.5 * sum(gradients + kept), abs=1e-6)
        assert len(state["batches"]) == min(number + 1, 2)
        assert ("prediction_error" in measures) == bool(number)


def test_a_simulation_oracle_predicts_the_gradient_of_the_models_episodes():
    oracle = coach.SimulationOracle(
        model=coach.WorldModel(kind="true"), rollouts=coach.Rollouts(samples=95)
    )
    agent = coach.Dyna(**BATCH, oracle=oracle, optimiser="sgd", step_size=0.5)
    slot, task = slot_for(MIXED, agent)
    learner = agent.learner(task, np.random.default_rng(0))
    learner.observe(slot.run(Job(0, 0, Phase.TRAIN, 200, 0, 0, [learner.weights])).transitions[0])
    learner.update(0, 1)

    (request,) = learner.request_rollouts(1)
    result = slot.run(Job(0, 1, Phase.TRAIN, 0, 1, 0, [learner.weights], request))
    assert (result.steps, result.simulated_steps) == (0, 100)  # whole episodes
    simulated = learner.make_batch(Transitions(*result.findings["runs"]))
    expected = learner.parameters + 0.5 * learner.gradient(*single_path(simulated))
    learner.receive_results([result], 0)
    assert learner.parameters == pytest.approx(expected, abs=1e-6)


def test_dyna_resumes_exactly():
    preset = coach.Preset(
        env=MIXED, agent=coach.Dyna(**BATCH, oracle=coach.AdversarialOracle()), steps=800, **QUICK
    )
    coach.train(preset, steps=400, experiment_name="run")
    assert outcome(coach.train(preset, experiment_name="run").run) == outcome(
        coach.train(preset).run
    )
