"""Model environments: true, inaccurate and learned."""

import types

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from snapshot_envs import Walk
from toys import Habits, Line

import rl_coach_lite as coach
from rl_coach_lite import WorldModel
from rl_coach_lite.models.physics import physics_of

TASKS = {
    "CartPole-v1": {},
    "Pendulum-v1": {"max_episode_steps": 30},
    "PlanningRobot-v0": {"max_episode_steps": 25, "repeat": 12, "pixels": 8, "control_delay": 2},
    "Hopper-v5": {},
    "HalfCheetah-v5": {"max_episode_steps": 20},
    "Walker2d-v5": {},
    "Reacher-v5": {"max_episode_steps": 20},
}


def pair(name, **model):
    return coach.make_env(name, **TASKS[name]), coach.make_model(
        name, WorldModel(**model), **TASKS[name]
    )


def flat(env, observation):
    return spaces.flatten(env.observation_space, observation).astype(float)


@pytest.mark.parametrize("name", TASKS)
def test_without_error_a_model_follows_the_real_environment(name):
    real, model = pair(name, kind="inaccurate", error=0, seed=5)
    physics, ends = physics_of(real), 0
    real.action_space.seed(0)
    for episode in range(50):
        real.reset(seed=episode)
        model.reset()
        # The robot's world and noise are only in a snapshot.
        model.set_state(real.snapshot() if episode % 2 or "Robot" in name else physics.get_state())
        states, actions, outcomes, over = [model.state], [], [], False
        while not over:
            action = real.action_space.sample()
            actions.append(action if "Cart" in name else 1.5 * action)
            # A model clips actions, as a run does.
            clipped = (
                action
                if "Cart" in name
                else actions[-1].clip(real.action_space.low, real.action_space.high)
            )
            (seen, *wanted, _), (guess, *got, _) = real.step(clipped), model.step(actions[-1])
            assert np.abs(flat(real, seen) - flat(real, guess)).max() < 1e-4
            assert got == pytest.approx(wanted, abs=1e-4)
            states.append(model.state)
            outcomes.append(wanted)
            over = any(wanted[1:])
        rewards, terminated, _ = np.transpose(outcomes)
        assert model.reward(states[:-1], actions, states[1:]) == pytest.approx(rewards, abs=1e-4)
        assert np.array_equal(model.terminated(states[1:]), terminated)
        ends += terminated[-1]
    assert bool(ends) == name.startswith(("Cart", "Planning", "Hopper", "Walker"))


@pytest.mark.parametrize("name", TASKS)
def test_an_inaccurate_model_is_scaled_once_and_stays_so(name):
    real, model = pair(name, kind="inaccurate", error=0.5)
    assert {*np.concatenate([np.ravel(f) for f in model.factors.values()])} <= {0.5, 1.5}
    real.reset(seed=0)
    real.action_space.seed(0)
    blob, actions = real.snapshot(), [real.action_space.sample() for _ in range(4)]

    def after(env):
        return [flat(env, env.step(action)[0]) for action in actions][-1]

    results = []
    for _ in range(2):
        model.reset()
        model.set_state(blob)
        results.append(after(model))
    assert results[0] == pytest.approx(results[1], abs=1e-9)
    assert np.abs(results[0] - after(real)).max() > 1e-3


class Cart(Walk):
    physical_parameters = ("wind", "drag")

    def __init__(self):
        super().__init__()
        self.wind, self.drag = np.ones(2), 2.0

    def begin(self):
        self.drag = 2.0  # as domain randomisation would set it

    def push(self):
        return self.wind / self.drag

    def batch_reward(self, states, actions, next_states):
        return next_states.sum(1)

    def batch_terminated(self, next_states):
        return np.zeros(len(next_states))


def test_a_users_environment_names_its_parameters_and_a_model_has_its_own_seed():
    models = [
        coach.make_model(Cart, WorldModel(kind="inaccurate", error=0.25, seed=s)) for s in (0, 0, 1)
    ]
    starts = [model.reset()[0].tolist() for model in models]
    assert starts[0] == starts[1] != starts[2]
    for model in models:
        model.reset()
        assert model.unwrapped.drag in (1.5, 2.5) and {*model.unwrapped.wind} <= {0.75, 1.25}
    assert model.reward([[0, 0]], [[0, 0]], [[1, 2]]).tolist() == [3]
    only = coach.make_model(Cart, WorldModel(kind="inaccurate", error=0.25, parameters=("drag",)))
    assert list(only.factors) == ["drag"]


def random_trajectories(env, count):
    env.action_space.seed(0)
    for seed in range(count):
        seen, actions, rewards, ends = [env.reset(seed=seed)[0]], [], [], (False, False)
        while not any(ends):
            actions.append(env.action_space.sample())
            observation, reward, *ends, _ = env.step(actions[-1].copy())
            seen.append(observation.copy())
            rewards.append(np.sum(reward))
        yield np.array(seen), actions, np.array(rewards), ends[0]


@pytest.mark.parametrize(
    ("name", "kind"),
    [("Hopper-v5", "learned_dynamics"), ("CartPole-v1", "learned_dynamics_and_reward")],
)
def test_a_learned_model_predicts_unseen_steps(name, kind):
    real, model = (
        coach.make_env(name),
        coach.make_model(name, WorldModel(kind=kind, updates=1500), 3),
    )
    model.reset()
    with pytest.raises(coach.InputError, match=r"fit\(\) first"):
        model.step(model.action_space.sample())
    found = list(random_trajectories(real, 170))
    assert model.fit(*found[20:]) < 0.2
    errors, changes, verdicts = [], [], []
    for seen, actions, rewards, _ in found[:20]:
        model.set_state(seen[3])
        errors.append(model.step(actions[3])[0] - seen[4])
        changes.append(seen[4] - seen[3])
        assert model.reward(seen[:-1], actions, seen[1:]) == pytest.approx(rewards, abs=0.15)
        verdicts += list(
            model.terminated(seen[1:]) == (np.arange(len(rewards)) == len(rewards) - 1)
        )
    assert np.square(errors).sum() < 0.1 * np.square(changes).sum() and np.mean(verdicts) > 0.98
    model.reset()
    assert [model.step(actions[0])[3] for _ in range(3)] == [False, False, True]


def test_a_learned_model_takes_a_box_of_any_shape():
    model = coach.make_model(Habits, WorldModel(kind="learned_dynamics_and_reward", updates=2))
    model.fit(*random_trajectories(Habits(), 2))
    model.reset()
    assert model.step(model.action_space.sample())[0] in model.observation_space


REFUSED = {
    "WorldModel.kind cannot be 'exact'.*'true', 'inaccurate'": lambda: WorldModel(kind="exact"),
    "error cannot be 1": lambda: WorldModel(kind="inaccurate", error=1),
    "error cannot be -0.1": lambda: WorldModel(kind="inaccurate", error=-0.1),
    "'inaccurate' needs error": lambda: WorldModel(kind="inaccurate"),
    "for the kind 'inaccurate', not 'true'": lambda: WorldModel(kind="true", error=0.2),
    "SimulationOracle needs the setting 'model'": coach.SimulationOracle,
    "needs a WorldModel": lambda: coach.make_model("CartPole-v1", None),
    "Walk names no parameters": lambda: coach.make_model(
        Walk, WorldModel(kind="inaccurate", error=0.1)
    ),
    "'mass' is no number": lambda: coach.make_model(
        Walk, WorldModel(kind="inaccurate", error=0.1, parameters=("mass",))
    ),
    "Walk has no batch_reward": lambda: coach.make_model(Walk, WorldModel(kind="learned_dynamics")),
    "the wrapper ClipReward may change": lambda: coach.make_model(
        lambda: gymnasium.wrappers.ClipReward(gymnasium.make("Pendulum-v1"), -1, 0),
        WorldModel(kind="learned_dynamics"),
    ),
    "needs a Box observation": lambda: coach.make_model(Line, WorldModel(kind="learned_dynamics")),
    "A state is 4 numbers": lambda: pair("CartPole-v1", kind="true")[1].set_state([0, 0]),
}


@pytest.mark.parametrize("reason", REFUSED)
def test_a_model_that_cannot_be_is_refused_by_name(reason):
    with pytest.raises(coach.InputError, match=reason):
        REFUSED[reason]()


class Heavy(Walk):
    weights = np.ones(2)  # of the class, so all instances share it
    shared = types.SimpleNamespace(mass=1.0)
    physical_parameters = ("weights",)

    def begin(self):
        self.load = self.weights.copy()


def test_a_model_is_scaled_in_its_reset_too_and_the_real_environment_never():
    model = coach.make_model(Heavy, WorldModel(kind="inaccurate", error=0.5))
    for _ in range(2):
        model.reset()
        assert model.unwrapped.load.tolist() == model.factors["weights"].tolist()
    assert Heavy.weights.tolist() == [1, 1]
    with pytest.raises(coach.InputError, match="all instances share"):
        coach.make_model(
            Heavy, WorldModel(kind="inaccurate", error=0.5, parameters=("shared.mass",))
        )
    assert Heavy.shared.mass == 1
