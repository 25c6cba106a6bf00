"""RND: what earns its bonus, and how large that is."""

import numpy as np
import pytest
from manual import linear
from support import rows

import rl_coach_lite as coach
from rl_coach_lite.extending import End, Transitions, check_conformance

SMALL = {"hidden": (16,), "batch_size": 16, "updates": 4, "learning_rate": 1e-2}
START, FAR_CORNER = 36, 11  # cells of the manual's CliffWalking


def walk(before, after, stream=0, end=0):
    """Transitions between cells, without any reward."""
    size = len(before)
    return Transitions(*[np.zeros(size, np.uint8)] * len(Transitions._fields))._replace(
        stream=np.broadcast_to(stream, size),
        observation=np.float32(before)[:, None],
        next_observation=np.float32(after)[:, None],
        reward=np.zeros(size, np.float32),
        end=np.broadcast_to(np.uint8(end), size),
    )


def helper_with_error(error, mean_square, **settings):
    """An RND helper whose predictor has this error at every observation."""
    with coach.build(linear()) as graph:
        spec = graph.loop.levels[0].controller.binding.spec
    config = coach.RND(filters=(), **settings)
    helper = config.bind(spec)
    weights = {"mean_square": np.float32(mean_square), "weight": np.float32(config.weight)}
    for network in (helper.target, helper.predictor):
        weights |= network.initial(np.random.default_rng(0))
    weights[helper.predictor.weight_names[-1]] += error**0.5  # the last layer's bias
    helper.load(weights)
    return helper


def test_it_conforms_and_its_bonus_is_for_where_the_level_has_not_been():
    weight = coach.Linear(start=1, end=0.5, steps=320)
    preset = linear(helpers=[coach.RND(weight=weight, **SMALL)], steps=960)
    preset = preset.replace(agent=preset.agent.replace(step_size=0))
    check_conformance(preset, steps=256)

    with coach.build(preset) as graph:
        graph.improve()
    level = graph.loop.levels[0]
    familiar, new = level.task.pay(walk([START, START], [START, FAR_CORNER]), 0.9)[0]
    assert 0 < 10 * familiar < new
    assert level.weights["helper/RND/weight"] == 0.5
    logged = {row["name"]: float(row["value"]) for row in rows(graph.run, "measures.csv")}
    assert logged["RND/reward"] > 0
    # The deviation has followed the errors down.
    assert 0.3 < level.weights["helper/RND/mean_square"] ** 0.5 / logged["RND/loss"] < 30


@pytest.mark.parametrize(("error", "bonus"), [(0.04, 0.2), (4, 0.5)])
def test_the_bonus_is_the_error_in_deviations_up_to_a_limit(error, bonus):
    helper = helper_with_error(error, mean_square=0.02**2, weight=0.1)
    assert helper.reward(walk([0], [1]), np.float32([-1])) == pytest.approx(bonus - 1, rel=1e-4)


def test_only_an_episodes_first_visit_earns_a_bonus():
    helper = helper_with_error(1, mean_square=1, weight=1, first_visits=True)
    block = walk(
        before=[0, 0, 1, 2, 1, 0, 1, 2],
        after=[0, 1, 2, 1, 0, 1, 2, 1],
        stream=[0, 0, 0, 0, 0, 0, 0, 1],
        end=[0, 0, 0, 0, End.TRUNCATED, 0, 0, 0],
    )
    assert helper.bonus(block) == pytest.approx([0, 1, 1, 0, 0, 1, 1, 1], rel=1e-4)


def test_first_visits_are_refused_beside_a_replay():
    with pytest.raises(coach.InputError, match=r"first_visits .* DQN draws them at random"):
        coach.train(linear(agent=coach.DQN(), helpers=[coach.RND(first_visits=True)]))
