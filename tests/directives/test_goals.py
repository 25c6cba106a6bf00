"""Goal rewards, hindsight and subgoal tests, and the replay memory that applies them."""

import numpy as np
import pytest
from gymnasium import spaces
from pytest import approx
from support import bind_tasks

import rl_coach_lite as coach
from rl_coach_lite.core import codec
from rl_coach_lite.core.transitions import End, Transitions
from rl_coach_lite.environments.spec import Spec
from rl_coach_lite.memories import ring
from rl_coach_lite.memories.priorities import Priorities
from rl_coach_lite.memories.replay import ReplayMemory

SPEC = Spec("walk", spaces.Box(-100, 100, (1,)), spaces.Box(-1, 1, (1,)))
AGENT = coach.TD3(discount=0.9)
RNG = np.random.default_rng


def task(*transforms, goal=True, **settings):
    directive = coach.TaskGoal(achieved=(0,), desired=(50,), tolerance=0.1, **settings)
    top = coach.Level(agent=AGENT, directive=directive if goal else None, transforms=transforms)
    subgoal = coach.AbsoluteGoal(achieved=(0,), tolerance=0.1)
    return bind_tasks(
        {"a": top, "b": coach.Level(agent=AGENT, directive=subgoal, steps_limit=3)}, SPEC
    )[0]


def walk(starts, end=0, below=End.LIMIT, stream=0, goal=True):
    """Steps of +1 from each start, whose proposed subgoal is 77 and whose reward is the start."""
    x = np.array(starts, np.float32)[:, None]

    def column(value, dtype):
        return np.full(len(x), value, dtype)

    return Transitions(
        *(
            column(stream, np.int32),
            x,
            (0 * x + 50)[:, :goal],
            0 * x + 77,
            x[:, :0],
            x + 1,
            x[:, 0],
        ),
        *(column(1, np.int32), column(1, np.int32), column(end, np.uint8), column(below, np.uint8)),
    )


def test_goal_rewards():
    solved = End.TERMINATED | End.SUCCEEDED
    block = walk(
        [0, 49, 0, 0, 0, 49], [0, End.REACHED, End.TRUNCATED, solved, *[End.TERMINATED] * 2]
    )
    reward, discount = task().pay(block, 0.9)
    assert reward == approx([-1, 0, -1, -1, -10, -10])
    assert discount == approx([0.9, 0, 0.9, 0.9, 0, 0])
    assert task().value_range(0.9) == approx((-10, 0))
    assert task(reward_share=0.5).pay(walk([4]), 0.9)[0] == [1]


def test_angles_wrap_and_tolerance_is_per_dimension():
    goal = coach.AbsoluteGoal(achieved="[0:2]", tolerance=(0.2, 2), angles=(0,), shown_as="offset")
    rule = goal.bind(Spec("", spaces.Box(-9, 9, (3,)), SPEC.action_space))
    observation = np.array([[3.1, 0, 5], [3.1, 0, 5], [2.5, 0, 5]], np.float32)
    directive = np.array([[-3.1, 1], [-3.1, 3], [-3.1, 0]], np.float32)
    assert rule.reached(observation, directive).tolist() == [True, False, False]
    assert rule.show(observation, directive)[0] == approx([2 * np.pi - 6.2, 1], abs=1e-5)


def test_hindsight_actions_and_penalties():
    failed = End.LIMIT | End.TESTED
    below = [
        End.REACHED | End.TESTED,
        End.LIMIT,
        failed,
        failed | End.TRUNCATED,
        failed | End.INTERRUPTED,
    ]
    level = task(coach.Hindsight(actions=True), coach.SubgoalTest())
    kept, extra = level.stored(walk([0, 1, 2, 3, 4], below=below))
    assert kept.action.ravel().tolist() == [77, 2, 3, 4, 5]
    assert (extra.observation.item(), extra.action.item()) == (2, 77)
    assert np.ravel(level.pay(extra, 0.9)) == approx([-10, 0])


def test_hindsight_goals_come_from_later_in_the_same_episode():
    memory = ReplayMemory(coach.Replay(), task(coach.Hindsight(goals=3), coach.SubgoalTest()), 0.9)
    memory.add(Transitions.join([walk([0, 1]), walk([20, 21], stream=1)]))
    assert memory.size == 0
    ending = walk([2, 10], [End.TRUNCATED, 0], below=[End.LIMIT | End.TESTED, 0])
    memory.add(Transitions.join([ending, walk([22], End.TERMINATED, stream=1)]))
    sample, _ = memory.sample(4000, 0, RNG(0))
    (x, goal), penalty = sample.inputs[0].T, (sample.reward < -2) & (sample.inputs[0][:, 0] < 20)
    expected = {(s + a, s + b) for s in (0, 20) for a in range(3) for b in range(a + 1, 4)}
    relabelled = goal != 50
    assert set(zip(x[relabelled], goal[relabelled], strict=True)) == expected
    assert relabelled[~penalty].mean() == approx(0.75, abs=0.03)
    assert penalty.any() and not relabelled[penalty].any()
    assert ((sample.reward == 0) == ((goal == x + 1) & (x != 22))).all()
    assert sample.reward[x == 22] == approx(-10)  # a crash, in relabelled copies too


def test_n_step_samples_stay_within_an_episode_and_bridge_jobs():
    memory = ReplayMemory(coach.Replay(n_step=3), task(goal=False), 0.5)
    memory.add(walk([1, 2], goal=False))
    memory.add(walk([3, 4, 11, 12], [0, End.TERMINATED, 0, End.TRUNCATED], goal=False))
    memory.add(walk([21, 31], [0, End.TRUNCATED], goal=False))  # a gap, as after a lost snapshot
    sample, _ = memory.sample(300, 0, RNG(0))
    columns = sample.inputs[0][:, 0], sample.reward, sample.discount, sample.next_inputs[0][:, 0]
    assert set(zip(*columns, strict=True)) == {
        *[(1, 2.75, 0.125, 4), (2, 4.5, 0, 5), (3, 5, 0, 5), (4, 4, 0, 5)],
        *[(11, 17, 0.25, 13), (12, 12, 0.5, 13), (21, 21, 0.5, 22), (31, 31, 0.5, 32)],
    }


def test_priorities_are_drawn_in_proportion():
    tree = Priorities(5000)
    tree.set(np.array([0, 40, 4999]), np.array([1, 3, 6]))
    drawn = np.bincount(tree.sample(20_000, RNG(0)))
    assert drawn[[0, 40, 4999]] / 20_000 == approx([0.1, 0.3, 0.6], abs=0.01)
    assert np.count_nonzero(drawn) == 3


def test_importance_weights_undo_the_priorities():
    config = coach.Replay(prioritized=coach.Prioritized(alpha=1, beta=1))
    memory = ReplayMemory(config, task(goal=False), 0.9)
    memory.add(walk([0, 10], goal=False))
    memory.reprioritize(np.arange(2), np.array([1, -9]))
    sample, _ = memory.sample(20_000, 0, RNG(0))
    assert sample.reward.mean() == approx(9, abs=0.1)
    assert (sample.weight * sample.reward).mean() == approx(5, abs=0.2)


@pytest.mark.parametrize("prioritized", [None, coach.Prioritized()])
def test_a_full_memory_keeps_the_newest_and_restores_exactly(prioritized, monkeypatch):
    monkeypatch.setattr(ring, "CHUNK_BYTES", 1)
    config = coach.Replay(capacity=70, prioritized=prioritized)
    memory, copy = (ReplayMemory(config, task(goal=False), 0.9) for _ in range(2))
    for start in range(0, 300, 50):
        memory.add(walk(range(start, start + 50), goal=False))
    chunks = []
    blob = codec.pack("part", memory.state(), chunks)
    for chunk in chunks:
        chunk.readers += 1
    memory.add(walk(range(300, 500), goal=False))  # overwrites what is being saved
    copy.restore(codec.unpack("part", blob, chunks))
    assert set(copy.sample(3000, 0, RNG(0))[0].reward) == set(range(230, 300))
    copy.add(walk(range(300, 500), goal=False))
    first, second = (each.sample(3000, 0, RNG(1))[0].reward for each in (memory, copy))
    assert (first == second).all() and set(first) == set(range(430, 500))
