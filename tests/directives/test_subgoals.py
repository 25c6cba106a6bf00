"""Relative goals, goal tables, the kinds of reward, and HIRO's correction."""

from operator import itemgetter

import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.wrappers import TransformAction
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from support import blocks, collect, tower
from test_goals import RNG, SPEC, task, walk
from toys import Line

import rl_coach_lite as coach
from rl_coach_lite.collection.slot import Slot
from rl_coach_lite.core import codec
from rl_coach_lite.core.jobs import Job, Phase
from rl_coach_lite.core.transitions import End
from rl_coach_lite.environments.batch import describe
from rl_coach_lite.environments.spec import Spec
from rl_coach_lite.extending import Agent, Decision
from rl_coach_lite.memories.spans import Spans, unpack_spans

RELATIVE = coach.RelativeGoal(tolerance=0.3, reach=5, ends_when_reached=False)


def relative(limit, count=1, **settings):
    preset = tower([limit], count, goal=False)
    lower = preset.levels["l0"].replace(directive=RELATIVE, **settings)
    return preset.replace(levels={**preset.levels, "l0": lower})


@pytest.mark.parametrize(
    ("pay", "rewards", "discounts"),
    [
        ("arrival", [0, 1, 0, 1], [0.9, 0, 0, 0]),
        ("distance", [-20, 0, -300, -100], [0.9, 0.9, 0, 0]),
        ("progress", [10, 10, -10, -10], [0.9, 0.9, 0, 0]),
    ],
)
def test_each_kind_of_reward(pay, rewards, discounts):
    block = walk([47, 49, 47, 49], [0, 0, End.TERMINATED, End.TERMINATED])
    assert np.ravel(task(pay=pay).pay(block, 0.9)) == approx(rewards + discounts)


def test_a_relative_goal_stays_put_and_lasts_its_whole_time():
    (_, lower), results = collect(relative(4), [48])
    top, bottom = blocks(results)
    assert (top.span == 4).all() and np.abs(top.action).max() <= 1.5
    assert bottom.directive == approx(np.repeat(top.observation[:, :1] + top.action, 4, 0))
    shown = lower.encode(bottom.observation, bottom.directive)[0][:, 1]
    position, after = bottom.observation[:3, 0], bottom.next_observation[:3, 0]
    assert shown[1:4] == approx(position + shown[:3] - after, abs=1e-6)  # g' = s + g - s'
    there = np.abs(bottom.directive - bottom.next_observation[:, :1])[:, 0] <= 0.3
    assert ((bottom.end & End.REACHED != 0) == there & (bottom.end != 0)).all()
    assert (there & (bottom.end == 0)).any()


def test_a_table_numbers_its_goals_and_hindsight_keeps_to_them():
    rule = coach.GoalTable(goals=(-5, 0, 7), achieved=(0,), tolerance=1).bind(SPEC)
    here = np.zeros((2, 1), np.float32)
    directive = rule.accept(here, np.array([[2], [0]]))
    assert directive.tolist() == [[7], [-5]]
    assert rule.show(here, directive).tolist() == [[0, 0, 1], [1, 0, 0]]
    assert rule.propose(here, np.array([[3], [4]])).tolist() == [[1], [2]]
    assert rule.nearest(np.array([[3], [4]])).tolist() == [[0], [7]]


def test_random_goals_come_from_nearby_and_from_anywhere():
    level = task(coach.Hindsight(goals=0, nearby=0.3, anywhere=0.2))
    batch = walk(np.tile([0, 20], 2000))
    goals = level.sampled(batch, np.zeros(4000, int), lambda _: batch.next_observation, RNG(0))
    ways = np.abs(goals.directive - batch.observation)
    shares = [(goals.directive == 50).mean(), (ways <= 0.3).mean(), (ways == 20).mean()]
    assert shares == approx([0.5, 0.3, 0.2], abs=0.03)


@given(count=st.integers(1, 3), cuts=st.sets(st.integers(1, 35), max_size=6))
def test_a_span_is_what_the_level_below_did_however_jobs_are_cut(count, cuts):
    _, results = collect(tower([5], count), np.diff([0, *sorted(cuts), 36]).tolist())
    spans, attached = Spans(5), []
    for result in results:
        top, bottom = result.transitions
        spans.observe_below(bottom)
        attached.append(result._replace(transitions=[top and spans.attached(top), bottom]))
        spans.restore(codec.unpack("part", codec.pack("part", spans.state())))
    top, bottom = blocks(attached)
    observations, actions = unpack_spans(top, 5, 1)
    assert (observations == bottom.observation).all() and (actions == bottom.action).all()


def test_the_correction_picks_the_goal_that_explains_the_actions_today():
    gain = [0.1]
    script = coach.Scripted(function=lambda seen, goal: gain[0] * (goal - seen["achieved_goal"]))
    preset = relative(3, agent=script, observes=None)
    top = preset.levels["top"].replace(transforms=[coach.OffPolicyCorrection(draws=200)])
    slot = Slot(0, preset.env, {**preset.levels, "top": top}, describe(preset.env))
    level = slot.stack.top.controller.task
    weights = level.agent.network("policy", level, 1).initial(RNG(0))
    upper, lower = slot.run(Job(0, 0, Phase.HEATUP, 24, 0, 0, [weights, {}])).transitions
    spans = Spans(3)
    spans.observe_below(lower)
    batch = spans.attached(upper)
    assert (level.sampled(batch, None, None, RNG(0)).action == upper.action).all()
    # Twice as eager, it would have done the same for about half the way.
    gain[0] = 0.2
    assert level.sampled(batch, None, None, RNG(0)).action == approx(0.53 * upper.action, abs=0.03)


class Integrating(Agent):
    """Its action depends on all that it has seen since its level got the directive."""

    def actor(self, task):
        return IntegratingActor()

    def learner(self, task, rng):
        raise NotImplementedError


class IntegratingActor:
    extras = 0
    state = 1

    def load(self, weights, steps):
        pass

    def act(self, inputs, mask, state, rng):
        total = state + 0.1 * inputs[0][:, -1:]
        return Decision(total, state=total)


@pytest.mark.parametrize("composite", [False, True])
def test_the_correction_replays_a_level_with_memory_step_by_step(composite):
    preset = relative(5, agent={"x": Integrating()} if composite else Integrating())
    if composite:
        actions = spaces.Dict(x=spaces.Box(-1, 1, (1,)))
        preset = preset.replace(
            env=coach.Env(source=lambda: TransformAction(Line(), itemgetter("x"), actions))
        )
    top = preset.levels["top"].replace(transforms=[coach.OffPolicyCorrection(draws=200)])
    slot = Slot(0, preset.env, {**preset.levels, "top": top}, describe(preset.env))
    level = slot.stack.top.controller.task
    weights = level.agent.network("policy", level, 1).initial(RNG(0))
    upper, lower = slot.run(Job(0, 0, Phase.TEST, 24, 0, 0, [weights, {}])).transitions
    assert set(upper.span) == {2, 5}
    spans = Spans(5)
    spans.observe_below(lower)
    batch = spans.attached(upper)
    assert (level.sampled(batch, None, None, RNG(0)).action == upper.action).all()


def test_the_correction_replays_an_lstm():
    agent = coach.ClippedPPO(hidden=(8,), recurrence=coach.LSTM(units=4, sequence=2))
    preset = relative(5, agent=agent)
    top = preset.levels["top"].replace(transforms=[coach.OffPolicyCorrection(draws=200)])
    slot = Slot(0, preset.env, {**preset.levels, "top": top}, describe(preset.env))
    level, below = (each.controller.task for each in slot.stack.levels)
    top_weights = level.agent.network("policy", level, 1).initial(RNG(0))
    shapes = agent.policy_network(below).initial(RNG(0)) | {"policy/log_std": np.zeros(1)}
    rng = RNG(1)
    weights = {key: np.float32(rng.normal(0, 0.3, array.shape)) for key, array in shapes.items()}
    upper, lower = slot.run(Job(0, 0, Phase.TEST, 24, 0, 0, [top_weights, weights])).transitions
    spans = Spans(5)
    spans.observe_below(lower)
    # Only the stored subgoal explains the actions exactly, and only with the memory carried on.
    assert (level.sampled(spans.attached(upper), None, None, RNG(0)).action == upper.action).all()


def test_a_bonus_is_added_to_the_reward():
    block, plain = walk([47, 49], [0, 0]), task(pay="progress")
    more = task(pay="progress", bonus=lambda before, after: before - 2 * after)
    extra = more.pay(block, 0.9)[0] - plain.pay(block, 0.9)[0]
    assert extra == approx((block.observation - 2 * block.next_observation)[:, 0])


def test_with_a_heading_ways_are_ahead_and_to_the_left():
    spec = Spec("", spaces.Box(-9, 9, (3,)), spaces.Discrete(2))
    rule = coach.RelativeGoal(achieved=(0, 1), heading=2, tolerance=1).bind(spec)
    facing_up, way = np.float32([[5, 0, np.pi / 2]]), np.float32([[2, 1]])
    point = rule.accept(facing_up, way)
    assert point[0] == approx([4, 2], abs=1e-6)
    assert rule.show(facing_up, point) == approx(way) == rule.propose(facing_up, point)


@pytest.mark.parametrize(("idle", "penalised"), [(False, []), (True, [77])])
def test_a_subgoal_that_is_reached_already_can_be_penalised(idle, penalised):
    _, *extra = task(coach.SubgoalTest(idle=idle)).stored(walk([76, 77], below=End.REACHED))
    assert [
        x for rows in extra for x in rows.observation[rows.end & End.PENALTY != 0, 0]
    ] == penalised
