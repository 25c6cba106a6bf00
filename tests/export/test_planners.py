"""An exported planner hands down the subgoals that the planner does, over whole episodes."""

import itertools
from pathlib import Path

import numpy as np
import pytest
from gymnasium import spaces
from key_corridor import walked_map
from stacks import TD3, TORQUES, random_weights

import rl_coach_lite as coach
from rl_coach_lite.agents.planner.directed.facts import Facts
from rl_coach_lite.agents.planner.directed.mapping import PlaceMap
from rl_coach_lite.agents.planner.graph import LandmarkGraph
from rl_coach_lite.environments.spec import Spec
from rl_coach_lite.export.bundle import bundle
from rl_coach_lite.export.onnx_policy import OnnxPolicy
from rl_coach_lite.levels.binding import bind_levels
from rl_coach_lite.levels.policy import Policy

PLACE = spaces.Box(-50, 50, (2,))


def policies(planner, graph, **more_keys):
    """A planner with this graph over an untrained driver, and its export."""
    seen = spaces.Dict(achieved_goal=PLACE, desired_goal=PLACE, **more_keys)
    spec = Spec("", seen, TORQUES)
    levels = {
        "planner": coach.Level(agent=planner, directive=coach.TaskGoal(tolerance=0.2)),
        "driver": coach.Level(agent=TD3, directive=coach.AbsoluteGoal(tolerance=1), steps_limit=6),
    }
    top, driver = bind_levels(levels, spec)
    weights = [top.task.statistics() | graph, random_weights(driver, np.random.default_rng(0))]
    for name, data in bundle(levels, spec, weights).items():
        Path(name).write_bytes(data)
    return Policy(levels, spec, weights, 0), OnnxPolicy(".")


def play_both(policy, shipped, start, goal, sense=lambda position: {}):
    """The positions of a body that goes to its subgoals, but is stuck now and then."""
    policy.reset()
    shipped.reset()
    path = [np.float32(start)]
    for step in range(250):
        seen = {"achieved_goal": path[-1], "desired_goal": np.float32(goal), **sense(path[-1])}
        np.testing.assert_allclose(shipped.act(seen), policy.act(seen), atol=1e-3)
        subgoal = policy.directives["driver"]
        np.testing.assert_allclose(shipped.directives["driver"], subgoal, atol=1e-4)
        way = subgoal - path[-1]
        speed = 0 if 10 <= step % 50 < 25 else 0.7
        path.append(np.float32(path[-1] + way * min(1, speed / (np.hypot(*way) + 1e-9))))
    return np.array(path)


def walk(*corners):
    legs = [np.linspace(*ends, 60) for ends in itertools.pairwise(corners)]
    points = np.concatenate(legs)
    return np.float32(points + np.random.default_rng(0).normal(0, 0.2, points.shape))


def test_a_planner_over_places():
    graph = LandmarkGraph(2, 100)
    for points in (walk((0, 0), (15, 0), (15, 8), (0, 8)), walk((30, 0), (30, 8))):
        graph.add_steps(points[:-1], points[1:])
    both = policies(coach.Planner(graph="undirected"), graph.weights)
    path = play_both(*both, (0, 0), (0, 8))
    assert path[:, 0].max() > 12
    np.testing.assert_allclose(path[-1], (0, 8), atol=0.2)
    play_both(*both, (0, 8), (30, 4))  # which no edge leads to


@pytest.mark.parametrize(
    ("kind", "empty"),
    [("undirected", LandmarkGraph(2, 100)), ("directed", PlaceMap(2, Facts([], []), 100))],
)
def test_a_planner_that_has_no_graph_yet(kind, empty):
    path = play_both(*policies(coach.Planner(graph=kind), empty.weights), (0, 0), (0, 8))
    assert np.linalg.norm(path - (0, 8), axis=1).min() < 0.5


def test_a_planner_over_situations():
    has_key = False

    def sense(position):
        nonlocal has_key
        has_key |= position[0] < -10
        return {"situation": np.int8([has_key, 0])}

    planner = coach.Planner(situation="situation")
    both = policies(planner, walked_map(), situation=spaces.MultiBinary(2))
    path = play_both(*both, (0, 0), (11, 0), sense)
    assert path[:, 0].argmin() < np.argmax(path[:, 0] > 5)
    assert np.linalg.norm(path - (11, 0), axis=1).min() < 0.5
