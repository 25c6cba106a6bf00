"""A finished run leaves nothing large behind in the process, such as a notebook's."""

import gc

import pytest
from support import PPO, flat, hierarchy

import rl_coach_lite as coach
from rl_coach_lite.extending import KerasLearner, tf


def count(kind):
    return sum(issubclass(type(thing), kind) for thing in gc.get_objects())


@pytest.mark.parametrize("preset", [hierarchy(steps=200), flat(agent=PPO)], ids=["TD3", "PPO"])
def test_its_learners_go_at_once_and_its_graphs_with_the_garbage(preset):
    graph_class = tf.Graph
    gc.collect()
    learners = count(KerasLearner)
    graphs = count(graph_class)
    gc.disable()
    try:
        result = coach.train(preset)
        assert count(KerasLearner) <= learners
    finally:
        gc.enable()
    gc.collect()
    assert count(graph_class) <= graphs + 1  # TensorFlow makes a default graph once
    assert result.steps
