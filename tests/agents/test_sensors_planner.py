"""The planner from logs, online: its experience, its exploring, and then whole runs."""

from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest

import rl_coach_lite as coach
from rl_coach_lite.agents.logs_planner.experience import Experience
from rl_coach_lite.agents.logs_planner.explorer import Explorer
from rl_coach_lite.agents.logs_planner.graph import HopGraph
from rl_coach_lite.agents.logs_planner.space import OUTPUT_UNIT, Pairs, StepSpaceLearner, aligned
from rl_coach_lite.agents.logs_planner.steering import controls, steer
from rl_coach_lite.cli.main import main
from rl_coach_lite.export.onnx_policy import OnnxPolicy
from rl_coach_lite.extending import ActionShape, Dataset, End, Transitions, check_conformance

# The agent's own logs.


def steps(stream, values, end=0):
    """The steps of one environment from each value to the next."""
    values = np.float32(values)[:, None]
    zeros = np.zeros(len(values) - 1, np.uint8)
    block = Transitions(*[zeros] * len(Transitions._fields))
    return block._replace(
        stream=zeros + stream,
        observation=values[:-1],
        directive=0 * values[:-1],
        action=-values[:-1],
        next_observation=values[1:],
        end=np.append(zeros[1:], np.uint8(end)),
    )


def episodes_of(data):
    values = data.observations(np.arange(data.size))[:, 0]
    return [part.tolist() for part in np.split(values, data.first_rows[1:])]


def test_episodes_go_on_across_jobs_and_refits_but_not_across_ends_or_gaps():
    experience = Experience(capacity=100)
    experience.add(Transitions.join([steps(0, [1, 2, 3]), steps(1, [11, 12, 13])]))
    experience.begin_refit()
    ended = steps(0, [3, 4], End.TERMINATED)
    experience.add(Transitions.join([ended, steps(0, [7, 8, 9]), steps(1, [21, 22, 23])]))
    experience.begin_refit()
    assert episodes_of(experience.data) == [[1, 2, 3, 4], [7, 8], [11, 12], [21, 22]]
    rows = experience.data.sample(50, np.random.default_rng(0))
    assert (experience.data.actions(rows) == -experience.data.observations(rows)).all()


def test_old_steps_are_dropped_and_logs_never():
    experience = Experience(capacity=4)
    reader = SimpleNamespace(observations=lambda rows, goals: 90.0 + rows[:, None])
    experience.logs = Dataset(reader, np.array([2]), np.zeros(1, np.uint8), "", "")
    for start in (0, 2, 4):
        experience.add(steps(0, np.arange(start, start + 3)))
        experience.begin_refit()
    assert episodes_of(experience.data) == [[90, 91, 92], [2, 3, 4, 5]]


def test_a_refit_favours_ground_where_little_time_was_spent():
    rng = np.random.default_rng(0)
    experience = Experience(capacity=10_000)
    experience.add(steps(0, np.append(rng.uniform(0, 1, 4900), rng.uniform(1, 2, 100))))
    experience.begin_refit()
    experience.balance(experience.data.observations, rng)
    assert (experience.data.observations(experience.data.sample(2000, rng)) > 1).mean() > 0.2


def test_new_features_are_turned_to_match_the_old():
    rng = np.random.default_rng(0)
    before = rng.normal(size=(5, 3))
    reordered = before[:, [2, 0, 1]] * [-1, 1, -1]
    np.testing.assert_allclose(aligned(reordered, before, rng.normal(size=(99, 5))), before)


# Exploring and learning, in a space whose points are the observations.

FLAT = SimpleNamespace(
    goals=SimpleNamespace(width=1, achieved=lambda observation: observation),
    config=SimpleNamespace(dimensions=1, forgives_jumps=False),
    horizon=10.0,
    weights={},
    points=lambda goals: goals,
    features=lambda goals: goals,
    logged=lambda data, rows: data.observations(rows),
)


def corridor_explorer():
    """It has walked from -100 to 100 and back, and has roamed only left of 60."""
    walk = np.float32(np.append(np.arange(-100, 100), np.arange(100, -100, -1)))[:, None]
    graph = HopGraph(FLAT)
    graph.pick_landmarks(walk, spacing=8, most=100)
    graph.add_walks(walk, np.arange(len(walk)) == len(walk) - 1)
    graph.add_roams(np.tile(walk[walk[:, 0] < 60], (10, 1)))
    explorer = Explorer(FLAT)
    explorer.load(graph.weights, 0)
    return explorer


def test_it_travels_to_where_it_has_not_roamed_and_roams_there():
    explorer = corridor_explorer()
    rng = np.random.default_rng(0)
    inputs = np.tile(np.float32([0, -90]), (20, 1))  # the goal lies the other way
    state = np.zeros((20, explorer.state), np.float32)
    has_roamed = np.zeros(20, bool)
    for _ in range(30):
        action, _, state = explorer.act((inputs,), None, state, rng)
        has_roamed |= action[:, 1] > 0
        inputs[~has_roamed, 0] = action[~has_roamed, 0]
    assert (has_roamed & (inputs[:, 0] > 60)).mean() > 0.5


def test_a_greedy_agent_roams_only_when_it_is_stuck():
    explorer = corridor_explorer()

    def roams(speed):
        state = np.zeros((1, explorer.state), np.float32)
        numbers = set()
        for decision in range(12):
            inputs = np.float32([[speed * decision, 90]])
            action, _, state = explorer.act((inputs,), None, state, None)
            numbers.add(int(action[0, 1]))
        return numbers - {0}

    assert not roams(speed=6)
    assert len(roams(speed=0)) > 1


def test_a_long_step_is_a_hop_where_the_space_has_no_jumps():
    walk = np.float32([[0], [1], [20], [21]])
    graph = HopGraph(FLAT)
    graph.pick_landmarks(walk, spacing=8, most=100)
    graph.add_walks(walk, np.arange(4) == 3)
    assert graph.weights["graph/hops"].tolist() == [[0, 1, 1]]
    assert not len(graph.weights["graph/jumps"])


def test_the_driver_steers_by_what_its_actions_do_and_against_its_drift():
    def pushes(drift):
        moves = np.float32([[[0, -0.1], [0.1, 0], drift]])  # the first entry pushes down
        return steer(moves, np.float32([[1, 0]]), braking=1, continuous=2)[0].tolist()

    assert pushes(drift=[0, 0]) == [0, 1]
    assert pushes(drift=[1, 0.5]) == [1, 0]
    assert pushes(drift=[1.5, 0]) == [0, -1]


def test_a_choice_is_a_control_for_each_of_its_values():
    action = np.float32([[0.3, 1]])
    assert controls(action, ActionShape(1, (2,)))[0] == pytest.approx([0.3, -0.5, 0.5])


def space_losses(pairs, **settings):
    """Those of one gradient step, with a horizon of 1."""

    def variable(value):
        return SimpleNamespace(value=np.float32(value))

    learner = SimpleNamespace(
        config=coach.StepSpace(**settings),
        _mean=variable([0]),
        _projection=variable([[1]]),
        _horizon=variable(1),
        _top_speed=variable(9),
        _encoder=lambda inputs: inputs[0] / OUTPUT_UNIT,
        _optimizer=SimpleNamespace(minimize=lambda *arguments: None),
    )
    losses = StepSpaceLearner.step(learner, pairs, {"learning_rate": 0})
    return {name: float(loss) for name, loss in losses.items()}


@pytest.mark.parametrize(("forgives_jumps", "loss"), [(True, np.log(1 + 3**2)), (False, 3**2)])
def test_the_penalty_for_a_step_that_is_stretched_to_four(forgives_jumps, loss):
    pairs = Pairs(np.float32([[0]]), np.float32([[4]]), np.float32([1]))
    losses = space_losses(pairs, forgives_jumps=forgives_jumps)
    assert losses["near_loss"] == pytest.approx(loss, rel=1e-4)


def test_repulsion_costs_more_only_for_rows_that_lie_close():
    def added(gap):
        rows = np.float32([[0], [gap]])
        pairs = Pairs(rows, rows, np.ones(2, np.float32))
        return space_losses(pairs, repulsion=1)["far_loss"] - space_losses(pairs)["far_loss"]

    assert added(gap=2) - added(gap=5) == pytest.approx(0.5**2 / 2, abs=0.01)
    assert added(gap=5) == pytest.approx(added(gap=9), abs=1e-5)


def test_distances_are_not_learned_from_stretches_so_short_that_noise_outweighs_them():
    experience = Experience(capacity=100)
    experience.add(steps(0, np.arange(50)))
    experience.begin_refit()
    experience.data.drawn_rows = np.arange(30)
    learner = SimpleNamespace(
        config=coach.StepSpace(shortest_stretch=0.3),
        helper=FLAT,
        rng=np.random.default_rng(0),
        _data=experience.data,
        _horizon=SimpleNamespace(numpy=lambda: 10),
    )
    assert set(StepSpaceLearner._draw_pairs(learner, 200).steps) == set(range(3, 11))


# Whole runs.


class Rink(gymnasium.Env):
    """An open square of 4 x 4, crossed from corner to corner. Its sensors mix in noise."""

    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (3,))
    action_space = gymnasium.spaces.Box(-1, 1, (2,))
    MIXING = np.array([[300, 0.01, 1], [-200, 0.02, 1], [100, 0.01, -2]])

    def sense(self, position):
        return np.float32(np.append(position, self.np_random.normal()) @ self.MIXING)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position = self.np_random.choice([0.5, 3.5], 2)
        self.goal = 4 - self.position
        self.steps = 0
        return self.sense(self.position), {"goal": self.sense(self.goal)}

    def step(self, action):
        self.position = (self.position + 0.1 * action).clip(0, 4)
        self.steps += 1
        success = bool(np.linalg.norm(self.position - self.goal) < 0.3)
        return self.sense(self.position), -1.0, success, self.steps == 100, {"success": success}


def small_preset(**refits):
    space = coach.StepSpace(online=True, hidden=(32,), **refits)
    driver = coach.Level(
        agent=coach.SteeringDriver(hidden=(32,)),
        directive=coach.StepGoal(space=space),
        steps_limit=10,
    )
    planner = coach.Level(agent=coach.LogsPlanner(), directive=coach.ObservationGoal())
    return coach.Preset(
        env=coach.Env(source=Rink, count=8, goal_entries="all"),
        levels={"planner": planner, "driver": driver},
        steps=3000,
        round_steps=200,
        evaluate_every=coach.Steps(1000),
        periodic_episodes=0,
        eval_episodes=5,
    )


def test_it_learns_its_space_graph_and_driver_from_no_data():
    result = coach.train(small_preset(refit_every=1000, refit_updates=400))
    assert result.evaluation.success_rate == 1
    measures = (result.run / "measures.csv").read_text()
    assert "StepSpace/near_loss" in measures

    env = Rink()
    observation, _ = env.reset(seed=0)
    policy = coach.load(result.run)
    policy.reset(goal=env.sense((2, 1)))
    for _ in range(60):
        observation, *_ = env.step(policy.act(observation))
    assert np.linalg.norm(env.position - (2, 1)) < 0.4

    assert main(["export", str(result.run), "-o", "out"]) == 0
    shipped = OnnxPolicy("out")
    observation, info = env.reset(seed=0)
    policy.reset()
    for _ in range(80):  # as if it were stuck, so that it roams too
        action = policy.act(observation, info=info)
        np.testing.assert_allclose(shipped.act(observation, info), action, atol=1e-2)


@pytest.mark.filterwarnings("ignore::rl_coach_lite.UnreachableGoalWarning")
def test_it_resumes_exactly_between_two_refits_and_runs_on_a_worker():
    check_conformance(small_preset(refit_every=400, refit_updates=100), steps=1000)


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("levels.driver.agent=LogsDriver()", "needs a SteeringDriver"),
        ("levels.driver.directive.space.online=False", "SteeringDriver needs"),
    ],
)
def test_a_driver_that_does_not_suit_its_space_is_refused(override, cause):
    with pytest.raises(coach.InputError, match=cause):
        coach.train(small_preset(), overrides=override)
