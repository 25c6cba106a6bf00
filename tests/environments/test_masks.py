"""Action masks that come from a method, or too late."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec
from support import flat, rows

import rl_coach_lite as coach
from rl_coach_lite.datasets.demonstrations import read_demonstrations
from rl_coach_lite.environments.batch import describe


class Doors(gymnasium.Env):
    """In each entry of the action, one choice is allowed. Another is an error."""

    observation_space = spaces.Box(0, 1, (1,))

    def __init__(self, sizes=(3,), form="flat"):
        self.sizes = sizes
        self.form = form
        self.action_space = spaces.MultiDiscrete(sizes) if sizes[1:] else spaces.Discrete(*sizes)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t = 0
        return self.draw(), {}

    def step(self, action):
        assert np.array_equal(np.ravel(action), self.allowed), "a forbidden action"
        self.t += 1
        return self.draw(), 1.0, self.t == 7, False, {}

    def draw(self):
        self.allowed = self.np_random.integers(self.sizes)
        return np.zeros(1, np.float32)

    def action_masks(self):
        assert self.t < 7, "there is no mask after the end"
        parts = [np.arange(size) == one for size, one in zip(self.sizes, self.allowed, strict=True)]
        return parts if self.form == "nested" else np.concatenate(parts).tolist()


class OldDoors:
    """`Doors` with the old gym API."""

    def __init__(self):
        self.doors = Doors()
        self.observation_space = self.doors.observation_space
        self.action_space = self.doors.action_space

    def reset(self):
        return self.doors.reset(seed=1)[0]

    def step(self, action):
        observation, reward, done, _, info = self.doors.step(action)
        return observation, reward, done, info

    def action_masks(self):
        return self.doors.action_masks()


def heat_up(env, **settings):
    """Random actions in training and greedy ones in evaluation, without any learning."""
    agent = coach.ClippedPPO(hidden=(8,))
    return flat(env, agent, steps=32, round_steps=32, heatup=coach.Steps(10**6), **settings)


@pytest.mark.parametrize(
    "env",
    [
        coach.Env(source=lambda: gymnasium.wrappers.TimeLimit(Doors(), 5), count=2),
        coach.Env(source=Doors, args={"sizes": (3, 4)}),
        coach.Env(source=Doors, args={"sizes": (3, 4), "form": "nested"}),
        coach.Env(source=OldDoors, snapshots=False),
        coach.Env(source=Doors, own_process=True),
    ],
    ids=["wrapped", "multi-discrete", "nested", "old gym", "own process"],
)
def test_the_method_is_obeyed_also_after_a_resume(env):
    coach.train(heat_up(env), experiment_name="a", eval_episodes=0)
    assert len(rows(coach.train(heat_up(env), experiment_name="a", steps=64).run)) >= 8


def test_a_vector_entry_point_gives_its_masks(monkeypatch):
    def vector(num_envs):
        return gymnasium.vector.SyncVectorEnv([Doors] * num_envs)

    monkeypatch.setattr(Doors, "action_masks", lambda self: np.arange(3) == self.allowed)
    monkeypatch.setitem(
        gymnasium.registry, "Doors-v0", EnvSpec("Doors-v0", Doors, vector_entry_point=vector)
    )
    env = coach.Env(source="Doors-v0", count=2, vector=True, snapshots=False)
    assert len(rows(coach.train(heat_up(env)).run)) == 4


def test_demonstrations_keep_the_mask_and_another_environment_must_have_one():
    run = coach.train(heat_up(Doors)).run
    coach.evaluate(run, env=Doors, episodes=1, record="shown")
    spec = describe(coach.Env(source=Doors))
    (episode,) = read_demonstrations("shown", spec)
    masks = spec.observations.mask(episode.observations[:-1])
    assert np.array_equal(masks, np.eye(3)[episode.actions[:, 0].astype(int)])

    class Unmasked(Doors):
        action_masks = None

        def step(self, action):
            return super().step(self.allowed)

    with pytest.raises(coach.InputError, match=r"trained with an action mask.*action_masks\(\)"):
        coach.evaluate(run, env=Unmasked)


def test_weights_from_a_run_that_ignored_the_method_obey_it():
    class Lenient(Doors):
        def step(self, action):
            return super().step(self.allowed)

    run = coach.train(heat_up(coach.Env(source=Lenient, mask_method=None))).run
    assert coach.train(heat_up(Doors), restore=run, weights_only=True).evaluation.mean_return == 7


def test_the_method_can_be_turned_off(caplog):
    assert not describe(coach.Env(source=Doors, args={"sizes": (1,)}, mask_method=None)).mask_key
    assert "forbidden actions may be played" in caplog.text


def test_a_mask_that_the_first_reset_lacks_is_warned_of(caplog):
    class Late(gymnasium.Wrapper):
        def step(self, action):
            return *super().step(action)[:4], {"action_mask": [1, 0]}

    describe(coach.Env(source=lambda: Late(gymnasium.make("CartPole-v1"))))
    (warning,) = caplog.messages
    assert "mask is ignored" in warning
