"""The planner from logs: its scales, graph and routes without a network, and then whole runs."""

import itertools
import subprocess
import sys
import warnings
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
from logged import save

import rl_coach_lite as coach
from rl_coach_lite.agents.logs_planner.actor import LogsPlannerActor
from rl_coach_lite.agents.logs_planner.features import measure_gait_scales, measure_scales
from rl_coach_lite.agents.logs_planner.graph import HopGraph
from rl_coach_lite.agents.logs_planner.routes import NEVER, Routes
from rl_coach_lite.cli.main import main
from rl_coach_lite.export.onnx_policy import OnnxPolicy
from rl_coach_lite.extending import Dataset

# Scales.


def scales_of(episodes, measure=measure_scales):
    """`episodes` has the shape [episodes, rows, entries]."""
    count, rows, width = episodes.shape
    data = Dataset(None, np.arange(1, count + 1) * rows - 1, np.zeros(count, np.uint8), "", "")
    flat = episodes.reshape(-1, width)
    return measure(data, flat.__getitem__, np.random.default_rng(0), None, None)


def drifts(speeds, rows=100):
    """Entries of variance about 1, each of which moves at its own speed."""
    rng = np.random.default_rng(0)
    phases = rng.uniform(0, 2 * np.pi, (300, 1, len(speeds)))
    return np.sin(phases + np.arange(rows)[:, None] * speeds) * 2**0.5


def test_slow_features_leave_out_gait_noise_and_constants_in_any_units():
    rng = np.random.default_rng(1)
    position_and_gait = drifts([0.01, 0.012, 0.08])
    noise = rng.normal(size=(300, 100, 1))
    label = np.repeat(rng.normal(size=(300, 1, 1)), 100, 1)
    mixing = rng.normal(size=(5, 5)) * [1e-3, 1, 1, 50, 1e3]
    scales = scales_of(np.concatenate([position_and_gait, noise, label], 2) @ mixing + 7)
    uses = np.abs(mixing @ scales.projection).max(1)
    assert scales.projection.shape[1] == 2
    assert uses[:2].min() > 0.5
    assert uses[2:4].max() < 0.1


def test_the_horizon_follows_the_agents_speed():
    assert scales_of(drifts([0.01, 0.01])).horizon == 10
    assert scales_of(drifts([0.001, 0.001], rows=600)).horizon > 35
    assert scales_of(drifts([0.09, 0.09])).horizon == 3


def test_with_a_gait_no_heading_stays_in_the_features():
    logs = drifts([0.01, 0.012, 0.08])
    logs[..., 0] += 0.05 * logs[..., 2]  # the body swings with its heading
    assert np.abs(scales_of(logs).projection[2]).max() > 0.02
    scales = scales_of(logs, measure_gait_scales)
    assert not scales.projection[2].any()
    assert np.linalg.matrix_rank(scales.projection) == 2
    assert scales.horizon == 15


def test_with_a_gait_sensors_that_mix_everything_all_stay():
    mixing = [[1, 1, 1], [1, -1, 0], [1, 1, -2]]
    scales = scales_of(drifts([0.01, 0.012, 0.08]) @ mixing, measure_gait_scales)
    assert scales.projection.shape[1] == 2
    assert np.abs(mixing @ scales.projection)[2].max() < 0.1


def test_logs_that_never_move_are_refused():
    with pytest.raises(coach.InputError, match="never change"):
        scales_of(drifts([0, 0]))


# The graph and its routes, in a space whose points are the observations.

FLAT = SimpleNamespace(
    goals=SimpleNamespace(width=2),
    config=SimpleNamespace(dimensions=2, forgives_jumps=True),
    horizon=10.0,
    weights={},
    points=lambda goals: goals,
    features=lambda goals: goals,
)


def line(*corners):
    """A walk of one unit a step."""
    legs = []
    for start, end in itertools.pairwise(corners):
        legs.append(np.linspace(start, end, round(np.hypot(*np.subtract(end, start))) + 1))
    return np.concatenate(legs, dtype=np.float32)


def graph_of(*walks):
    goals = np.concatenate(walks, dtype=np.float32)
    graph = HopGraph(FLAT)
    graph.pick_landmarks(goals, spacing=8, most=100)
    graph.add_walks(goals, np.isin(np.arange(len(goals)), np.cumsum(list(map(len, walks))) - 1))
    return graph.weights


def follow(weights, start, goal, move=lambda position: position):
    """The positions of a perfect driver, which goes up to 5 units for each decision."""
    actor = LogsPlannerActor(FLAT)
    actor.load(weights, 0)
    state = np.zeros((1, actor.state), np.float32)
    path = [np.float32(start)]
    for _ in range(80):
        inputs = np.float32([[*path[-1], *goal]])
        (subgoal,), _, state = actor.act((inputs,), None, state, None)
        way = subgoal - path[-1]
        path.append(move(path[-1] + way * min(1, 5 / (np.hypot(*way) + 1e-9))))
    return np.array(path)


def test_a_route_joins_episodes_and_ends_at_the_goal_itself():
    weights = graph_of(line((0, 0), (60, 0)), line((50, 0), (60, 0), (60, 30), (0, 30)))
    path = follow(weights, (0, 0), (3, 31))
    assert path[:, 0].max() > 50
    np.testing.assert_allclose(path[-1], (3, 31), atol=1e-3)


def test_a_one_way_street_is_not_planned_backwards_despite_noise():
    rng = np.random.default_rng(0)
    street = np.repeat(line((0, 0), (80, 0)), 5, 0)
    weights = graph_of(*(street + rng.uniform(-0.45, 0.45, street.shape) for _ in range(20)))
    landmarks = weights["graph/landmarks"]
    starts, ends, _ = weights["graph/hops"].T
    assert (landmarks[ends, 0] > landmarks[starts, 0]).all()
    with pytest.warns(coach.UnreachableGoalWarning, match="no chain of logged hops") as caught:
        path = follow(weights, (60, 0), (5, 0))
    assert len(caught) == 1
    assert path[:, 0].min() > 50


def test_a_goal_that_the_logs_do_not_cover_is_reported_and_not_chased():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        path = follow(graph_of(line((0, 0), (80, 0))), (0, 0), (45, 70))
    assert ["nothing like it" in str(warning.message) for warning in caught] == [True]
    np.testing.assert_allclose(path[-1], (45, 0), atol=5)


def test_a_goal_just_behind_where_episodes_began_is_reached():
    weights = graph_of(line((0, 0), (80, 0), (9, 0)))
    # As in a space that is stretched at its edge, the features put the goal nearer than it does.
    weights["graph/feature_range"] = np.array(12.0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        path = follow(weights, (80, 0), (-9, 0))
    np.testing.assert_allclose(path[-1], (-9, 0), atol=1e-3)


def thrown(to):
    return np.concatenate([line((0, 0), (38, 0)), line(to, np.add(to, (0, 3)))])


@pytest.mark.parametrize(("lands_at", "goes_round"), [((200, 200), True), ((75, 0), False)])
def test_a_hop_that_may_throw_the_agent_costs_what_follows_the_throw(lands_at, goes_round):
    direct = [line((0, 0), (80, 0))] * 8
    detour = [line((0, 0), (0, 40), (80, 40), (80, 0))] * 8
    path = follow(graph_of(*direct, *detour, thrown(lands_at), thrown(lands_at)), (0, 0), (80, 0))
    assert (path[:, 1].max() > 30) == goes_round
    np.testing.assert_allclose(path[-1], (80, 0), atol=1e-3)


def test_a_hop_is_tried_backwards_rather_than_risk_a_dead_end():
    gamble = [thrown((80, 0)), thrown((200, 200))] * 3
    there_and_back = [line((0, 0), (0, 40), (36, 40), (0, 40)), line((54, 40), (80, 40), (80, 0))]
    weights = graph_of(*gamble, *there_and_back, line((60, 40), (30, 40)))
    np.testing.assert_allclose(follow(weights, (0, 0), (80, 0))[-1], (80, 0), atol=1e-3)


def test_a_few_lucky_jumps_do_not_make_a_spot_safe():
    lucky = [np.concatenate([line((0, 0), (27, 0)), line((200, 0), (200, 3))])] * 3
    detour = [line((0, 0), (0, 40), (200, 40), (200, 0))] * 8
    path = follow(graph_of(thrown((200, 200)), *lucky, *detour), (0, 0), (200, 0))
    assert path[:, 1].max() > 30


def test_a_jump_is_taken_on_purpose_if_it_is_the_way():
    weights = graph_of(*[thrown((200, 0))] * 3, line((200, 0), (200, 40)))

    def lift(position):
        return np.float32((200, 0)) if 39 < position[0] < 100 else position

    np.testing.assert_allclose(follow(weights, (0, 0), (200, 40), lift)[-1], (200, 40), atol=1e-3)
    routes = Routes(weights, FLAT)
    assert routes.to(0).steps[routes.landmarks - 1] == NEVER


def test_a_driver_that_is_stuck_is_sent_aside():
    actor = LogsPlannerActor(FLAT)
    actor.load(graph_of(line((0, 0), (80, 0))), 0)
    state = np.zeros((1, actor.state), np.float32)
    subgoals = set()
    for _ in range(12):
        action, _, state = actor.act((np.float32([[36, 0, 80, 0]]),), None, state, None)
        subgoals.add(float(action[0, 0]))
    assert min(subgoals) < 36 < max(subgoals)


# Whole runs.


class Hairpin(gymnasium.Env):
    """Two corridors of 6 x 1 that are joined at one end. The goal is just across the wall.

    An action moves by a tenth of itself. The sensors mix the position with noise, in odd units.
    """

    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (3,))
    action_space = gymnasium.spaces.Box(-1, 1, (2,))
    MIXING = np.array([[300, 0.01, 1], [-200, 0.02, 1], [100, 0.01, -2]])

    @staticmethod
    def is_free(positions):
        x, y = np.moveaxis(positions, -1, 0)
        return (x > 0) & (x < 6) & (y > 0) & (y < 2.6) & ((x > 5) | (np.abs(y - 1.3) > 0.3))

    @classmethod
    def moved(cls, positions, actions):
        for step in np.eye(2):  # an axis at a time, so that it slides along walls
            wanted = positions + 0.1 * step * actions
            positions = np.where(cls.is_free(wanted)[..., None], wanted, positions)
        return positions

    @classmethod
    def sense(cls, positions, rng):
        noise = rng.normal(size=(*np.shape(positions)[:-1], 1))
        return (np.concatenate([positions, noise], -1) @ cls.MIXING + 40).astype(np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        ends = np.array([[0.8, 0.5], [0.8, 2.1]]) + self.np_random.uniform(-0.3, 0.3, (2, 2))
        self.position, self.goal = self.np_random.permutation(ends)
        self.steps = 0
        goal = self.sense(self.goal, self.np_random)
        return self.sense(self.position, self.np_random), {"goal": goal}

    def step(self, action):
        self.position = self.moved(self.position, action)
        self.steps += 1
        success = bool(np.linalg.norm(self.position - self.goal) < 0.2)
        observation = self.sense(self.position, self.np_random)
        return observation, -1.0, success, self.steps == 250, {"success": success}


def fragments(episodes=1500, length=20):
    """Short, noisy walks in random directions. None shows more than a fifth of the way."""
    rng = np.random.default_rng(0)
    starts = rng.uniform(0, (6, 2.6), (2 * episodes, 2))
    positions = [starts[Hairpin.is_free(starts)][:episodes]]
    actions = rng.uniform(-0.7, 0.7, (episodes, 2)) + rng.normal(0, 0.7, (length, episodes, 2))
    actions = actions.clip(-1, 1)
    for action in actions[:-1]:
        positions.append(Hairpin.moved(positions[-1], action))
    return {
        "observations": Hairpin.sense(np.stack(positions, 1), rng).reshape(-1, 3),
        "actions": actions.swapaxes(0, 1).reshape(-1, 2).astype(np.float32),
        "terminals": np.arange(episodes * length) % length == length - 1,
    }


SMALL = "levels.driver.agent.hidden=(48, 48); levels.driver.directive.space.hidden=(48, 48)"


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hairpin")
    return {
        "data": save(folder / "logs.npz", fragments()),
        "updates": 3000,
        "overrides": SMALL,
        "experiment_path": folder,
    }


@pytest.fixture(scope="module")
def run(settings):
    return coach.train("Logs_Planner", experiment_name="whole", **settings).run


def test_it_finds_the_way_round_a_wall_from_fragments(run):
    evaluation = coach.evaluate(run, env=Hairpin, episodes=10)
    assert evaluation.success_rate == 1
    # The way is about 100 steps long at full speed. Plain cloning takes over 200.
    assert evaluation.mean_return > -180


def test_distance_means_steps(run):
    encoder = coach.load(run)._controllers[1].rule.encoder
    positions = np.array([[1, 0.5], [2, 0.5], [1, 0.9], [1, 1.7]])
    start, along, near_side, far_side = encoder.points(
        Hairpin.sense(positions, np.random.default_rng(0))
    )
    assert 7 < np.linalg.norm(along - start) < 20  # 10 steps
    assert np.linalg.norm(far_side - near_side) > 35  # 8 steps, but for the wall


def test_a_loaded_policy_needs_no_tensorflow_and_reports_a_goal_out_of_reach(run):
    here, outside = Hairpin.sense(np.array([[1, 0.5], [-9, 9]]), np.random.default_rng(0)).tolist()
    program = f"""
import sys, rl_coach_lite as coach
policy = coach.load({str(run)!r})
policy.reset(goal={outside})
assert policy.act({here}).shape == (2,) and "tensorflow" not in sys.modules
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "UnreachableGoalWarning: The planner cannot reach the goal" in done.stderr


@pytest.mark.filterwarnings("ignore::rl_coach_lite.UnreachableGoalWarning")
@pytest.mark.filterwarnings("error:The planner cannot reach the goal <an array")
def test_its_export_plays_the_same_episodes(run):
    assert main(["export", str(run), "-o", "out"]) == 0
    policy, shipped, env = coach.load(run), OnnxPolicy("out"), Hairpin()
    outside = Hairpin.sense(np.array([-9, 9]), np.random.default_rng(0))
    for seed, goal in enumerate([None, None, outside]):
        observation, info = env.reset(seed=seed)
        info = info if goal is None else {"goal": goal}
        policy.reset()
        shipped.reset()
        ends = []
        while not any(ends):
            action = shipped.act(observation, info)
            np.testing.assert_allclose(action, policy.act(observation, info=info), atol=1e-2)
            is_stuck = 20 < env.steps < 70  # which calls for sidesteps
            observation, _, *ends, _ = env.step(0 * action if is_stuck else action)
        assert ends[0] or goal is outside


def test_it_resumes_exactly_and_goes_on_in_an_environment(run, settings):
    for updates in (700, 1300):  # it stops while the space learns, and while the driver does
        with coach.build("Logs_Planner", experiment_name="cut", **settings) as graph:
            graph.learn_from_data(updates)
            graph.save_checkpoint()
    resumed = coach.train("Logs_Planner", experiment_name="cut", **settings).run
    observations = fragments(episodes=5)["observations"]
    actions = []
    for policy in (coach.load(run), coach.load(resumed)):
        policy.reset(goal=observations[::-1])
        actions.append(policy.act(observations))
    np.testing.assert_array_equal(*actions)

    def hops(source):
        return coach.load(source)._controllers[0].actor._weights["graph/hops"][:, 2].sum()

    online = {"env": Hairpin, "steps": 600, "eval_episodes": 5}
    result = coach.train("Logs_Planner", experiment_name="cut", **online, **settings)
    assert result.evaluation.success_rate == 1
    assert hops(result.run) > hops(run) + 30


def test_with_a_gait_the_driver_steers_alike_everywhere(settings, tmp_path):
    logs = fragments()
    logs["observations"] = np.float32((logs["observations"] - 40) @ np.linalg.inv(Hairpin.MIXING))
    options = {
        "data": save(tmp_path / "positions.npz", logs),
        "updates": 600,
        "overrides": f"{SMALL}; levels.driver.directive.space.gait=True",
    }
    run = coach.train("Logs_Planner", experiment_name="gait", **{**settings, **options}).run
    driver = coach.load(run)._controllers[1]
    places = np.float32([[1, 0.5, 0], [4, 2.1, 0]])
    for way in np.float32([[0.5, 0, 0], [-0.5, 0, 0]]):
        inputs = driver.task.encode(np.hstack([places, places]), places + way)
        here, there = driver.actor.act(inputs, None, np.zeros((2, 0)), None).action
        np.testing.assert_allclose(here, there, atol=1e-4)
        assert here @ way[:2] > 0.1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"env": "Pendulum-v1"}, "sets no goal"),
        ({"overrides": "levels.driver.directive=GoalCode()"}, "LogsDriver needs|LogsPlanner needs"),
    ],
)
def test_what_cannot_work_is_refused(options, message, settings):
    if "env" in options:
        options = {**options, "data": None, "updates": None, "steps": 100}
    with pytest.raises(coach.InputError, match=message):
        coach.train("Logs_Planner", **{**settings, **options})
