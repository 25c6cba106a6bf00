"""Ids that a script registers, the old `gym` API, and constructors that draw at random."""

import sys
import threading

import gym
import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import rl_coach_lite as coach
from rl_coach_lite.environments.batch import describe


def test_what_a_script_registers_reaches_a_child_process(monkeypatch):
    class Wide(gymnasium.Env):
        observation_space = spaces.Discrete(7)
        action_space = spaces.Discrete(2)

        def reset(self, *, seed=None, options=None):
            return 0, {}

        def step(self, action):
            return 0, 0.0, False, False, {}

    def register(name, entry_point, **kwargs):
        spec = gymnasium.envs.registration.EnvSpec(name, entry_point, kwargs=kwargs)
        monkeypatch.setitem(gymnasium.registry, name, spec)

    def make_all():
        parts = [gymnasium.make(name) for name in ("ByClass-v0", "ByName-v0", "Lake-v0")]
        assert [part.observation_space.n for part in parts] == [7, 7, 2]
        return parts[0]

    monkeypatch.setattr(sys.modules["__main__"], "Wide", Wide, raising=False)
    register("ByClass-v0", Wide)
    register("ByName-v0", "__main__:Wide")
    register("Lake-v0", "gymnasium.envs.toy_text:FrozenLakeEnv", desc=["SG"])
    register("NotForPickling-v0", Wide, lock=threading.Lock())
    assert describe(coach.Env(source=make_all, own_process=True)).observation_space.n == 7


class OldReach(gym.Env):
    metadata = {"render.modes": ["human", "rgb_array"], "video.frames_per_second": 5}  # noqa: RUF012
    action_space = gym.spaces.Discrete(2)
    observation_space = gym.spaces.Dict(
        {key: gym.spaces.Box(-9, 9, (1,)) for key in ("achieved_goal", "desired_goal")}
    )

    def reset(self):
        return {"achieved_goal": np.zeros(1), "desired_goal": np.ones(1)}

    def step(self, action):
        return self.reset(), -1.0, False, {}

    def compute_reward(self, achieved_goal, desired_goal, info):
        return -1.0 * (np.linalg.norm(achieved_goal - desired_goal, axis=-1) > 0.25)

    def action_masks(self):
        return [False, True]

    def render(self, mode="human"):
        return np.full((4, 4, 3), 9, np.uint8) if mode == "rgb_array" else None


@pytest.mark.parametrize("source", [OldReach, lambda: gym.Wrapper(OldReach())])
def test_the_gym_adapter_keeps_goal_methods_masks_and_frames(source):
    env = coach.make_env(source, render_mode="rgb_array")
    assert env.get_wrapper_attr("compute_reward")(np.zeros(1), np.ones(1), {}) == -1
    assert env.get_wrapper_attr("action_masks")() == [False, True]
    assert env.render().tolist() == np.full((4, 4, 3), 9).tolist()
    assert env.metadata["render_fps"] == 5
    assert not env.has_wrapper_attr("compute_terminated")


def test_a_factory_without_a_render_mode_still_gives_frames():
    env = coach.make_env(lambda: gymnasium.make("CartPole-v1"), render_mode="rgb_array")
    env.reset(seed=0)
    assert env.render().shape == (400, 600, 3)


class Car:
    def __init__(self, place):
        self.place = place


class Traffic(gymnasium.Env):
    """Its constructor builds other objects in each instance, as those of highway-env do."""

    observation_space = spaces.Box(0, 99, (1,))
    action_space = spaces.Discrete(2)
    cars_built = 0

    def __init__(self):
        Traffic.cars_built += 1
        self.cars = [Car(0) for _ in range(Traffic.cars_built % 3 + 1)]
        self.own_car = self.cars[-1]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cars = [Car(self.np_random.random()) for _ in range(2)]
        self.own_car = self.cars[0]
        return self.step(0)[0], {}

    def step(self, action):
        self.own_car.place += action
        return np.float32([self.own_car.place]), 0.0, False, False, {}


def test_a_snapshot_restores_where_the_constructor_built_other_objects():
    env = coach.make_env(Traffic)
    env.reset(seed=0)
    env.step(1)
    blob = env.snapshot()
    expected = env.step(1)
    for _ in range(3):
        other = coach.make_env(Traffic)
        other.restore(blob)
        np.testing.assert_equal(other.step(1), expected)
