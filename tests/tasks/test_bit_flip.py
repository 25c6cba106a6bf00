"""The bit-flipping task."""

import numpy as np
import pytest

import rl_coach_lite as coach


def test_flipping_each_wrong_bit_reaches_the_goal():
    env = coach.make_env("BitFlip-v0")
    observation, _ = env.reset(seed=0)
    assert observation["observation"].shape == (20,)
    wrong = np.flatnonzero(observation["achieved_goal"] != observation["desired_goal"])
    outcomes = [env.step(bit)[1:] for bit in wrong]
    assert outcomes.pop() == (0, True, False, {"is_success": True})
    assert outcomes == [(-1, False, False, {"is_success": False})] * (len(wrong) - 1)


def test_an_episode_has_as_many_steps_as_bits():
    env = coach.make_env(coach.Env(source="BitFlip-v0", args={"bits": 12}))
    env.reset(seed=0)
    assert [env.step(0)[3] for _ in range(12)] == [False] * 11 + [True]
    with pytest.raises(coach.InputError, match="at least 1"):
        coach.make_env(coach.Env(source="BitFlip-v0", args={"bits": 0}))
