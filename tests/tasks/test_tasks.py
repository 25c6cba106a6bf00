"""The built-in tasks do what their papers say."""

import math

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from pytest import approx

import rl_coach_lite as coach
from rl_coach_lite.environments.batch import describe


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", ["GoalPendulum-v0", "StochasticChain-v0"])
def test_it_passes_check_env_and_renders(name):
    env = gymnasium.make(name, render_mode="rgb_array")
    check_env(env.unwrapped)
    assert env.unwrapped.render().std() > 0


def test_the_chains_best_return_is_0_208():
    env, returns = gymnasium.make("StochasticChain-v0"), []
    for seed in range(4000):
        (state, _), action, over = env.reset(seed=seed), 1, False
        while not over:
            action &= state != 5
            state, reward, over, _, _ = env.step(action)
        returns.append(reward)
    assert set(returns) == {0.01, 1} and np.mean(returns) == approx(0.208, abs=0.015)


def test_the_pendulum_follows_its_equation_and_ends_at_the_top():
    env = gymnasium.make("GoalPendulum-v0").unwrapped
    assert min(abs(env.reset(seed=s)[0]["achieved_goal"][0]) for s in range(99)) >= math.pi / 4
    env.angle = math.pi / 2
    speed = env.step([9])[0]["achieved_goal"][1]
    assert speed == approx(0.02 * (4.905 + 2) / 0.251, rel=0.01)
    for angle, speed, solved in [(0.15, 0.3, True), (0.18, 0, False), (0, 0.7, False)]:
        env.angle, env.speed = angle, speed
        assert env.step([0])[2] == solved


def test_the_papers_ant_is_gentle_and_restores_exactly():
    env, copy = (coach.make_env("PaperAntMaze_EndToEnd-v5") for _ in range(2))
    seen, _ = env.reset(seed=0)
    model = env.unwrapped.model
    assert (set(model.actuator_gear[:, 0]), model.opt.timestep) == ({30}, 0.02)
    assert seen["desired_goal"] - seen["achieved_goal"] == approx([0, 8], abs=2)
    env.step(np.ones(8))
    copy.restore(env.snapshot())
    np.testing.assert_equal(env.step(-np.ones(8))[:4], copy.step(-np.ones(8))[:4])


def test_the_ants_door_is_a_wall_until_it_has_the_key_and_snapshots_hold_both():
    env, copy = (coach.make_env("AntKeyMaze-v0") for _ in range(2))
    key, before_door = (-10, 8), (6, -4)

    def put(env, position, speed=0):
        data = env.unwrapped.data
        data.qpos[:2] = position
        data.qvel[:2] = (0, speed)
        return env.step(np.zeros(8))

    def passes_door(env):
        position = before_door
        for _ in range(10):
            position = put(env, position, speed=4)[0]["achieved_goal"]
        return position[1] > -2

    env.reset(seed=0)
    assert not passes_door(env)
    seen, reward, *_ = put(env, key)
    assert (seen["situation"].tolist(), reward) == ([1], 0)
    copy.restore(env.snapshot())
    assert passes_door(copy)
    seen, reward, terminated, _, info = put(copy, seen["desired_goal"])
    assert (seen["situation"].tolist(), reward, terminated, info["success"]) == ([1], 1, True, True)
    assert copy.reset()[0]["situation"].tolist() == [0] and not passes_door(copy)


def test_a_dense_maze_has_the_radius_of_its_sparse_twin():
    assert describe(coach.Env(source="PointMaze_UMazeDense-v3")).goal_radius == 0.45
