"""IQL and BCQ on small logs, where cloning fails and so does each without its own idea."""

import gymnasium
import numpy as np
import onnxruntime
import pytest
from logged import Plane, play, save, walks

import rl_coach_lite as coach
from rl_coach_lite.api.export import export_policy
from rl_coach_lite.extending import check_conformance

START, BEYOND = np.eye(2, dtype=np.float32)
STOP, GO_ON, RARE = range(3)
SMALL = {"hidden": (16,), "batch_size": 64, "learning_rate": 1e-2, "updates": 50}
IQL = coach.IQL(**SMALL, expectile=0.9, inverse_temperature=10, target_rate=0.1)
NORMALIZED_IQL = IQL.replace(normalize=True, inverse_temperature=3, averaging_rate=0.02)
BCQ = coach.BCQ(**SMALL, target_every=50)


class Fork(gymnasium.Env):
    """Stop at the start for 0.5, or go on to a second state, where only `RARE` earns anything."""

    observation_space = gymnasium.spaces.Box(0, 1, (2,))
    action_space = gymnasium.spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.is_beyond = False
        return START, {}

    def step(self, action):
        if self.is_beyond:
            return BEYOND, float(action == RARE), True, False, {}
        self.is_beyond = action == GO_ON
        return BEYOND, 0.5 * (action == STOP), not self.is_beyond, False, {}


def preset_for(agent, go_on, rare):
    """With logs that go on, and then take the rare action, with these probabilities."""
    rng = np.random.default_rng(0)

    def behave(observation):
        if observation[0]:
            return GO_ON if rng.random() < go_on else STOP
        return RARE if rng.random() < rare else STOP

    data = save("fork.hdf5", play(Fork(), 500, behave))
    return coach.Preset(env=Fork, agent=agent, data=data, steps=0, updates=600, eval_episodes=1)


def choices(result):
    """What the policy does in both states, which its exported graph must do too."""
    states = np.stack([START, BEYOND])
    actions = coach.load(result).act(states).tolist()
    folder, files = export_policy(result, "exported", None, [])
    (name,) = [name for name in files if name.endswith(".onnx")][:1]
    session = onnxruntime.InferenceSession(f"{folder}/{name}")
    assert session.run(["action"], {"observation": states})[0].tolist() == actions
    return actions


def test_iql_values_a_state_by_its_best_logged_action_and_clones_that():
    """Most logs stop at once, and on average going on earned 0.25, which is less than stopping."""
    assert choices(coach.train(preset_for(IQL, go_on=0.4, rare=0.25))) == [GO_ON, RARE]


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_normalized_iql_finds_the_same_in_any_unit_of_reward(unit):
    preset = preset_for(NORMALIZED_IQL, go_on=0.4, rare=0.25)
    result = coach.train(preset.replace(filters=[coach.ScaleReward(factor=unit)]))
    assert coach.load(result).act(np.stack([START, BEYOND])).tolist() == [GO_ON, RARE]


def test_normalized_iql_weighs_advantages_that_are_small_beside_the_values():
    """The rare action earns 1% more than the usual one."""
    arrays = play(Fork(), 200)
    is_rare = np.arange(len(arrays["actions"])) % 4 == 0
    arrays |= {"actions": RARE * is_rare, "rewards": 100 + is_rare, "terminals": is_rare | True}
    preset = coach.Preset(env=Fork, agent=NORMALIZED_IQL, steps=0, updates=600, eval_episodes=0)
    result = coach.train(preset, data=save("close.hdf5", arrays))
    assert coach.load(result).act(START) == RARE


def test_iql_acts_with_a_running_average_of_its_policy():
    preset = preset_for(NORMALIZED_IQL, go_on=0.1, rare=0.9)
    with coach.build(preset, updates=50) as graph:
        learner = graph.loop.levels[0].learner
        before = learner.weights
        graph.learn_from_data()
        fitted = [variable.numpy() for variable in learner.policy.variables.values()]
        for name, weights in zip(learner.acting_policy.variables, fitted, strict=True):
            moved = np.abs(learner.weights[name] - before[name]).max()
            assert 0 < moved < 0.9 * np.abs(weights - before[name]).max()


def test_bcq_neither_takes_nor_counts_on_an_action_that_is_rare_in_the_logs():
    """Most logs go on, which is worth it only for the rare action."""
    assert choices(coach.train(preset_for(BCQ, go_on=0.6, rare=0.05))) == [STOP, STOP]


def test_iql_learns_to_reach_goals_from_random_walks():
    smaller = "levels.*.agent.hidden=(32,); levels.*.agent.batch_size=128; levels.*.agent.critics=1"
    faster = "levels.*.agent.learning_rate=0.01; levels.*.agent.discount=0.9"
    data = save("walks.npz", walks(episodes=200))
    result = coach.train("Logs_GoalIQL", data=data, updates=1500, overrides=[smaller, faster])
    assert coach.evaluate(result, env=Plane, episodes=30).success_rate >= 0.9


@pytest.mark.parametrize("agent", [NORMALIZED_IQL, BCQ], ids=["IQL", "BCQ"])
def test_conformance(agent):
    check_conformance(preset_for(agent, go_on=0.5, rare=0.5).replace(updates=200), steps=128)
