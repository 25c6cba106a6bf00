"""Results, live policies and plain functions as the sources of the Python API."""

import pickle
import random

import gymnasium
import numpy as np
import pytest
from support import flat

import rl_coach_lite as coach

HEATUP_ONLY = {"heatup": coach.Steps(10**6), "steps": 64}
FEW = coach.Rollouts(episodes=2)


class Halved(coach.NormalizeObservation):
    def observation(self, vector, seen):
        return vector / 2


def own_env():
    return gymnasium.make("CartPole-v1")


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    preset = flat(own_env, filters=[Halved()], **HEATUP_ONLY)
    return coach.train(preset, experiment_path=tmp_path_factory.mktemp("runs"), eval_episodes=3)


def test_a_result_and_its_policy_bring_their_own_code(result):
    with pytest.raises(coach.InputError, match="your own code"):
        coach.load(result.run)
    policy = coach.load(result)
    for source in (result, policy, pickle.loads(pickle.dumps(result))):
        assert coach.evaluate(source, episodes=3) == result.evaluation
    first, second = (coach.rollout(source, FEW) for source in (result, policy))
    assert [run.actions for run in first] == [run.actions for run in second]


def test_a_result_stands_for_its_own_step():
    preset = flat(**HEATUP_ONLY)
    early = coach.train(preset, experiment_name="run", eval_episodes=0)
    late = coach.train(preset, experiment_name="run", eval_episodes=0, steps=128)
    assert [coach.load(source).trained.steps for source in (early, late)] == [64, 128]
    with coach.build(preset, steps=256, restore=early) as graph:
        assert graph.counters.steps == 64


@pytest.mark.parametrize("source", [None, 3, {"run": "x"}, b"run", flat()])
def test_any_other_object_is_refused(source):
    for call in (coach.load, coach.evaluate, coach.take):
        with pytest.raises(coach.InputError, match="A source is the result of `train`"):
            call(source)


def test_a_function_is_a_policy():
    def lean(observation):
        return int(observation[2] > 0)

    runs = coach.rollout(lean, FEW, env="CartPole-v1")
    assert len(runs) == 2
    for run in runs:
        assert run.actions == [lean(seen) for seen in run.observations[:-1]] and run.terminated
    assert coach.evaluate(lean, episodes=2, preset=flat()).mean_return > 20
    with pytest.raises(coach.InputError, match="env= or preset="):
        coach.rollout(lean, FEW)
    with pytest.raises(coach.InputError, match="gave 7, which is not an action"):
        coach.rollout(lambda observation: 7, FEW, env="CartPole-v1")


def test_the_callers_generators_are_left_alone(result):
    def draws_when_built():
        random.random(), np.random.random()
        return own_env()

    for call in (
        lambda: coach.evaluate(result, episodes=1),
        lambda: coach.rollout(result, FEW),
        lambda: coach.make_env(draws_when_built),
        lambda: coach.make_model(draws_when_built, coach.WorldModel(kind="true")),
    ):
        random.seed(5)
        np.random.seed(5)
        call()
        assert random.random() == random.Random(5).random()
        assert np.random.random() == np.random.RandomState(5).random()


def test_a_result_is_the_source_of_a_frozen_level(result):
    preset = coach.Preset(env=own_env, agent=coach.Frozen(source=result), steps=32)
    for steps in (32, 64):  # the second call resumes
        copied = coach.train(preset, steps=steps, experiment_name="copy", eval_episodes=3)
        assert copied.evaluation == result.evaluation
    assert coach.evaluate(copied, episodes=3) == result.evaluation
    with pytest.raises(coach.InputError, match="source cannot be"):
        coach.Frozen(source=coach.load(result))
