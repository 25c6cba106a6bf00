"""A policy in a user's own loop: batches, masks, and a level as an environment."""

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces.utils import flatten
from gymnasium.vector.utils import batch_space, concatenate, create_empty_array, iterate
from stacks import DQN, STACKS, TD3, sample_step, with_weights

import rl_coach_lite as coach
from rl_coach_lite import Level
from rl_coach_lite.environments.spec import Spec
from rl_coach_lite.levels.policy import Policy


def policy_for(env, *stack, mask_key=""):
    spec = Spec("toy", env.observation_space, env.action_space, mask_key)
    return Policy(*with_weights(spec, *stack), 0)


@pytest.mark.parametrize("name", STACKS)
def test_each_row_of_a_batch_acts_as_a_policy_of_its_own(name):
    parts = with_weights(*STACKS[name])
    spec, rng = parts[1], np.random.default_rng(0)
    together, *apart = (Policy(*parts, 0) for _ in range(4))
    space, actions = spec.observation_space, batch_space(spec.action_space, 3)
    space.seed(0)
    for step in range(30):
        restarting = rng.random(3) < 0.15
        together.reset(rows=restarting if step % 2 else np.flatnonzero(restarting))
        seen, infos = zip(
            *(sample_step(spec, step + 9 * row, rng) for row in range(3)), strict=True
        )
        batch = concatenate(space, seen, create_empty_array(space, 3))
        chosen = together.act(batch, info={k: np.stack([i[k] for i in infos]) for k in infos[0]})
        assert chosen in actions
        for row, action in enumerate(iterate(actions, chosen)):
            if restarting[row]:
                apart[row].reset()
            expected = apart[row].act(seen[row], info=infos[row])
            flat = [flatten(spec.action_space, one) for one in (action, expected)]
            np.testing.assert_allclose(*flat, atol=1e-3)
            for level, directive in apart[row].directives.items():
                np.testing.assert_allclose(together.directives[level][row], directive, atol=1e-3)


def test_the_shape_tells_a_batch_from_a_single_observation():
    policy = policy_for(gymnasium.make("CartPole-v1"), Level(agent=DQN))
    seen = np.random.default_rng(0).normal(size=(4, 4))
    singles = [policy.act(row) for row in seen]
    assert policy.act(seen).tolist() == policy.act(seen.tolist()).tolist() == singles
    assert type(policy.act(seen[0][:, None])) is type(policy.act(seen[:1])) is int
    assert policy.act(seen[:1], batched=True).tolist() == singles[:1]
    assert policy.act(seen[1:2]).tolist() == singles[1:2]  # as the last of several batches
    with pytest.raises(coach.InputError, match=r"has shape \(4, 3\)"):
        policy.act(seen[:, :3])
    seen[2, 1] = np.nan
    with pytest.raises(coach.InputError, match=r"nan in entry 1 .* of row 2"):
        policy.act(seen)


def test_a_hierarchy_changes_its_batch_only_at_a_reset():
    policy = Policy(*with_weights(*STACKS["one agent for all skills"]), 0)
    policy.act(np.array([2, 3, 4]))
    with pytest.raises(coach.InputError, match="Call reset"):
        policy.act(2)
    for rows in ([3], [True, False], [0.5]):
        with pytest.raises(coach.InputError, match="indices below 3, or 3 booleans"):
            policy.reset(rows=rows)
    policy.reset()
    assert policy.act(2) in policy.action_space


GOAL = coach.AbsoluteGoal(achieved=(0, 1), tolerance=0.01)
SKILL = coach.Skill(names=("a", "b"))


@pytest.mark.parametrize(
    ("directive", "good", "bad"),
    [
        (GOAL, [9, 9], [0.5, [0.5], [1, 2, 3], [0, np.nan], [np.inf, 0], None, "left"]),
        (SKILL, 1, [2, -1, 0.5, [0, 1], np.nan]),
    ],
)
def test_a_level_as_an_environment_refuses_what_is_not_its_action(directive, good, bad):
    env = gymnasium.make("Pendulum-v1")
    top = Level(agent=TD3 if directive is GOAL else DQN)
    policy = policy_for(env, top, Level(agent=TD3, directive=directive, steps_limit=3))
    view = policy.as_env("level1", env)
    view.reset(seed=0)
    for action in bad:
        with pytest.raises(coach.InputError, match=r"Level 'level1' was given .* not an action"):
            view.step(action)
    assert view.step(good)[4]["duration"] == env._elapsed_steps == 3


class OnlyLeft(gymnasium.Wrapper):
    def action_masks(self):
        return [True, False]


def test_a_policy_that_was_trained_with_a_mask_needs_one():
    env = gymnasium.make("CartPole-v1")
    policy = policy_for(env, Level(agent=DQN), mask_key="action_mask")
    seen = np.random.default_rng(0).normal(size=(2, 4))
    masks = {"action_mask": np.array([[0, 1], [1, 0]])}
    assert policy.act(seen, info=masks).tolist() == [1, 0]
    assert policy.act(seen, info=[{"action_mask": [1, 0]}] * 2).tolist() == [0, 0]
    for call in (
        lambda: policy.act(seen[0]),
        lambda: policy.act(seen, info={**masks, "_action_mask": [True, False]}),
        lambda: policy.as_env(0, env).reset(),
    ):
        with pytest.raises(coach.InputError, match="trained with an action mask"):
            call()
    view = policy.as_env(0, OnlyLeft(env))
    view.reset(seed=0)
    speeds = [view.step(0)[0][1] for _ in range(6)]
    assert (np.diff(speeds) < 0).all()
