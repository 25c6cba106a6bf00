"""HIQL learns to seek goals from random walks, which only its advantages can turn into a policy."""

import numpy as np
import pytest
from logged import Plane, save, walks

import rl_coach_lite as coach
from rl_coach_lite.cli.main import main
from rl_coach_lite.export.onnx_policy import OnnxPolicy

SMALL = [
    "levels.*.agent.hidden=(32, 32); levels.*.agent.batch_size=64",
    "levels.*.agent.beta=10; levels.*.agent.learning_rate=3e-3",
    "levels.driver.directive.steps_ahead=5",
    # In an open plane the value needs only the distance. A short code would lose the direction.
    "levels.driver.directive.value=GoalValue(hidden=(32, 32), batch_size=128, learning_rate=3e-3, "
    "discount=0.9, expectile=0.9, target_rate=0.05, code_size=16)",
]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hiql")
    data = save(folder / "walks.npz", walks(episodes=1000))
    options = {"updates": 2500, "overrides": SMALL, "experiment_path": folder}
    return coach.train("Logs_HIQL", data=data, **options).run


def test_it_reaches_goals_that_no_walk_went_to(run):
    rng = np.random.default_rng(0)
    starts = rng.uniform(-0.5, 0.5, (200, 2))
    angles = rng.uniform(0, 2 * np.pi, 200)
    ways = np.stack([np.cos(angles), np.sin(angles)], 1)
    policy = coach.load(run)
    policy.reset(goal=starts + 1.2 * ways)
    # Five random steps of a walk go about 0.3 of the top speed in their own direction.
    assert (policy.act(starts) * ways).sum(1).mean() > 0.45
    assert coach.evaluate(run, env=Plane, episodes=40).success_rate >= 0.6


def test_the_value_is_that_of_the_better_steps(run):
    helper = coach.load(run)._controllers[1].rule.value
    gaps = np.float32([0, 0.2, 0.5, 1.5])[:, None] * np.float32([1, 0])
    states = -gaps / 2
    same, near, further, far = helper.value(np.hstack([states, states, gaps / 2]))
    assert same > near > further > far
    assert far == pytest.approx(-10, abs=1.5)  # -1 for ever, at a discount of 0.9
    assert further > -7.5


def test_its_export_acts_alike(run, tmp_path):
    assert main(["export", str(run), "-o", str(tmp_path / "out")]) == 0
    policy = coach.load(run)
    shipped = OnnxPolicy(tmp_path / "out")
    for seed in range(3):
        observation, info = Plane().reset(seed=seed)
        policy.reset()
        shipped.reset()
        expected = policy.act(observation, info=info)
        np.testing.assert_allclose(shipped.act(observation, info), expected, atol=1e-4)


def test_it_resumes_exactly(tmp_path):
    data = save(tmp_path / "walks.npz", walks())
    options = {"data": data, "updates": 200, "overrides": SMALL, "experiment_path": tmp_path}
    with coach.build("Logs_HIQL", experiment_name="cut", **options) as graph:
        graph.learn_from_data(100)
        graph.save_checkpoint()
    observations = walks(episodes=1)["observations"]
    actions = []
    for name in ("cut", "whole"):
        policy = coach.load(coach.train("Logs_HIQL", experiment_name=name, **options).run)
        policy.reset(goal=observations[::-1])
        actions.append(policy.act(observations))
    np.testing.assert_array_equal(*actions)


def test_it_needs_its_two_levels(tmp_path):
    data = save(tmp_path / "walks.npz", walks())
    preset = coach.Preset(agent=coach.HIQL(), steps=0)
    with pytest.raises(coach.InputError, match="HIQL needs two levels"):
        coach.train(preset, data=data, experiment_path=tmp_path)
