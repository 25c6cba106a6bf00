"""One update of each real learner, against its paper's equations worked in NumPy.

The networks are linear, and all their weights are drawn at random, so that every target network
and every twin differs from the others.
"""

from types import SimpleNamespace

import numpy as np
import pytest
from gymnasium import spaces
from pytest import approx
from test_trpo import slot_for
from toys import Match

import rl_coach_lite as coach
from rl_coach_lite.agents.evolution.noise import noise_table
from rl_coach_lite.core.jobs import Job, Phase
from rl_coach_lite.extending import End, PolicyBatch, ReplayBatch, tf

ROWS = 32
EACH_ROW = np.arange(ROWS)
NO_COLUMNS = np.zeros((ROWS, 0), np.float32)
CHOICE = coach.Env(source=Match, args={"actions": spaces.Discrete(3)})
LEVER = coach.Env(source=Match, args={"actions": spaces.Box(-1, 1, (1,))})
CART = coach.Env(source="CartPole-v1", max_episode_steps=15)


def close_to(expected):
    return approx(expected, rel=1e-4, abs=1e-4)


def random_learner(agent, env):
    """A learner with linear networks of random weights, and a slot in which it can act."""
    slot, task = slot_for(env, agent.replace(hidden=()))
    rng = np.random.default_rng(0)
    learner = task.level.agent.learner(task, rng)
    weights = learner.networks.state()
    for name, value in weights.items():
        if "/dense" in name:
            weights[name] = rng.normal(0, 0.5, value.shape).astype(np.float32)
    learner.networks.restore(weights)
    return learner, slot


def play(learner, slot, steps):
    return slot.run(Job(0, 0, Phase.TRAIN, steps, 0, 0, [learner.weights])).transitions[0]


def forward(weights, network, *inputs):
    return (
        np.hstack(inputs) @ weights[f"{network}/dense0/kernel"] + weights[f"{network}/dense0/bias"]
    )


def twin_values(weights, prefix, state, action):
    """Both critics' Q(s, a), of shape [2, rows]."""
    return np.stack([forward(weights, f"{prefix}critic{n}", state, action)[:, 0] for n in (0, 1)])


def replay_batch(learner):
    rng = np.random.default_rng(1)
    continuous = learner.task.actions.continuous
    batch = ReplayBatch(
        inputs=(rng.normal(size=(ROWS, 2)),),
        mask=NO_COLUMNS,
        action=rng.uniform(-1, 1, (ROWS, 1)) if continuous else rng.integers(3, size=(ROWS, 1)),
        reward=rng.normal(size=ROWS),
        discount=rng.choice([0, 0.9, 0.9], ROWS),
        next_inputs=(rng.normal(size=(ROWS, 2)),),
        next_mask=NO_COLUMNS,
        weight=rng.uniform(0.2, 2, ROWS),
        noise=rng.normal(size=(ROWS, learner.noise_columns)),
    )
    return tf.nest.map_structure(np.float32, batch)


def step(learner, batch, **settings):
    """Takes one gradient step, uncompiled, and returns its measures."""
    measures = learner.step(tf.nest.map_structure(tf.constant, batch), settings)
    return {name: value.numpy() for name, value in measures.items()}


def assert_targets_moved(before, after, rate):
    targets = [name for name in before if name.startswith("target/")]
    assert targets
    for name in targets:
        source = after[name.removeprefix("target/")]
        assert after[name] == close_to(before[name] + rate * (source - before[name])), name


@pytest.mark.parametrize("variant", ["plain", "double", "dueling"])
def test_dqn_errors(variant):
    agent = coach.DQN(double=variant == "double", dueling=variant == "dueling")
    learner, _ = random_learner(agent, CHOICE)
    weights = learner.networks.state()
    batch = replay_batch(learner)

    def q_values(network, inputs):
        outputs = forward(weights, network, *inputs)
        if variant != "dueling":
            return outputs
        return outputs[:, 3:] + outputs[:, :3] - outputs[:, :3].mean(1, keepdims=True)

    chooser = "q" if variant == "double" else "target/q"
    next_action = q_values(chooser, batch.next_inputs).argmax(1)
    next_value = q_values("target/q", batch.next_inputs)[EACH_ROW, next_action]
    value = q_values("q", batch.inputs)[EACH_ROW, batch.action[:, 0].astype(int)]
    error = value - batch.reward - batch.discount * next_value
    huber = np.where(abs(error) < 1, error**2 / 2, abs(error) - 0.5)

    measures = step(learner, batch, learning_rate=0.0, epsilon=tf.constant(0.1))
    assert measures["td_error"] == close_to(error)
    assert measures["q_value"] == close_to(value.mean())
    assert measures["value_loss"] == close_to(np.mean(batch.weight * huber))


def test_dqn_sets_priorities_from_its_errors_and_copies_its_target_on_time():
    memory = coach.Replay(prioritized=coach.Prioritized(alpha=0.5))
    agent = coach.DQN(memory=memory, double=False, batch_size=8, updates=1, target_every=3)
    learner, slot = random_learner(agent, CART)
    block = play(learner, slot, 8)
    assert not block.end.any()
    learner.observe(block)
    weights = learner.networks.state()
    values = forward(weights, "q", block.observation)[np.arange(8), block.action[:, 0].astype(int)]
    errors = values - 1 - 0.99 * forward(weights, "target/q", block.next_observation).max(1)

    learner.update(0, 1)
    priorities = learner.state()["memory"]["priorities"]
    was_drawn = priorities != 1
    assert was_drawn.any()
    assert priorities[was_drawn] == close_to(abs(errors[was_drawn]) ** 0.5)

    learner.update(0, 1)
    assert_targets_moved(weights, learner.networks.state(), rate=0)
    learner.update(0, 1)
    assert_targets_moved(weights, learner.networks.state(), rate=1)


def test_td3_errors_and_policy_loss():
    learner, _ = random_learner(coach.TD3(target_noise=0.6), LEVER)
    weights = learner.networks.state()
    batch = replay_batch(learner)
    (state,) = batch.inputs
    (next_state,) = batch.next_inputs

    smoothing = np.clip(0.6 * batch.noise, -0.5, 0.5)
    next_action = np.clip(np.tanh(forward(weights, "target/policy", next_state)) + smoothing, -1, 1)
    next_value = twin_values(weights, "target/", next_state, next_action).min(0)
    value = twin_values(weights, "", state, batch.action)[0]
    own_value = twin_values(weights, "", state, np.tanh(forward(weights, "policy", state)))[0]

    measures = step(learner, batch, learning_rate=0.0)
    assert measures["td_error"] == close_to(value - batch.reward - batch.discount * next_value)
    assert measures["policy_loss"] == close_to(-own_value[ROWS // 2 :].mean())
    assert measures["q_value"] == close_to(value[ROWS // 2 :].mean())


def test_td3_delays_its_policy_and_its_targets():
    learner, _ = random_learner(coach.TD3(policy_delay=4, target_rate=0.25), LEVER)
    before = learner.networks.state()
    batch = replay_batch(learner)
    step(learner, batch._replace(reward=batch.reward + 1000), learning_rate=0.01)
    after = learner.networks.state()

    # While a gradient stays the same, each of Adam's steps is as long as the learning rate.
    for network, steps in {"policy": 1, "critic0": 4, "critic1": 4}.items():
        bias = f"{network}/dense0/bias"
        assert abs(after[bias] - before[bias]) == approx(0.01 * steps, rel=0.1), network
    assert_targets_moved(before, after, rate=0.25)


def test_sac_errors_policy_loss_and_entropy():
    learner, _ = random_learner(coach.SAC(temperature=0.3, target_rate=0.25), LEVER)
    weights = learner.networks.state()
    batch = replay_batch(learner)

    def soft_value(prefix, state, noise):
        mean, log_std = forward(weights, "policy", state).astype(float).T
        log_std = np.minimum(log_std, 2)
        unsquashed = mean + np.exp(log_std) * noise
        density = np.exp(-(noise**2) / 2) / (np.exp(log_std) * np.sqrt(2 * np.pi))
        log_prob = np.log(density * np.cosh(unsquashed) ** 2)
        value = twin_values(weights, prefix, state, np.tanh(unsquashed)[:, None]).min(0)
        return value - 0.3 * log_prob, -log_prob.mean()

    own_value, entropy = soft_value("", *batch.inputs, batch.noise[:, 0])
    next_value, _ = soft_value("target/", *batch.next_inputs, batch.noise[:, 1])
    value = twin_values(weights, "", *batch.inputs, batch.action)[0]

    measures = step(learner, batch, learning_rate=0.0)
    assert measures["td_error"] == close_to(value - batch.reward - batch.discount * next_value)
    assert measures["policy_loss"] == close_to(-own_value.mean())
    assert measures["entropy"] == close_to(entropy)
    assert measures["q_value"] == close_to(value.mean())
    assert_targets_moved(weights, learner.networks.state(), rate=0.25)


@pytest.mark.parametrize(("target_entropy", "change"), [(20, 0.01), (-20, -0.01)])
def test_sac_moves_its_temperature_to_meet_the_target_entropy(target_entropy, change):
    learner, _ = random_learner(coach.SAC(temperature=1, target_entropy=target_entropy), LEVER)
    step(learner, replay_batch(learner), learning_rate=0.01)
    assert learner.networks.state()["log_temperature"] == close_to(change)


def policy_batch(learner, ratio, advantage):
    """Decisions whose probability has changed by `ratio` since they were made."""
    rng = np.random.default_rng(1)
    state = rng.normal(size=(ROWS, 2)).astype(np.float32)
    noise = rng.normal(size=(ROWS, 1))
    log_prob = -(noise[:, 0] ** 2) / 2 - np.log(2 * np.pi) / 2
    return PolicyBatch(
        inputs=(state,),
        mask=NO_COLUMNS,
        action=np.float32(forward(learner.weights, "policy", state) + noise),
        log_prob=np.float32(log_prob - np.log(ratio)),
        sampled=np.ones(ROWS, np.float32),
        advantage=np.float32(advantage),
        value_target=np.zeros(ROWS, np.float32),
        restart=np.ones(ROWS, bool),
        policy_state=NO_COLUMNS,
        value_state=NO_COLUMNS,
    )


def test_ppo_gains_nothing_from_a_ratio_beyond_the_clip():
    learner, _ = random_learner(coach.ClippedPPO(clip=0.1), LEVER)
    settings = learner.settings(0)
    kernel = learner.weights["policy/dense0/kernel"]
    advantage = np.resize([7, 1], ROWS)  # 1 and -1, once standardized

    too_far = policy_batch(learner, np.resize([1.5, 0.5], ROWS), advantage)
    assert step(learner, too_far, **settings)["policy_loss"] == close_to(-(1.1 - 0.9) / 2)
    assert (learner.networks.state()["policy/dense0/kernel"] == kernel).all()

    wrong_way = policy_batch(learner, np.resize([0.5, 1.5], ROWS), advantage)
    assert step(learner, wrong_way, **settings)["policy_loss"] == close_to(-(0.5 - 1.5) / 2)
    assert (learner.networks.state()["policy/dense0/kernel"] != kernel).all()


def test_ppo_widens_its_policy_for_the_entropy_bonus():
    learner, _ = random_learner(coach.ClippedPPO(entropy_weight=0.5), LEVER)
    step(learner, policy_batch(learner, 1, np.zeros(ROWS)), learning_rate=0.01, clip=0.2)
    assert learner.networks.state()["policy/log_std"] == close_to(0.01)


def test_advantages_are_sums_of_td_errors_that_fade_by_lambda():
    learner, slot = random_learner(coach.ClippedPPO(discount=0.9, gae_lambda=0.7), CART)
    block = play(learner, slot, 200)
    is_terminal = block.end & End.TERMINATED != 0
    ends = np.append(np.flatnonzero(block.end), block.size - 1)
    assert 0 < is_terminal.sum() < len(ends) - 1  # the others reached the time limit

    value = forward(learner.weights, "value", block.observation)[:, 0]
    next_value = forward(learner.weights, "value", block.next_observation)[:, 0]
    errors = block.reward + 0.9 * next_value * ~is_terminal - value
    expected = []
    for row in range(block.size):
        ahead = errors[row : ends[ends >= row][0] + 1]
        expected.append(ahead @ (0.9 * 0.7) ** np.arange(len(ahead)))

    batch = learner.make_batch(block)
    assert batch.advantage == close_to(expected)
    assert batch.value_target == close_to(expected + value)


def test_evolution_steps_along_the_noise_weighted_by_ranks():
    agent = coach.EvolutionStrategies(table_size=5000, learning_rate=0.1, weight_decay=0)
    learner, _ = random_learner(agent, CART)
    names = ["policy/dense0/kernel", "policy/dense0/bias"]
    before = np.concatenate([learner.weights[name].ravel() for name in names])
    indices = np.array([0, 100, 200])
    # The outlier is one rank above its twin, so it counts for least.
    returns = np.array([[1000, 5], [1, 4], [3.5, 2]])
    rank_gaps = np.array([5 - 4, 0 - 3, 2 - 1])
    findings = {"indices": indices, "returns": returns, "unperturbed": np.zeros(0)}

    learner.receive_results([SimpleNamespace(findings=findings)], 0)
    after = np.concatenate([learner.weights[name].ravel() for name in names])
    noise = noise_table(5000).values[indices[:, None] + np.arange(len(before))]
    assert after - before == close_to(0.1 * np.sign(rank_gaps @ noise))  # Adam's first step
