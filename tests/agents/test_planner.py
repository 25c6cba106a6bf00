"""The planning level: its graph, its routes, and the two together on a task with walls."""

from pathlib import Path

import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st
from PIL import ImageColor
from support import bind_tasks, planned

import rl_coach_lite as coach
from rl_coach_lite.agents.planner.actor import PlannerActor
from rl_coach_lite.agents.planner.graph import LandmarkGraph, ShortestPaths
from rl_coach_lite.cli.main import main
from rl_coach_lite.core.protocols import Sketch
from rl_coach_lite.core.transitions import End, Transitions
from rl_coach_lite.environments.drawing import COLOURS, Marker, draw
from rl_coach_lite.environments.plan_drawing import EDGE
from rl_coach_lite.environments.spec import Spec

CORNER = np.array([[0, 0], [2, 0], [4, 0], [4, 2], [4, 4]], np.float32)


def walked(*trajectories, most=100):
    graph = LandmarkGraph(trajectories[0].shape[1], most)
    for points in trajectories:
        graph.add_steps(points[:-1], points[1:])
    return graph


def test_an_edge_costs_less_with_crossings_and_more_with_failures():
    graph = walked(CORNER[:3], CORNER[1::-1])
    # Three hops on the second edge, of which two were missed. The last pair was never an edge.
    graph.add_trials(
        CORNER[[2, 1, 1, 0]], CORNER[[1, 2, 2, 2]], np.array([True, True, False, True])
    )
    assert graph.weights["graph/edges"].tolist() == [[0, 1], [1, 2]]
    assert graph.weights["graph/costs"].tolist() == [2 * (1 + 1 / 2), 2 * (1 + 1 / 1) / 0.5**2]


def test_a_route_uses_only_hops_that_happened_and_avoids_those_that_fail():
    graph, ends = walked(CORNER), CORNER[[0, 4]]
    assert (ShortestPaths(graph.weights).path(*ends) == CORNER).all()
    graph.add_steps(ends[:1], ends[1:])
    assert (ShortestPaths(graph.weights).path(*ends) == ends).all()
    graph.add_trials(ends[:1], ends[1:], np.array([True]))
    assert (ShortestPaths(graph.weights).path(*ends) == CORNER).all()


def test_it_learns_a_detour_from_the_steps_and_the_misses_below():
    goal = coach.TaskGoal(achieved=(0, 1), desired=(4, 4), tolerance=1)
    subgoal = coach.AbsoluteGoal(achieved=(0, 1), tolerance=1)
    levels = {
        "planner": coach.Level(agent=coach.Planner(), directive=goal),
        "driver": coach.Level(agent=coach.TD3(), directive=subgoal, steps_limit=5),
    }
    task, _ = bind_tasks(levels, Spec("", spaces.Box(-9, 9, (2,)), spaces.Box(-1, 1, (2,))))
    learner = coach.Planner(graph="undirected").learner(task, np.random.default_rng(0))
    blank = Transitions(*[None] * len(Transitions._fields))
    start, end = CORNER[[0, 4]]

    def route():
        return ShortestPaths(learner.weights).path(start, end).tolist()

    loop = np.vstack([CORNER, start])
    learner.observe_below(blank._replace(observation=loop[:-1], next_observation=loop[1:]))
    assert route() == [[0, 0], [4, 4]]
    learner.observe(blank._replace(extras=np.append(start, end)[None], below=np.uint8([End.LIMIT])))
    assert route() == CORNER.tolist()


def test_the_actor_hands_down_waypoints_then_the_goal_and_steps_aside_after_a_miss():
    actor, goal = PlannerActor(2, 0), [4.5, 4]
    actor.load(walked(CORNER).weights, 0)
    state, actions = np.zeros((1, actor.state), np.float32), []
    for point in ([0, 0], [1.1, 0], [1.1, 0], [3.5, 0], [4, 2], [4, 3.5]):
        action, _, state = actor.act((np.array([point + goal], np.float32),), None, state, None)
        actions.append(action[0].tolist())
    assert np.hypot(*np.subtract(actions.pop(2), [1.1, 0])) == pytest.approx(1.5)
    assert actions == [[2, 0], [4, 0], [4, 2], [4, 4], goal]


def test_it_goes_on_from_a_reached_waypoint_though_another_landmark_is_nearer():
    # The cheapest way from the landmark (2, 1.1) is back through the first, which made a circle.
    actor = PlannerActor(2, 0)
    actor.load(walked(CORNER, np.float32([[0, 0], [2, 1.1]])).weights, 0)
    state, actions = np.zeros((1, actor.state), np.float32), []
    for point in ([0, 0], [2, 0.7]):
        action, _, state = actor.act((np.float32([[*point, 4, 4]]),), None, state, None)
        actions.append(action[0].tolist())
    assert actions == [[2, 0], [4, 0]]


def test_a_take_shows_the_graph_and_the_path_which_are_tied_to_the_tolerance():
    frame = coach.take(run := coach.train(planned(steps=300, eval_episodes=0)).run).frames[0]
    with pytest.raises(coach.InputError, match="measured its graph in the tolerance"):
        coach.train(planned(), restore=run, overrides="levels.driver.directive.tolerance=0.3")
    for colour in (EDGE, *COLOURS[:2]):
        assert (frame[40:] == ImageColor.getrgb(colour)).all(2).sum() > 20  # below the labels
    assert main(["report", str(run), "-o", "report.html"]) == 0
    assert EDGE in Path("report.html").read_text().partition("<h2>Plans</h2>")[2]


def test_the_guides_first_preset_learns(tmp_path):
    guide = (Path(__file__).parents[2] / "docs/hierarchies.md").read_text("utf-8")
    (tmp_path / "mine.py").write_text(guide.split("```python")[1].split("```")[0])
    assert coach.train("mine.py").evaluation.success_rate >= 0.8


@given(dimensions=st.integers(1, 4), most=st.integers(2, 30), seed=st.integers(0, 99))
def test_the_graph_stays_bounded_and_connected_in_any_dimension(dimensions, most, seed):
    points = np.random.default_rng(seed).normal(size=(300, dimensions)).cumsum(0).astype("f")
    graph = walked(points, most=most)
    assert len(graph.landmarks) <= most and graph.visits.sum() == 299
    routes = ShortestPaths(graph.weights)
    for landmark in graph.landmarks[graph.visits > 0]:
        assert (routes.path(points[0], landmark)[-1] == landmark).all()


def test_it_finds_its_way_round_a_wall_in_a_maze_that_ends_at_success():
    around = {"maze_map": [[1] * 5, [1, "r", 0, 0, 1], [1, 1, 1, 0, 1], [1, "g", 0, 0, 1], [1] * 5]}
    result = coach.train(
        "PointMaze_Planner",
        env="PointMaze_UMaze-v3",
        env_args={**around, "continuing_task": False},
        steps=12_000,
        eval_episodes=10,
    )
    assert result.evaluation.success_rate >= 0.9


def test_a_planner_without_goals_is_refused():
    with pytest.raises(coach.InputError, match="Planner needs goals"):
        coach.train(coach.Preset(env="Pendulum-v1", agent=coach.Planner(), steps=1))


def test_a_plan_that_leaves_the_view_is_drawn_without_its_far_parts():
    env = coach.make_env("FourRooms-v0", render_mode="rgb_array")
    env.reset(seed=0)
    here, path = np.ones(2), np.array([[1, 1], [4, 1], [1e7, 1e7]])

    def drawn(points):
        return draw(env, [Marker("x", path[2], here, here, Sketch(points[None, -2:], points))])

    far, near = drawn(path), drawn(path[:2])
    assert (far == near).all() and (far != draw(env, [])).any()
