"""Advantage actor-critic, REINFORCE and PPO with a KL penalty, and the signals that they log."""

import numpy as np
import pytest
from support import TINY, hierarchy
from test_learning import learn
from test_updates import CART, LEVER, ROWS, close_to, forward, play, policy_batch, step
from test_updates import random_learner as learner_and_slot

import rl_coach_lite as coach
from rl_coach_lite.core.jobs import Job, Phase
from rl_coach_lite.extending import Transitions, check_conformance

SMALL = {"hidden": (32,), "update_every": coach.Decisions(64), "learning_rate": 2e-2}
QUICK = {**TINY, "update_every": coach.Decisions(16)}


@pytest.mark.parametrize(
    "agent",
    [coach.A2C(**SMALL, gae_lambda=0), coach.PolicyGradient(**SMALL)],
    ids=["actor_critic", "reinforce"],
)
def test_it_learns_a_late_reward(agent):
    learn(agent, None, steps=3000)


def test_actor_critic_fits_its_critic():
    learner, _ = learner_and_slot(coach.A2C(), LEVER)
    batch = policy_batch(learner, 1, np.zeros(ROWS))
    first, second = (step(learner, batch, learning_rate=0.01)["value_loss"] for _ in range(2))
    assert second < first


def test_actor_critic_weights_its_own_actions_by_advantage():
    learner, _ = learner_and_slot(coach.A2C(), LEVER)
    batch = policy_batch(learner, 1, np.arange(ROWS))
    batch = batch._replace(sampled=np.resize(np.float32([1, 0]), ROWS))
    expected = -np.sum((batch.advantage * batch.log_prob)[::2]) / ROWS
    assert step(learner, batch, learning_rate=0.0)["policy_loss"] == close_to(expected)


def test_actor_critic_corrects_for_the_older_policy_that_acted():
    learner, _ = learner_and_slot(coach.A2C(), LEVER)
    ratio = np.resize([0.25, 1.5, 9, 1], ROWS)
    batch = policy_batch(learner, ratio, np.arange(ROWS))
    log_prob = batch.log_prob + np.log(ratio)
    expected = -np.mean(np.minimum(ratio, 2) * batch.advantage * log_prob)
    assert step(learner, batch, learning_rate=0.0)["policy_loss"] == close_to(expected)


def test_actor_critic_widens_its_policy_for_the_entropy_bonus():
    learner, _ = learner_and_slot(coach.A2C(entropy_weight=0.5), LEVER)
    step(learner, policy_batch(learner, 1, np.zeros(ROWS)), learning_rate=0.01)
    assert learner.networks.state()["policy/log_std"] == close_to(0.01)


def batches_of(learner, blocks):
    """What `update` would take its gradient steps on, after each of the blocks."""
    batches = []
    learner.fit = lambda batch, *_: batches.append(batch) or {}
    for block in blocks:
        learner.observe(block)
        learner.update(0, 1)
    return batches


def test_reinforce_waits_for_whole_returns():
    learner, slot = learner_and_slot(coach.PolicyGradient(discount=0.9), CART.replace(count=2))
    jobs = [Job(0, number, Phase.TRAIN, 7, number, 0, [learner.weights]) for number in range(20)]
    blocks = [slot.run(job).transitions[0] for job in jobs]
    played = Transitions.join(blocks)
    steps_left = {}  # by the observation of each decision whose episode has ended
    for stream in (0, 1):
        own = played.take(np.flatnonzero(played.stream == stream))
        ends = np.flatnonzero(own.end)
        for row in range(ends[-1] + 1):
            steps_left[own.observation[row].tobytes()] = ends[ends >= row][0] - row + 1

    batches = batches_of(learner, blocks)
    seen = np.concatenate([batch.inputs[0] for batch in batches])
    assert sorted(row.tobytes() for row in seen) == sorted(steps_left)
    returns = np.array([(1 - 0.9 ** steps_left[row.tobytes()]) / (1 - 0.9) for row in seen])
    baseline = forward(learner.weights, "value", seen)[:, 0]
    assert np.concatenate([batch.value_target for batch in batches]) == close_to(returns)
    assert np.concatenate([batch.advantage for batch in batches]) == close_to(returns - baseline)


def test_reinforce_does_not_wait_beyond_its_horizon():
    learner, slot = learner_and_slot(coach.PolicyGradient(discount=1, horizon=4), CART)
    block = play(learner, slot, 6)
    assert not block.end.any()
    assert [batch.value_target.tolist() for batch in batches_of(learner, [block])] == [[6, 5]]


def test_the_penalty_is_the_kl_divergence_times_its_weight():
    learner, _ = learner_and_slot(coach.PenalizedPPO(), LEVER)
    ratio = np.resize([1.5, 0.5], ROWS)
    batch = policy_batch(learner, ratio, np.resize([7, 1], ROWS))  # 1 and -1, once standardized
    # Two actions of probability 0.5 now have 0.75 and 0.25.
    kl = 0.5 * np.log(0.5 / 0.75) + 0.5 * np.log(0.5 / 0.25)
    measures = step(learner, batch, learning_rate=0.0, kl_weight=3.0)
    assert measures["kl"] == close_to(kl)
    assert measures["policy_loss"] == close_to(3 * kl - (1.5 - 0.5) / 2)


def test_the_penalty_follows_the_kl_and_is_resumed():
    learner, slot = learner_and_slot(coach.PenalizedPPO(target_kl=0.01), CART)
    block = play(learner, slot, 8)
    weights = []
    for kl in (0.02, 0.016, 0.014, 0.007, 0.006):
        learner.fit = lambda *_, kl=kl: {"kl": kl}
        learner.observe(block)
        learner.update(0, 1)
        weights.append(learner.settings(0)["kl_weight"])
    assert weights == [2, 4, 4, 4, 2]
    resumed, _ = learner_and_slot(learner.config, CART)
    resumed.restore(learner.state())
    assert resumed.settings(0)["kl_weight"] == 2


def test_explained_variance_is_what_the_critic_foresaw_of_the_returns():
    learner, _ = learner_and_slot(coach.A2C(), LEVER)
    learner.fit = lambda *_: {}
    returns = np.arange(ROWS, dtype=np.float32)
    batch = policy_batch(learner, 1, returns / 2 + 7)._replace(value_target=returns)
    assert learner.fit_epochs(batch, 0, 1) == {"explained_variance": close_to(0.75)}
    assert learner.fit_epochs(batch._replace(value_target=0 * returns), 0, 1) == {}


def test_clipped_ppo_logs_its_kl_and_the_share_of_clipped_ratios():
    learner, _ = learner_and_slot(coach.ClippedPPO(), LEVER)
    ratio = np.resize([1.5, 0.5, 1.1, 0.9], ROWS)
    batch = policy_batch(learner, ratio, np.arange(ROWS))
    measures = step(learner, batch, learning_rate=0.0, clip=0.2)
    assert measures["clip_fraction"] == 0.5
    assert measures["kl"] == close_to(-np.log(ratio).mean())


def test_they_conform_over_each_other():
    check_conformance(hierarchy(coach.A2C(**QUICK), coach.PolicyGradient(**QUICK), slots=2), 256)
