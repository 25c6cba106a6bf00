"""The level stack: what it records, when it hands back, and its three ways of acting."""

import itertools

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from support import bind_tasks, blocks, collect, hierarchy, random_weights, tower
from toys import Line

import rl_coach_lite as coach
from rl_coach_lite.collection.slot import Slot
from rl_coach_lite.core.jobs import Job, Phase
from rl_coach_lite.core.transitions import End
from rl_coach_lite.environments.batch import describe
from rl_coach_lite.levels.policy import Policy

EPISODE_ID, CLOCK = 2, 3  # columns of a Line observation


@given(
    limits=st.lists(st.integers(1, 4), max_size=3),
    count=st.integers(1, 3),
    goal=st.booleans(),
    phase=st.sampled_from([Phase.HEATUP, Phase.TRAIN]),
    cuts=st.sets(st.integers(1, 35), max_size=4),
    seed=st.integers(0, 99),
)
def test_rewards_and_steps_add_up_at_any_depth(limits, count, goal, phase, cuts, seed):
    amounts = np.diff([0, *sorted(cuts), 36]).tolist()  # three whole episodes
    _, results = collect(tower(limits, count, goal), amounts, phase, seed)
    levels = blocks(results)
    assert [e.total_reward for r in results for e in r.episodes] == [78] * 3 * count
    for block in levels:
        assert (block.reward.sum(), block.duration.sum()) == (78 * 3 * count, 36 * count)
        # No transition crosses a reset, and each lasts as long as it says.
        before, after = block.observation, block.next_observation
        assert (before[:, EPISODE_ID] == after[:, EPISODE_ID]).all()
        assert (after[:, CLOCK] - before[:, CLOCK] == block.duration).all()
        assert ((block.end & End.TRUNCATED != 0) == (after[:, CLOCK] == 12)).all()
    for upper, lower, limit in zip(levels, levels[1:], limits, strict=False):
        ends = upper.span.cumsum()
        assert (np.flatnonzero(lower.end) == ends - 1).all()
        assert upper.span.max() <= limit
        assert ((upper.below & End.LIMIT != 0) == (upper.span == limit)).all()
        assert (np.add.reduceat(lower.reward, ends - upper.span) == upper.reward).all()
        assert (np.repeat(upper.action, upper.span, 0) == lower.directive).all()
        assert (upper.below & End.ATTEMPT == lower.end[ends - 1] & End.ATTEMPT).all()


@pytest.mark.parametrize("terminates", [False, True])
@pytest.mark.parametrize("goal", [False, True])
def test_truncation_bootstraps_and_termination_does_not_at_every_level(terminates, goal):
    tasks, results = collect(tower([3, 2], goal=goal, tolerance=1e-6, terminates=terminates), [24])
    for task, block in zip(tasks, blocks(results), strict=True):
        reward, discount = task.pay(block, 0.9)
        last = block.next_observation[:, CLOCK] == 12
        assert last.sum() == 2
        assert discount[~last] == approx(0.9)  # running out of decisions bootstraps too
        assert discount[last] == approx(0 if terminates else 0.9)
        if task.rule.width:  # a crash earns the worst return
            assert reward == approx(np.where(last & terminates, -10, -1))


def test_a_goal_above_is_checked_at_every_primitive_step():
    _, results = collect(tower([50, 50], tolerance=0.3, length=60), [600])
    top, middle, bottom = blocks(results)
    at_goal = np.abs(bottom.next_observation[:, 0] - bottom.observation[:, 1]) <= 0.3
    assert 0 < at_goal.sum() == np.count_nonzero(top.end & End.REACHED)
    assert (bottom.end[at_goal] & End.INTERRUPTED).all()
    assert np.count_nonzero(middle.end & End.INTERRUPTED) == at_goal.sum()


def test_a_changed_task_goal_interrupts_the_levels_below():
    _, results = collect(tower([50], tolerance=1e-6, goal_moves_at=5), [12])
    top, bottom = blocks(results)
    assert top.duration.tolist() == [5, 7]
    assert top.directive[1] == -top.directive[0]
    assert bottom.end[4] == End.INTERRUPTED


@pytest.mark.parametrize("count", [1, 3])
def test_tested_subgoals_are_followed_without_noise(count):
    preset = tower([3], count)
    tasks, results = collect(preset, [120], Phase.TRAIN)
    top, bottom = blocks(results)
    rng = np.random.default_rng(0)
    actor = preset.levels["l0"].agent.actor(tasks[1])
    actor.load([random_weights(task, rng) for task in tasks][1], 0)
    greedy = actor.act(tasks[1].encode(bottom.observation, bottom.directive), None, None, None)
    tested = np.repeat(top.below & End.TESTED != 0, top.span)
    assert 0.2 < tested.mean() < 0.8
    assert (np.isclose(bottom.action, greedy.action, atol=1e-6)[:, 0] == tested).all()


def stack_for(preset):
    spec, rng = describe(preset.env), np.random.default_rng(3)
    weights = [random_weights(task, rng) for task in bind_tasks(preset.stack, spec)]
    return Slot(0, preset.env, preset.stack, spec), weights, Policy(preset.stack, spec, weights, 0)


def test_the_agent_is_reset_at_the_limit():
    agent = coach.TD3(hidden=(4,), noise_correlation=0.9)
    slot, weights, _ = stack_for(tower([3], tolerance=1e-6, agent=agent, test_rate=0))
    remembers = []
    for number in range(7):
        slot.run(Job(0, number, Phase.TRAIN, 1, number, 0, weights))
        remembers.append([bool(level.actor_state.any()) for level in slot.stack.levels])
    assert remembers == [[True, step % 3 != 0] for step in range(1, 8)]


def test_the_phase_passes_down_the_stack():
    slot, _, _ = stack_for(tower([2, 2]))
    for phase in Phase:
        slot.stack.top.set_phase(phase, np.random.default_rng())
        assert [level.phase for level in slot.stack.levels] == [phase] * 3


class Spy(gymnasium.Wrapper):
    def __init__(self, log, **args):
        super().__init__(Line(**args))
        self.log = log

    def reset(self, *, seed=None, options=None):
        self.log.append((seed, []))
        return super().reset(seed=seed)

    def step(self, action):
        self.log[-1][1].append(action.item())
        return super().step(action)


def test_a_batch_a_policy_and_the_gymnasium_view_take_the_same_actions():
    logs = []

    def make():
        logs.append([])
        return Spy(logs[-1], length=30)

    preset = tower([3, 2], tolerance=0.4).replace(env=coach.Env(source=make, count=2))
    slot, weights, policy = stack_for(preset)
    slot.run(Job(0, 0, Phase.TEST, 60, 0, 0, weights))
    episodes = [episode for log in logs[1:] for episode in log if len(episode[1]) == 30]
    assert len(episodes) == 4
    for seed, actions in episodes:
        env = make()
        observation, _ = env.reset(seed=seed)
        policy.reset()
        for _ in range(30):
            observation, *_ = env.step(policy.act(observation))
        assert logs[-1][0][1] == approx(actions, abs=1e-5)
        assert list(policy.directives) == ["top", "l0", "l1"]

        view, total = policy.as_env("top", make()), 0
        view.reset(seed=seed)
        for _ in itertools.count():
            _, reward, _, truncated, _ = view.step(0)
            total += reward
            if truncated:
                break
        assert logs[-1][0][1] == logs[-2][0][1]
        assert total == sum(range(31))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("level", ["navigator", "driver"])
def test_a_level_passes_check_env(level):
    view = stack_for(hierarchy())[2].as_env(level, gymnasium.make("FourRooms-v0"))
    check_env(view)
    view.reset(seed=0)
    info = view.step(view.action_space.sample())[-1]
    assert info["duration"] <= (5 if level == "driver" else 200)


def test_unbounded_subgoals_range_over_what_was_seen():
    (top, _), results = collect(tower([3], bound=np.inf), [200])
    block = results[0].transitions[0]
    top.merge(top.measure(block))
    seen = np.concatenate([block.next_observation[:, :1], block.directive])
    extremes = top.scaling.from_agent(np.array([[-1], [1]], np.float32))
    assert extremes.ravel() == approx([seen.min(), seen.max()], abs=1e-5)
