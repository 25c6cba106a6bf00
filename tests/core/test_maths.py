"""Returns, targets, losses, schedules and statistics against worked numbers."""

import math

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx, raises

import rl_coach_lite as coach
from rl_coach_lite.agents.common import losses
from rl_coach_lite.agents.common.critics import critic_loss
from rl_coach_lite.agents.ppo.agent import clipped_surrogate
from rl_coach_lite.agents.td3.agent import imitation_loss
from rl_coach_lite.filters.statistics import Statistics
from rl_coach_lite.memories.returns import generalized_advantages, n_step_returns


def f32(values):
    return np.array(values, np.float32)


def test_n_step_return_stops_at_its_length_and_at_a_terminal():
    rewards = f32([[1, 1, 1], [2, 2, 2], [4, 4, 4]])
    discounts = f32([[0.5, 0.5, 0.5], [0.5, 0.5, 0], [0.5, 0.5, 0.5]])
    reward, discount = n_step_returns(rewards, discounts, np.array([3, 2, 3]))
    assert reward.tolist() == [1 + 1 + 1, 1 + 1, 1 + 1]
    assert discount.tolist() == [0.125, 0.25, 0]


def test_advantages_do_not_cross_a_break():
    assert generalized_advantages(f32([1, 2, 4, 8]), f32([0.5, 0, 0.5, 0])).tolist() == [2, 2, 8, 8]


def test_td_target_bootstraps_and_keeps_within_bounds():
    reward, discount, value = f32([1, 1, -1]), f32([0.9, 0, 0.9]), f32([10, 10, -30])
    assert np.asarray(losses.td_target(reward, discount, value)) == approx([10, 1, -28])
    assert np.asarray(losses.td_target(reward, discount, value, (-20, 0))) == approx([0, 0, -20])


def test_one_network_chooses_among_allowed_actions_and_another_gives_the_value():
    ranking, values = f32([[1, 3, 2]]), f32([[30, 10, 20]])
    for mask, value in [(np.empty((1, 0)), 10), (f32([[1, 0, 1]]), 20)]:
        best = np.argmax(losses.mask_scores(ranking, mask), 1)
        assert losses.pick(values, best).numpy() == [value]


def test_huber_loss():
    assert losses.huber_loss(f32([0.5, -3])).numpy().tolist() == [0.125, 2.5]


def test_clipped_surrogate_is_the_pessimistic_bound():
    loss = clipped_surrogate(f32([1.5, 0.5, 1.5, 0.5]), f32([2, 2, -2, -2]), 0.2)
    assert loss.numpy() == approx([-2.4, -1, 3, 1.6])


def test_squashed_gaussian_density():
    action, log_prob = losses.squashed_gaussian(f32([[0.5]]), f32([[math.log(2)]]), f32([[0.25]]))
    density = math.exp(-(0.25**2) / 2) / (2 * math.sqrt(2 * math.pi)) / (1 - math.tanh(1) ** 2)
    assert action.numpy().item() == approx(math.tanh(1))
    assert log_prob.numpy().item() == approx(math.log(density), abs=1e-6)


def test_critic_losses():
    assert critic_loss(f32([3]), f32([1]), None).numpy() == [4]
    # A logit of log 3 is three quarters of the way up, and -5 is too.
    entropy = -0.75 * math.log(0.75) - 0.25 * math.log(0.25)
    assert critic_loss(f32([math.log(3)]), f32([-5]), (-20, 0)).numpy() == approx([entropy])


def test_schedules_count_absolute_steps():
    linear = coach.Linear(start=1, end=0.2, steps=100)
    assert [linear.at(steps) for steps in (0, 50, 100, 900)] == approx([1, 0.6, 0.2, 0.2])
    assert coach.Exponential(start=1, end=0.01, steps=100).at(50) == approx(0.1)


@given(st.lists(st.integers(1, 20), min_size=1, max_size=6))
def test_merged_statistics_equal_one_pass(sizes):
    values, merged = np.random.default_rng(0).normal(1e3, 2, (sum(sizes), 3)), Statistics.empty(3)
    for part in np.split(values, np.cumsum(sizes)[:-1]):
        merged = merged.merged(Statistics.of(part))
    assert merged.table == approx(Statistics.of(values).table)


def test_filters():
    seen = Statistics.of(f32([[0, 7], [4, 7]]))
    normalised = coach.NormalizeObservation(clip=3).observation(f32([[4, 7], [40, 8]]), seen)
    assert normalised.tolist() == [[1, 0], [3, 1]]
    assert coach.ScaleReward(factor=0.5).reward(f32([4])) == [2]
    assert coach.ClipReward().reward(f32([-4, 0.5])).tolist() == [-1, 0.5]


def test_imitation_counts_only_the_better_actions():
    stored, advantage = f32([[1, 2], [5, 5]]), f32([0.5, -1])
    assert imitation_loss(f32([[0, 0], [0, 0]]), stored, advantage).numpy() == approx(0.5 * 5 / 2)


@given(st.floats(-6, 6))
def test_a_body_looks_the_same_whichever_way_it_faces(yaw):
    turn, way = np.exp(0.5j * yaw), (3 + 1j) * np.exp(1j * yaw)
    twist, swing = 0.8 * turn, (0.36 + 0.48j) * turn  # the quaternion turned about the vertical
    row = f32([[7, twist.real, swing.real, swing.imag, twist.imag, way.real, way.imag]])
    seen = coach.BodyFrame(quaternion=1, vectors=(-2,)).observation(row, None)
    assert seen[0] == approx([7, 0.8, 0.36, 0.48, 0, 3, 1], abs=1e-5)


def test_a_grids_codes_become_one_hot_and_later_inputs_stay():
    cells = coach.OneHotCells(cells=2, codes=(4, 2))
    row = f32([[3, 1, 0, 7, 51]]) * np.float32(1 / 255)
    assert cells.observation(row, None)[0] == approx([0, 0, 1, 1, 0, 0, 0, 0, 0.2])
    with raises(coach.InputError, match=r"needs 4 inputs .* images=\(\)"):
        cells.observation(row[:, :3], None)
