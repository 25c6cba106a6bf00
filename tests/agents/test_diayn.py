"""DIAYN's discriminator and reward."""

import math

import numpy as np
import pytest
from gymnasium.spaces import Box
from manual import run_sample, samples
from support import rows

import rl_coach_lite as coach
from rl_coach_lite.core.transitions import Transitions
from rl_coach_lite.environments.spec import Spec
from rl_coach_lite.levels.binding import bind_levels

SPEC = Spec("", Box(-9, 9, (1,)), Box(-1, 1, (1,)))
DIAYN = coach.DIAYN(hidden=(8,), batch_size=64, updates=20, learning_rate=0.03)


def transitions(directive, next_observation):
    """Each earns 100 from the environment."""
    zeros = np.zeros((len(directive), 1), np.float32)
    flags = np.zeros(len(directive), np.uint8)
    directive, after = (np.float32(each).reshape(-1, 1) for each in (directive, next_observation))
    return Transitions(
        flags, zeros, directive, zeros, zeros, after, flags + np.float32(100), *[flags] * 4
    )


def rewards_after_learning(directive, block):
    """A function that gives the level's rewards, once DIAYN has learned from `block`."""
    body = coach.Level(agent=coach.SAC(), directive=directive, steps_limit=5, helpers=[DIAYN])
    levels = {"top": coach.Level(agent=coach.ClippedPPO()), "body": body}
    controller = bind_levels(levels, SPEC)[1]
    helper = controller.binding.helpers.own["DIAYN"]
    learner = DIAYN.learner(helper, np.random.default_rng(0))
    learner.observe(block)
    learner.update(0, periods=20)
    helper.load(learner.weights)
    return lambda *columns: controller.task.pay(transitions(*columns), 0.9)[0]


def test_a_skill_earns_log_q_minus_log_p_however_seldom_it_is_picked():
    # "a" has a place of its own. "b" and "c" share one, and "c" is picked a fifth as often.
    skills = np.repeat([0, 1, 2], [300, 500, 100])
    block = transitions(skills, np.where(skills == 0, -1, 1))
    rewards = rewards_after_learning(coach.Skill(names=("a", "b", "c")), block)
    expected = [math.log(3), math.log(3 / 2), math.log(3 / 2)]
    assert rewards([0, 1, 2], [-1, 1, 1]) == pytest.approx(expected, abs=0.1)
    assert rewards([0], [1]) < -2


def test_a_subgoal_keeps_its_reward_and_gains_the_information_in_the_state():
    goals, noise = np.random.default_rng(0).standard_normal((2, 2000))
    block = transitions(50 + 3 * goals, goals + 0.5 * noise)
    rewards = rewards_after_learning(coach.AbsoluteGoal(achieved=(0,), tolerance=1), block)
    information = 0.5 * math.log(1 + 1 / 0.5**2)
    mean_reward = rewards(block.directive, block.next_observation).mean()
    assert mean_reward == pytest.approx(-1 + information, abs=0.1)


def test_the_manuals_found_skills_keep_their_names_and_weights_under_a_new_top_level():
    brief = {"steps": 256, "eval_episodes": 0, "overrides": "evaluate_every=256"}
    found = coach.train("Skills_DIAYN", experiment_name="found", **brief).run
    assert "DIAYN/reward" in [row["name"] for row in rows(found, "measures.csv")]
    reused = coach.train(run_sample(samples("skills.md")[1], {})["preset"], **brief).run
    assert [row["skill"] for row in rows(reused, "skills.csv")] == list("abcd")
    before, after = (coach.load(run).trained.weights[1] for run in (found, reused))
    assert after.keys() == {name for name in before if not name.startswith("helper/")}
    assert all((after[name] == before[name]).all() for name in after)


def test_a_level_without_a_directive_is_refused():
    with pytest.raises(coach.InputError, match="DIAYN guesses its level's directive"):
        bind_levels({"flat": coach.Level(agent=coach.SAC(), helpers=[DIAYN])}, SPEC)
