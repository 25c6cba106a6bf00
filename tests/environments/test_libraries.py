"""Other people's libraries of environments, from their ids alone."""

import importlib.util
import runpy
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from PIL import Image
from support import FEW, TINY, flat, outcome

import rl_coach_lite as coach
from rl_coach_lite.api.export import export_policy
from rl_coach_lite.environments.batch import describe

FORWARD = 2
RIGHT = 1


def exported(run):
    export_policy(run, "bundle", None, ())
    return runpy.run_path("bundle/onnx_policy.py")["OnnxPolicy"]("bundle")


def resumed_exactly(preset):
    whole = coach.train(preset).run
    coach.train(preset, steps=preset.steps // 2, experiment_name="cut")
    assert outcome(coach.train(preset, experiment_name="cut").run) == outcome(whole)
    return whole


def test_minigrid_trains_resumes_and_ships_with_its_mission_left_out(caplog):
    env = coach.Env(source="MiniGrid-DoorKey-5x5-v0", max_episode_steps=30)
    run = resumed_exactly(flat(env))
    assert "text in observation['mission'], which is left out" in caplog.text
    take = coach.take(run)
    assert take.success is False and np.ptp(take.frames[0]) > 100
    observation, _ = gymnasium.make(env.source).reset(seed=0)
    assert coach.load(run).act(observation) == exported(run).act(observation)


def test_minigrids_success_is_its_own_reward_and_not_a_wrappers_bonus():
    def with_bonus():
        task = gymnasium.make("minigrid:MiniGrid-Empty-5x5-v0")
        return gymnasium.wrappers.TransformReward(task, lambda reward: reward + 1)

    env = coach.make_env(with_bonus)
    env.reset(seed=0)
    to_the_goal = [FORWARD, FORWARD, RIGHT, FORWARD, FORWARD]
    assert [env.step(action)[4]["is_success"] for action in to_the_goal] == [False] * 4 + [True]


def test_an_ogbench_maze_trains_resumes_records_and_ships(launch):
    agent = coach.TD3(ddpg=True, **TINY, **FEW)
    level = coach.Level(
        agent=agent,
        directive=coach.TaskGoal(),
        observes=("observation",),
        transforms=[coach.Hindsight()],
    )
    env = coach.Env(source="pointmaze-medium-v0", max_episode_steps=30)
    run = resumed_exactly(flat(env).replace(agent=None, levels={"driver": level}))

    words = ["--episodes", 1, "--max-episode-steps", 2, "--takes", "takes", "--json"]
    command = launch("evaluate", run, *words, DISPLAY="", MUJOCO_GL="").ends_with(0)
    assert command.json["success_rate"] == 0
    assert "Exception" not in command.err
    (gif,) = Path("takes").glob("*.gif")
    assert np.ptp(Image.open(gif).convert("L")) > 100

    maze = gymnasium.make(env.source)
    observation, info = maze.reset(seed=0)
    policy = coach.load(run)
    onnx_policy = exported(run)
    for _ in range(2):
        action = policy.act(observation, info=info)
        assert onnx_policy.act(observation, info) == pytest.approx(action, abs=1e-5)
        observation, *_, info = maze.step(action)
    assert policy.directives["driver"] == pytest.approx(maze.unwrapped.cur_goal_xy)
    onnx_policy.reset()
    with pytest.raises(ValueError, match="goal"):
        onnx_policy.act(observation)


@pytest.mark.parametrize("name", ["antmaze-medium-v0", "antsoccer-arena-v0"])
def test_an_ogbench_goal_is_the_position_that_the_task_judges(name):
    spec = describe(coach.Env(source=name))
    env = coach.make_env(name)
    layout = spec.observations
    row = np.empty(layout.width, np.float32)
    layout.encode(*env.reset(seed=0), row)
    task = env.unwrapped
    position = task.get_agent_ball_xy()[1] if "soccer" in name else task.get_xy()
    assert row[layout.columns(["achieved_goal"])] == pytest.approx(position)
    assert row[layout.columns(["desired_goal"])] == pytest.approx(task.cur_goal_xy)
    assert spec.goal_radius == 0.5


def test_dm_control_runs_on_the_installed_mujoco_and_has_snapshots():
    env = coach.make_env("dm_control/cartpole-balance-v0")
    env.reset(seed=0)
    env.step([0.5])
    other = coach.make_env("dm_control/cartpole-balance-v0")
    other.restore(env.snapshot())
    np.testing.assert_equal(other.step([-1])[:4], env.step([-1])[:4])


@pytest.mark.parametrize(
    ("name", "extra"),
    [
        ("MiniGrid-New-v0", "minigrid"),
        ("pointmaze-new-v0", "ogbench"),
        ("parking-new-v0", "highway"),
        ("panda_gym:PandaReach-v3", "panda"),
        ("dm_control/new-v0", "dm-control"),
    ],
)
def test_a_missing_library_is_named(name, extra, monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(coach.InputError, match=rf'pip install "\.\[{extra}\]"'):
        coach.make_env(name)
