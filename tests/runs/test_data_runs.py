"""Training from logged data: its budget, logs, resumes, and going on in an environment."""

import csv
import json
import os
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
from logged import Plane, play, save, walks
from manual import samples
from support import FEW, TINY, bind_tasks, flat, hashes, hierarchy, rows

import rl_coach_lite as coach
from rl_coach_lite.checkpoints.reader import checkpoints
from rl_coach_lite.checkpoints.stores import open_store
from rl_coach_lite.cli.main import main
from rl_coach_lite.config.lookup import find_preset
from rl_coach_lite.core.transitions import End
from rl_coach_lite.extending import Agent, Decision, ReplayMemory, Value, check_conformance
from rl_coach_lite.runs.data import open_data
from rl_coach_lite.runs.result import Stopped


class Mean(Agent):
    """Acts with a running mean of logged actions."""

    def actor(self, task):
        return MeanActor()

    def learner(self, task, rng):
        return MeanLearner(task, rng)


class MeanActor:
    extras = state = 0

    def load(self, weights, steps):
        self.mean = weights["mean"]

    def act(self, inputs, mask, state, rng):
        return Decision(np.tile(self.mean, (len(inputs[0]), 1)))


class MeanLearner:
    def __init__(self, task, rng):
        self.task = task
        self.rng = rng
        self.updates = 0
        self.networks = Value({"mean": np.zeros(task.actions.continuous, np.float32)})

    @property
    def weights(self):
        return self.networks.value

    def use_data(self, data):
        self.data = data

    def learn_from_data(self, data_round):
        actions = self.data.actions(self.data.sample(data_round.updates, self.rng))
        mean = (self.weights["mean"] + self.task.to_agent(actions).mean(0)) / 2
        self.networks.value = {"mean": mean.astype(np.float32)}
        self.updates += data_round.updates
        return {"drift": float(mean[0])}

    def observe(self, block):
        pass

    observe_below = observe

    def update(self, steps, periods):
        return {}

    def state(self):
        return {"rng": self.rng.bit_generator.state, "updates": self.updates}

    def restore(self, state):
        self.rng.bit_generator.state = state["rng"]
        self.updates = state["updates"]


LEVEL = coach.Level(
    agent=Mean(), directive=coach.TaskGoal(), filters=[coach.NormalizeObservation()]
)
MEAN = coach.Preset(
    levels={"top": LEVEL}, steps=0, updates=450, evaluate_every=coach.Steps(200), eval_episodes=1
)


@pytest.fixture
def data():
    return save("walks.npz", walks())


class AtUpdate(coach.Listener):
    def __init__(self, updates, action):
        self.updates = updates
        self.action = action

    def on_round(self, counters):
        if counters.updates == self.updates:
            self.action()


def logged(run, name):
    return [{**row, "seconds": None} for row in rows(run, name)]


def test_a_run_without_an_environment_learns_logs_and_loads_without_its_data(data):
    result = coach.train(MEAN, data=Path(data), checkpoint_steps=200)
    assert (result.steps, result.updates, result.evaluation) == (0, 450, None)
    assert [row["data_updates"] for row in rows(result.run, "levels.csv")] == ["200", "400", "450"]
    assert not rows(result.run, "evaluations.csv")
    stored = checkpoints(open_store(result.run))
    assert stored[0].name.updates == 450 and len(stored) > 1
    assert sum(part.size for part in stored[0].manifest().parts()) < os.path.getsize(data)

    os.remove(data)
    policy = coach.load(result)
    with pytest.raises(coach.InputError, match=r"reset\(goal=goal\)"):
        policy.act(np.zeros(2))
    policy.reset(goal=[0.5, 2])
    assert policy.action_space.contains(policy.act(np.zeros(2)))
    assert policy.directives["top"].tolist() == [0.5, 2]
    policy.reset(goal=[[1, 1], [2, 2], [3, 3]])
    policy.act(np.zeros((3, 2)))
    policy.reset(rows=[1], goal=[7, 7])
    policy.act(np.zeros((3, 2)))
    assert policy.directives["top"][:, 0].tolist() == [1, 7, 3]
    with pytest.raises(coach.InputError, match="The goal does not fit"):
        policy.reset(goal=[1, 2, 3])
    with pytest.raises(coach.InputError, match="no environment"):
        coach.evaluate(result)
    assert coach.evaluate(result, env=Plane, episodes=2).episodes == 2


def test_a_stopped_a_failed_and_a_driven_run_are_the_whole_run(data):
    options = {"data": data, "env": Plane, "steps": 96}
    whole = coach.train(MEAN, **options).run
    assert [row["data_updates"] for row in rows(whole, "evaluations.csv")] == ["200", "400", "450"]

    interrupt = AtUpdate(100, lambda: signal.raise_signal(signal.SIGINT))
    with pytest.raises(Stopped) as stopped:
        coach.train(MEAN, experiment_name="cut", listeners=[interrupt], **options)
    assert 100 <= stopped.value.result.updates <= 200
    with pytest.raises(ZeroDivisionError) as failed:
        coach.train(
            MEAN, experiment_name="cut", listeners=[AtUpdate(300, lambda: 1 / 0)], **options
        )
    assert "checkpoint at update 300" in failed.value.__notes__[0]
    options["data"] = shutil.move(data, "moved.npz")
    cut = coach.train(MEAN, experiment_name="cut", **options).run

    with coach.build(MEAN, experiment_name="driven", **options) as graph:
        graph.learn_from_data(150)
        assert graph.counters.updates == 200
        graph.learn_from_data()
        assert (graph.counters.updates, graph.counters.steps) == (450, 0)
        graph.train_and_act(96)
        assert graph.should_stop()
    for run in (cut, graph.run):
        assert hashes(run) == hashes(whole)
        for name in ("episodes.csv", "evaluations.csv", "measures.csv"):
            assert logged(run, name) == logged(whole, name)


def test_a_resume_says_when_its_data_is_other_or_missing(data):
    before = hashes(coach.train(MEAN, data=data, experiment_name="run"))
    other = save("other.npz", walks(seed=1))
    cases = {other: r"walks\.npz .* other data: other\.npz", None: "no data is given"}
    for source, message in {**cases, "gone.npz": r"gone\.npz is missing"}.items():
        with pytest.raises(coach.InputError, match=message):
            coach.train(MEAN, data=source, updates=600, experiment_name="run")
    assert hashes("experiments/run") == before
    assert (
        coach.train(MEAN, data=other, restore="experiments/run", weights_only=True).updates == 450
    )


def test_an_environment_that_comes_later_gets_the_actions_of_the_logs(data):
    first = coach.train(MEAN, data=data, experiment_name="run")
    actions = []
    for more in ({}, {"steps": 64, "env": Plane, "env_args": {"bound": 5.0}}):
        result = coach.train(MEAN, data=data, experiment_name="run", **more)
        policy = coach.load(result)
        policy.reset(goal=np.ones(2))
        actions.append(policy.act(np.zeros(2)))
    assert (first.steps, result.steps) == (0, 64)
    assert actions[0].any() and np.array_equal(*actions)


@pytest.mark.parametrize(
    ("preset", "options", "message"),
    [
        (MEAN, {"data": None}, "Name them with --data"),
        (MEAN, {"steps": 100}, "no environment for its 100 steps"),
        (MEAN, {"env": "CartPole-v1"}, r"walks\.npz .* shape \(2,\), but in CartPole-v1"),
        (coach.Preset(agent=coach.TD3(**TINY), steps=0), {}, r"walks\.npz lacks the key 'rewards'"),
        (coach.Preset(agent=coach.ClippedPPO(**TINY), steps=0), {}, "PPO .* cannot learn from"),
        (coach.Preset(agent=Mean(), steps=0), {"env": Plane}, "lacks the goal"),
    ],
)
def test_what_cannot_work_is_refused_before_a_run_exists(data, preset, options, message):
    with pytest.raises(coach.InputError, match=message):
        coach.train(preset, **{"data": data, **options})
    assert not list(Path().glob("experiments/*"))


def test_a_goal_level_says_why_it_cannot_use_observations_that_are_no_points():
    with pytest.raises(coach.InputError, match=r"Discrete\(\d+\) has no key 'achieved_goal'"):
        coach.train(MEAN, data=save("lake.h5", play("FrozenLake-v1")))


def bound(preset, data):
    found = open_data(preset.replace(env=coach.Env(), data=data), None)
    return found.dataset, bind_tasks(found.preset.stack, found.spec)


def test_each_level_reads_the_flat_logs_as_its_own_decisions(data):
    dataset, (top, bottom) = bound(hierarchy(), data)
    positions = walks()["observations"]
    rng = np.random.default_rng(0)
    above = top.logged(dataset, np.array([0, 27]), rng)
    assert above.duration.tolist() == [5, 2]
    assert above.end.tolist() == [0, End.TRUNCATED]
    assert np.array_equal(above.action, positions[[5, 29]])
    assert np.array_equal(above.directive, positions[[29, 29]])
    below = bottom.logged(dataset, np.full(100, 3), rng)
    assert np.array_equal(below.action[0], walks()["actions"][3])
    assert set(below.directive[:, 0]) == set(positions[4:9, 0])


def test_the_logs_stay_in_the_sampling_and_n_steps_stay_in_their_episode():
    arrays = play(episodes=5)
    dataset, (task,) = bound(flat(), save("pole.h5", arrays))
    memory = ReplayMemory(coach.Replay(n_step=3, prioritized=coach.Prioritized()), task, 0.5)
    memory.use_data(dataset)
    rng = np.random.default_rng(0)
    batch, _ = memory.sample(1000, 0, rng)
    found = set(zip(batch.reward.tolist(), batch.discount.tolist(), strict=True))
    assert found == {(1.75, 0.125), (1.75, 0), (1.5, 0), (1, 0)}

    own = task.logged(dataset, dataset.sample(10_000, rng), rng)
    memory.add(own._replace(reward=-own.reward))
    batch, positions = memory.sample(1000, 0, rng)
    assert np.count_nonzero(batch.reward > 0) == pytest.approx(500, abs=1)  # one row is held back
    assert 30 < np.count_nonzero(batch.reward[:100] > 0) < 70
    memory.reprioritize(positions, np.ones(1000))


def test_a_replay_agent_goes_on_without_a_random_start():
    """Its first episodes would be random in the heat-up, and then by an epsilon of nearly 1."""
    preset = flat(agent=coach.DQN(**TINY, **FEW, epsilon=coach.Linear(start=1, end=0, steps=10**6)))
    with coach.build(preset, data=save("pole.h5", play()), updates=100, steps=32) as graph:
        graph.learn_from_data()
        assert graph.level_managers["agent"].updates == 100
        played = []
        observe = graph.loop.levels[0].learner.observe
        graph.loop.levels[0].learner.observe = lambda block: (played.append(block), observe(block))
        graph.save_checkpoint()
        greedy = coach.load(graph.run)
        graph.improve()
        assert graph.level_managers["agent"].updates == 104
    assert np.array_equal(played[0].action[:, 0], greedy.act(played[0].observation))


def test_every_level_of_a_hierarchy_learns_from_flat_logs(data):
    result = coach.train(hierarchy(env=coach.Env(source=Plane)), data=data, updates=100, steps=0)
    assert [row["updates"] for row in rows(result.run, "levels.csv")] == ["100", "100"]


def test_cloning_learns_from_logs_without_rewards():
    arrays = play(episodes=5, policy=lambda pole: int(pole[2] + pole[3] > 0))
    agent = coach.BehaviorCloning(**TINY, updates=50, learning_rate=0.03)
    preset = coach.Preset(agent=agent, steps=0, updates=400)
    policy = coach.load(coach.train(preset, data=save("pole.h5", arrays, without=["rewards"])))
    assert np.mean(policy.act(arrays["observations"]) == arrays["actions"]) > 0.9


def test_the_command_describes_data_learns_from_it_and_plots_by_updates(capfd):
    def run(*words):
        assert main([*words, "--json"]) == 0
        return json.loads(capfd.readouterr().out)

    Path("logs").mkdir()
    arrays = play(episodes=3)
    files = [save("logs/a.npz", arrays), save("logs/b.hdf5", arrays)]
    found = run("inspect", "logs")
    assert found == run("inspect", *files)
    assert (found["episodes"], found["terminated"]) == (6, 6)
    assert found["steps"] == 2 * len(arrays["actions"]) == 6 * found["returns"]["mean"]
    assert found["action_space"] == "Discrete(2)"
    assert main(["inspect", files[0]]) == 0
    assert "3 terminated" in capfd.readouterr().out

    Path("tiny.py").write_text(
        "from support import coach, flat\npreset = flat(steps=32, evaluate_every=coach.Steps(100))"
    )
    result = run("-p", "tiny.py", "--data", *files, "--updates", "200", "-tb")
    assert (result["updates"], result["steps"]) == (200, 32)
    assert run("inspect", result["run"])["data"]["sha256"] == found["sha256"]
    run("report", result["run"], "-o", "curves.csv")
    with open("curves.csv") as file:
        points = [row for row in csv.DictReader(file) if row["measure"] == "evaluation return"]
    assert [float(row["at"]) for row in points if row["axis"] == "data_updates"] == [100, 200]


def test_the_manuals_agent_for_logs_reaches_goals_and_conforms(data):
    Path("nearest.py").write_text(samples("extending/data-learner.md")[0])
    result = coach.train("nearest.py", data=data)
    assert coach.evaluate(result, env=Plane, episodes=10).success_rate == 1
    check_conformance(find_preset("nearest.py").preset.replace(env=Plane, data=data), steps=64)
