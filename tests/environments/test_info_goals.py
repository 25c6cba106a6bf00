"""Environments that give their goal in `info`, and observations with text in them."""

from contextlib import closing

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import rl_coach_lite as coach
from rl_coach_lite.core import codec
from rl_coach_lite.core.config_data import from_data, to_data
from rl_coach_lite.datasets.demonstrations import read_demonstrations
from rl_coach_lite.environments.batch import describe
from rl_coach_lite.environments.simulator import Simulator
from rl_coach_lite.environments.spec import Spec

STAY = np.zeros(2, np.float32)


class Plane(gymnasium.Env):
    """Observes x, y and the time. Only the reset tells of the goal, unless that `moves`."""

    observation_space = spaces.Box(-50, 50, (3,))
    action_space = spaces.Box(-1, 1, (2,))

    def __init__(self, told=lambda goal: goal, moves=False, judges=True):
        self.told = told
        self.moves = moves
        self.judges = judges

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = np.zeros(3, np.float32)
        self.goal = self.np_random.uniform(2, 5, 2) * self.np_random.choice([-1, 1], 2)
        return self.state.copy(), {"goal": self.told(self.goal)}

    def step(self, action):
        self.state += [*action, 1]
        arrived = np.linalg.norm(self.state[:2] - self.goal) < 0.5
        info = {"success": arrived} if self.judges else {}
        if self.moves and self.state[2] == 2:
            info["goal"] = [7, 8]
        return self.state.copy(), float(arrived), arrived, self.state[2] > 20, info


def plane(goal_entries=None, **args):
    return coach.Env(source=Plane, args=args, goal_entries=goal_entries)


def goals_in(row, spec):
    layout = spec.observations
    return [row[layout.columns([key])].tolist() for key in ("achieved_goal", "desired_goal")]


@pytest.mark.parametrize(
    ("env", "achieved", "desired"),
    [
        (plane(told=lambda goal: (3, 4)), [1, -1], [3, 4]),
        (plane(told=lambda goal: np.array([3, 4, 0])), [1, -1, 1], [3, 4, 0]),
        (plane((1, 3), told=lambda goal: np.array([3, 4, 5])), [-1, 1], [4, 5]),
        (plane((2, 3), told=lambda goal: [9]), [1], [9]),
    ],
)
def test_levels_see_the_goal_after_the_reset_too(env, achieved, desired):
    spec = Spec.from_data(codec.unpack("message", codec.pack("message", describe(env).to_data())))
    row = np.empty(spec.observations.width, np.float32)
    with closing(Simulator(env, 0, spec)) as simulator:
        simulator.reset(0, row)
        simulator.step(np.float32([1, -1]), row)
    assert goals_in(row, spec) == [achieved, desired]
    assert spec.observations.decode(row).tolist() == [1, -1, 1]


def test_a_snapshot_holds_the_goal_that_a_step_has_moved():
    env = plane(moves=True)
    spec = describe(env)
    row = np.empty(spec.observations.width, np.float32)
    first = Simulator(env, 0, spec)
    first.reset(0, row)
    for _ in range(3):
        first.step(STAY, row)
    second = Simulator(env, 1, spec)
    second.write_restored(second.restore(first.snapshot()), row)
    assert goals_in(row, spec) == [[0, 0], [7, 8]]
    second.step(np.float32([1, 0]), row)
    assert goals_in(row, spec) == [[1, 0], [7, 8]]


@pytest.mark.parametrize("goal", ["kitchen", True, 3, None, {"name": "kitchen"}])
def test_what_is_no_goal_is_ignored(goal):
    assert describe(plane(told=lambda _: goal)).observations.width == 3


def test_a_run_that_was_stored_without_the_setting_sees_no_goal():
    stored = to_data(coach.Env(source=f"{__name__}:Plane"))
    del stored["goal_key"]
    assert describe(from_data(stored, {})).observations.width == 3


def test_a_tolerance_is_guessed_only_where_no_score_rests_on_it(caplog):
    assert describe(plane(told=lambda goal: (3, 4))).goal_radius == 0.25
    assert "0.25, which is a guess" in caplog.text
    assert describe(plane(judges=False)).goal_radius is None


def test_only_entries_that_were_guessed_are_warned_of(caplog):
    describe(plane((0, 2), judges=False))
    describe(plane("all", told=lambda goal: np.append(goal, 0)))
    assert "WARNING" not in caplog.text
    describe(plane(judges=False))
    assert "set env.goal_entries" in caplog.text


def head_for(observation, goal):
    return np.clip(goal - observation[:2], -1, 1)


def test_a_loaded_policy_and_recordings_keep_each_episodes_goal():
    level = coach.Level(agent=coach.Scripted(function=head_for), directive=coach.TaskGoal())
    preset = coach.Preset(env=plane(), levels={"script": level}, steps=1, round_steps=1)
    run = coach.train(preset, eval_episodes=0).run
    assert coach.evaluate(run, preset=preset, episodes=3, record="demos").success_rate == 1
    spec = describe(plane())
    for episode in read_demonstrations("demos", spec):
        assert np.linalg.norm(np.subtract(*goals_in(episode.observations[-1], spec))) < 0.5

    policy = coach.load(run, preset)
    start = np.zeros(3)
    assert policy.act(start, info={"goal": [0.5, -3]}).tolist() == [0.5, -1]
    assert policy.act(start + 1).tolist() == [-0.5, -1]
    policy.reset()
    with pytest.raises(coach.InputError, match=r"act\(observation, info=info\)"):
        policy.act(start)
    starts = np.zeros((2, 3))
    policy.act(starts, info={"goal": np.array([[3, 0], [0, 3]])})
    policy.reset(rows=[1])
    new_goals = {"goal": np.array([[0, 0], [0, -3]]), "_goal": np.array([False, True])}
    assert policy.act(starts, info=new_goals).tolist() == [[1, 0], [0, -1]]


class Talker(gymnasium.Env):
    action_space = spaces.Discrete(2)

    def __init__(self, space):
        self.observation_space = space

    def reset(self, *, seed=None, options=None):
        return self.observation_space.sample(), {}

    def step(self, action):
        return self.observation_space.sample(), 0.0, False, False, {}


def test_text_is_left_out_at_any_depth(caplog):
    text = spaces.Text(5)
    space = spaces.Tuple([text, spaces.Dict(say=text, see=spaces.Discrete(9))])
    layout = describe(coach.Env(source=lambda: Talker(space))).observations
    assert "observation[0] and observation[1]['say'], which is left out" in caplog.text
    row = np.empty(layout.width, np.float32)
    layout.encode(("go", {"say": "hi", "see": 7}), {}, row)
    assert row.tolist() == [7]
    with pytest.raises(coach.InputError, match="only text"):
        describe(coach.Env(source=lambda: Talker(text)))
