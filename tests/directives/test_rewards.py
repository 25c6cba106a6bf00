"""The rewards and discounts that a level learns from: skills, filters and durations."""

import numpy as np
import pytest
from pytest import approx
from support import bind_tasks
from test_goals import AGENT, SPEC, walk

import rl_coach_lite as coach
from rl_coach_lite.agents.common.policy_batches import make_policy_batch
from rl_coach_lite.core.config_data import from_data, to_data
from rl_coach_lite.core.transitions import End
from rl_coach_lite.levels.binding import bind_levels
from rl_coach_lite.memories.replay import ReplayMemory
from rl_coach_lite.networks.numpy_network import NumpyNetwork

GOAL = coach.TaskGoal(achieved=(0,), desired=(50,), tolerance=0.1)


def only_task(**settings):
    (task,) = bind_tasks({"only": coach.Level(**{"agent": AGENT, **settings})}, SPEC)
    return task


def without(config, setting):
    """The config as a release that lacked the setting stored it."""
    data = to_data(config)
    del data[setting]
    return from_data(data, {})


@pytest.mark.parametrize("agent", [AGENT, {"walk": AGENT}])
def test_until_is_terminal_for_its_skill(agent):
    def discounts(skill):
        body = coach.Level(agent=agent, directive=skill, steps_limit=3)
        controller = bind_levels({"top": coach.Level(agent=coach.DQN()), "body": body}, SPEC)[1]
        if isinstance(agent, dict):
            controller = controller.members["walk"]
        block = walk([1, 2, 3, 4], [0, End.REACHED, End.LIMIT, End.INTERRUPTED])
        return controller.task.pay(block._replace(directive=0 * block.directive), 0.9)[1]

    skill = coach.Skill(names=["walk"])
    until = {"walk": lambda seen: seen[:, 0] == 3}
    assert discounts(skill.replace(until=until)) == approx([0.9, 0, 0.9, 0.9])
    assert discounts(without(skill, "until_is_terminal").replace(until=until)) == approx([0.9] * 4)


def test_a_reward_filter_changes_the_reward_of_a_goal():
    block = walk([0, 49])
    task = only_task(directive=GOAL, filters=[coach.ScaleReward(factor=5)])
    assert task.pay(block, 0.9)[0] == approx([-5, 0])
    assert task.value_range(0.9) is None
    earlier = only_task(**dict(without(task.level, "filters_own_reward")))
    assert earlier.pay(block, 0.9)[0] == approx([-1, 0])
    assert earlier.value_range(0.9) == approx((-10, 0))


def test_with_a_reward_share_a_filter_changes_the_environments_part():
    task = only_task(directive=GOAL.replace(reward_share=0.5), filters=[coach.ClipReward()])
    assert task.pay(walk([7]), 0.9)[0] == approx(np.array([-1 + 0.5]))


def test_a_decision_can_be_discounted_by_its_duration():
    task = only_task(agent=AGENT.replace(discount_per="step"))
    block = walk([-1, -3, -3], [0, 0, End.TERMINATED], goal=False)
    block = block._replace(duration=np.int32([1, 3, 3]))
    reward, discount = task.pay(block, 0.5)
    assert reward == approx([-1, -1.75, -1.75])  # -1 a step, as if the steps were taken one by one
    assert discount == approx([0.5, 0.125, 0])
    assert task.pay(block, 1)[0] == approx([-1, -3, -3])

    memory = ReplayMemory(coach.Replay(n_step=3), task, 0.5)
    memory.add(block._replace(next_observation=np.roll(block.observation, -1, 0)))
    seven_steps = -(1 - 0.5**7) / (1 - 0.5)
    assert memory.sample(50, 0, np.random.default_rng(0))[0].reward.min() == approx(seven_steps)
    with pytest.raises(coach.InputError, match="discount_per"):
        only_task(agent=task.agent, directive=GOAL)


def test_advantages_fade_with_the_durations_of_the_decisions_between():
    agent = coach.ClippedPPO(hidden=(), discount=0.5, discount_per="step", gae_lambda=1)
    task = only_task(agent=agent)
    network = agent.value_network(task)
    weights = network.initial(np.random.default_rng(0))
    critic = NumpyNetwork(network, {name: 0 * array for name, array in weights.items()})
    block = walk([0, 1, 2], [0, 0, End.TERMINATED], goal=False)._replace(
        duration=np.int32([1, 3, 2]), reward=np.float32([1, 3, 2]), extras=np.zeros((3, 1))
    )
    advantages = make_policy_batch(agent, task, critic, block, {}).advantage
    # With 1 for each step, these are the returns of the 6, 5 and 2 steps that are left.
    assert advantages == approx([2 - 2 * 0.5**steps for steps in (6, 5, 2)])
