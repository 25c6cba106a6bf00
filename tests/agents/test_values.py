"""DQN's variations: one update against each paper's equations, their actors, and their runs."""

import numpy as np
import pytest
from scipy.special import log_softmax, rel_entr, softmax
from support import FEW, TINY
from test_updates import (
    CART,
    CHOICE,
    EACH_ROW,
    ROWS,
    close_to,
    forward,
    play,
    random_learner,
    replay_batch,
    step,
)
from toys import Masked

import rl_coach_lite as coach
from rl_coach_lite.extending import (
    End,
    KerasNetwork,
    Network,
    NumpyNetwork,
    check_conformance,
    tf,
)

STILL = {"learning_rate": 0.0, "epsilon": tf.constant(0.0)}


def huber(error, threshold=1):
    return np.where(abs(error) < threshold, error**2 / 2 / threshold, abs(error) - threshold / 2)


def masked_batch(learner):
    """Each next state forbids one of the three actions."""
    mask = 1 - np.eye(3, dtype=np.float32)[EACH_ROW % 3]
    return replay_batch(learner)._replace(next_mask=mask)


def by_action(weights, network, inputs):
    return forward(weights, network, *inputs).reshape(len(inputs[0]), 3, -1)


def best(values, batch):
    return np.where(batch.next_mask, values, -np.inf).argmax(1)


def taken(outputs, batch):
    return outputs[EACH_ROW, batch.action[:, 0].astype(int)]


def actor_of(learner):
    actor = learner.config.actor(learner.task)
    actor.load(learner.weights, 0)
    return actor


def test_c51_projects_the_target_onto_its_atoms():
    learner, _ = random_learner(coach.C51(atoms=5, value_range=(-1, 3)), CHOICE)
    weights = learner.networks.state()
    batch = masked_batch(learner)
    atoms = np.arange(-1, 4)
    next_probabilities = softmax(by_action(weights, "target/q", batch.next_inputs), 2)
    next_probabilities = next_probabilities[EACH_ROW, best(next_probabilities @ atoms, batch)]
    returns = batch.reward[:, None] + batch.discount[:, None] * atoms
    target = np.zeros((ROWS, 5))
    for (row, atom), place in np.ndenumerate(returns.clip(-1, 3) + 1):
        below = min(int(place), 3)
        target[row, below] += next_probabilities[row, atom] * (below + 1 - place)
        target[row, below + 1] += next_probabilities[row, atom] * (place - below)
    logits = taken(by_action(weights, "q", batch.inputs), batch)

    measures = step(learner, batch, **STILL)
    cross_entropy = -(target * log_softmax(logits, 1)).sum(1)
    assert measures["value_loss"] == close_to(np.mean(batch.weight * cross_entropy))
    assert measures["priority"] == close_to(rel_entr(target, softmax(logits, 1)).sum(1))
    assert measures["td_error"] == close_to((softmax(logits, 1) - target) @ atoms)
    assert measures["q_value"] == close_to(np.mean(softmax(logits, 1) @ atoms))
    outside = next_probabilities[(returns < -1) | (returns > 3)].sum() / ROWS
    assert 0 < measures["clipped_returns"] == close_to(outside)


def test_c51_acts_on_the_expected_return_of_its_dueling_logits():
    learner, _ = random_learner(coach.C51(atoms=5, dueling=True), CHOICE)
    inputs = replay_batch(learner).inputs
    outputs = forward(learner.weights, "q", *inputs).reshape(ROWS, 4, 5)
    logits = outputs[:, 3:] + outputs[:, :3] - outputs[:, :3].mean(1, keepdims=True)
    expected = (softmax(logits, 2) @ np.linspace(-10, 10, 5)).argmax(1)
    assert list(actor_of(learner).act(inputs, None, None, None).action[:, 0]) == list(expected)


def test_c51_sets_priorities_from_its_divergence():
    memory = coach.Replay(prioritized=coach.Prioritized(alpha=1))
    agent = coach.C51(atoms=2, value_range=(0, 1), memory=memory, batch_size=1, updates=1)
    learner, slot = random_learner(agent, CART)
    block = play(learner, slot, 1)
    learner.observe(block)
    logits = forward(learner.weights, "q", block.observation).reshape(2, 2)[int(block.action[0, 0])]
    assert "priority" not in learner.update(0, 1)
    # With a reward of 1, the whole target is on the upper atom.
    assert learner.state()["memory"]["priorities"] == close_to([-log_softmax(logits)[1]])


@pytest.mark.parametrize("threshold", [0, 0.5])
def test_qr_dqn_weighs_each_error_by_its_quantile(threshold):
    learner, _ = random_learner(coach.QRDQN(quantiles=4, huber_threshold=threshold), CHOICE)
    weights = learner.networks.state()
    batch = masked_batch(learner)
    samples = by_action(weights, "target/q", batch.next_inputs)
    samples = samples[EACH_ROW, best(samples.mean(2), batch)]
    samples = batch.reward[:, None] + batch.discount[:, None] * samples
    quantiles = taken(by_action(weights, "q", batch.inputs), batch)
    loss = 0
    for quantile, fraction in zip(quantiles.T, [1 / 8, 3 / 8, 5 / 8, 7 / 8], strict=True):
        error = samples - quantile[:, None]
        size = huber(error, threshold) if threshold else abs(error)
        loss += (abs(fraction - (error < 0)) * size).mean(1)

    measures = step(learner, batch, **STILL)
    assert measures["value_loss"] == close_to(np.mean(batch.weight * loss))
    assert measures["td_error"] == close_to(quantiles.mean(1) - samples.mean(1))


def test_each_head_has_its_own_target_prior_and_share_of_the_data():
    agent = coach.BootstrappedDQN(heads=4, mask_probability=0.25, prior_scale=2, double=False)
    learner, _ = random_learner(agent, CHOICE)
    weights = learner.networks.state()
    masks = learner.draw_noise(np.arange(2000))
    assert masks.mean() == pytest.approx(0.25, abs=0.03)
    assert (learner.draw_noise(np.array([7, 7, -1])) == [masks[7], masks[7], np.ones(4)]).all()
    batch = masked_batch(learner)._replace(noise=masks[:ROWS])

    def values(network, inputs):
        return by_action(weights, network, inputs) + 2 * by_action(weights, "prior", inputs)

    allowed = np.where(batch.next_mask[:, :, None], values("target/q", batch.next_inputs), -np.inf)
    target = batch.reward[:, None] + batch.discount[:, None] * allowed.max(1)
    error = taken(values("q", batch.inputs), batch) - target
    loss = np.mean(batch.weight[:, None] * batch.noise * huber(error))
    assert step(learner, batch, **STILL)["value_loss"] == close_to(loss)
    assert actor_of(learner).outputs(batch.inputs, None) == close_to(values("q", batch.inputs))


def test_a_bootstrapped_actor_keeps_its_head_and_is_greedy_by_a_vote():
    learner, _ = random_learner(coach.BootstrappedDQN(heads=5), CHOICE)
    actor = actor_of(learner)
    batch = masked_batch(learner)
    values = by_action(learner.weights, "q", batch.inputs)
    choices = np.where(batch.next_mask[:, :, None], values, -np.inf).argmax(1)
    rng = np.random.default_rng(0)
    fresh = np.zeros((ROWS, 1), np.float32)
    state = actor.act(batch.next_inputs, None, fresh, rng).state
    assert set(state[:, 0]) == {1, 2, 3, 4, 5}
    action = actor.act(batch.inputs, batch.next_mask, state, rng).action[:, 0]
    assert list(action) == list(choices[EACH_ROW, state[:, 0].astype(int) - 1])

    majority = [np.bincount(row).argmax() for row in choices]
    assert majority != list(best(values.mean(2), batch))
    assert list(actor.act(batch.inputs, batch.next_mask, fresh, None).action[:, 0]) == majority


def test_a_noisy_network_has_factorized_noise_in_both_of_its_forms():
    network = Network("q", ((2,),), hidden=(4,), outputs=3, activation="tanh", noisy=True)
    rng = np.random.default_rng(0)
    first = network.initial(rng)
    assert first["q/dense1/kernel_std"] == close_to(np.full((4, 3), 0.25))
    weights = {name: np.float32(rng.normal(size=value.shape)) for name, value in first.items()}
    inputs = (np.float32([[0.5, -1]]),)
    noise = np.random.default_rng(1).standard_normal(network.noise_size, np.float32)
    factors = np.split(np.sign(noise) * abs(noise) ** 0.5, [2, 6, 10])

    def layer(x, name, of_inputs, of_units):
        kernel, bias, kernel_std, bias_std = (weights[key] for key in weights if name in key)
        kernel = kernel + kernel_std * np.outer(of_inputs, of_units)
        return x @ kernel + bias + bias_std * of_units

    expected = layer(np.tanh(layer(inputs[0], "dense0", *factors[:2])), "dense1", *factors[2:])
    in_numpy = NumpyNetwork(network, weights)
    in_keras = KerasNetwork(network, weights)
    assert in_numpy.with_noise(inputs, np.random.default_rng(1)) == close_to(expected)
    assert in_keras(inputs, noise=tf.constant(noise)).numpy() == close_to(expected)
    assert in_keras(inputs).numpy() == close_to(in_numpy(inputs))


def test_rainbow_explores_by_noise_whose_scale_it_learns():
    learner, _ = random_learner(coach.Rainbow(atoms=3, batch_size=ROWS), CHOICE)
    actor = actor_of(learner)
    same = (np.ones((100, 2), np.float32),)
    assert len(np.unique(actor.act(same, None, None, None).action)) == 1
    assert len(np.unique(actor.act(same, None, None, np.random.default_rng(0)).action)) > 1

    before = learner.networks.state()["q/dense0/kernel_std"]
    step(learner, replay_batch(learner), **STILL | {"learning_rate": 0.1})
    assert (learner.networks.state()["q/dense0/kernel_std"] != before).all()


def test_n_step_q_sums_rewards_to_each_pieces_end_and_uses_them_once():
    period = coach.Decisions(16)
    agent = coach.NStepQ(n_step=3, discount=0.5, batch_size=16, update_every=period)
    learner, slot = random_learner(agent, CART.replace(max_episode_steps=5, count=2))
    block = play(learner, slot, 8)
    assert list(np.flatnonzero(block.end & End.TRUNCATED)) == [4, 12]
    weights = learner.networks.state()
    # Each environment has a whole episode of five steps, and three steps of the next.
    last = np.repeat([2, 4, 7, 10, 12, 15], [3, 2, 3, 3, 2, 3])
    discount = 0.5 ** (last - np.arange(16) + 1)
    next_value = forward(weights, "target/q", block.next_observation[last]).max(1)
    value = forward(weights, "q", block.observation)[np.arange(16), block.action[:, 0].astype(int)]
    error = value - 2 * (1 - discount) - discount * next_value

    learner.observe(block)
    measures = learner.update(0, 1)
    assert measures["value_loss"] == close_to(huber(error).mean())
    assert measures["td_error"] == close_to(abs(error).mean())
    assert learner.state()["blocks"] == []


def test_those_with_state_of_their_own_conform_with_goals_and_masks():
    table = coach.GoalTable(goals=((0, 1), (1, 0), (1, 1)), achieved=(0, 1), tolerance=0.5)
    levels = {
        "top": coach.Level(agent=coach.NStepQ(**TINY, update_every=coach.Decisions(20))),
        "bottom": coach.Level(
            agent=coach.BootstrappedDQN(**TINY, **FEW, heads=3, prior_scale=1, noisy=True),
            directive=table,
            steps_limit=2,
            transforms=[coach.Hindsight()],
        ),
    }
    preset = coach.Preset(env=Masked, levels=levels, steps=1, heatup=coach.Steps(96))
    check_conformance(preset, steps=384)


def test_settings_that_cannot_work_are_refused():
    with pytest.raises(coach.InputError, match="from a lower return to a higher"):
        coach.C51(value_range=(1, 1))
    with pytest.raises(coach.InputError, match="as one of the encoders"):
        coach.Rainbow(model=coach.KerasModel(build=print))
