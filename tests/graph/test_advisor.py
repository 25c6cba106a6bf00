"""A run says once that a level is failing, and its advice helps."""

import re

import numpy as np
import pytest
from support import rows
from toys import Line

import rl_coach_lite as coach
from rl_coach_lite.directives.base import LevelFacts
from rl_coach_lite.environments.batch import describe
from rl_coach_lite.graph import advisor

ENV = coach.Env(source=Line, args={"length": 100}, count=2)


@pytest.fixture(autouse=True)
def short_periods(monkeypatch):
    monkeypatch.setattr(advisor, "SHORTEST_PERIOD", 200)
    monkeypatch.setattr(advisor, "FEWEST_TURNS", 5)


def said(caplog):
    lines = [line for line in caplog.messages if line.startswith("Level ") and " try " in line]
    caplog.clear()
    return lines


def run(top, bottom, steps=600, env=ENV, **options):
    levels = {"top": coach.Level(agent=coach.Scripted(function=top)), "body": bottom}
    preset = coach.Preset(env=env, levels=levels, steps=steps, round_steps=200, eval_episodes=0)
    return coach.train(preset.replace(evaluate_every=coach.Steps(steps)), **options).run


def far_side(seen):
    return -3 * np.sign(seen["achieved_goal"] + 0.01)


def driver(tolerance, steps_limit, speed=1):
    def towards(seen, goal):
        return speed * np.sign(goal - seen["achieved_goal"])

    return coach.Level(
        agent=coach.Scripted(function=towards),
        directive=coach.AbsoluteGoal(tolerance=tolerance),
        steps_limit=steps_limit,
    )


@pytest.mark.parametrize(
    ("setting", "failing"),
    [
        ("steps_limit", {"tolerance": 0.3, "steps_limit": 4}),
        ("tolerance", {"tolerance": 0.001, "steps_limit": 20}),
    ],
    ids=["steps_limit", "tolerance"],
)
def test_missed_subgoals_are_told_once_and_the_advice_helps(setting, failing, caplog):
    run(far_side, driver(**failing), experiment_name="run")
    (advice,) = said(caplog)
    assert advice.startswith("Level 'body' reaches only")
    run(far_side, driver(**failing), steps=1200, experiment_name="run")
    assert not said(caplog)

    ((named, value),) = re.findall(r"a (\w+) of about ([\d.]+\d|\d)", advice)
    assert named == setting
    followed = run(far_side, driver(**{**failing, setting: float(value)}))
    assert not said(caplog)
    assert float(rows(followed, "levels.csv")[-1]["reached"]) > 0.7


def test_nothing_is_said_while_the_task_is_solved(caplog):
    args = {"length": 100, "terminates": True}
    run(far_side, driver(0.3, 4), env=ENV.replace(args=args, success_on_termination=True))
    assert not said(caplog)


@pytest.mark.parametrize("reports_success", [True, False])
def test_a_level_that_reaches_a_third_is_told_of_if_the_task_fails(reports_success, caplog):
    def every_third_is_near(seen):
        is_near = seen["clock"][1] % 9 == 0
        return seen["achieved_goal"] if is_near else far_side(seen)

    env = ENV.replace(args={"length": 99}, success_on_termination=reports_success)
    folder = run(every_third_is_near, driver(0.3, 4), env=env)
    assert 0.25 < float(rows(folder, "levels.csv")[-1]["reached"]) < 0.45
    assert len(said(caplog)) == reports_success


def advice_of(goal, agent, shares=(0.1, 0.1, 0.1), way_left=1000, **facts):
    """For a level whose misses were neither too far away nor jumped over."""
    misses = {"way": 1000, "way left": way_left, "strides": 1000, "decisions": 1000}
    periods = [{"reached": 100 * share, "missed": 100 * (1 - share), **misses} for share in shares]
    level = LevelFacts(
        "body", 20_000, 20_000, 20, (agent,), None, False, "top", (), False
    )._replace(**facts)
    return goal.bind(describe(ENV)).advice(periods, level)


def test_a_learning_level_is_told_what_it_lacks():
    goal = coach.AbsoluteGoal(tolerance=1)
    assert "Hindsight()" in advice_of(goal, coach.TD3())
    assert "Hindsight()" not in advice_of(goal, coach.TD3(), has_hindsight=True)
    assert 'pay="progress"' in advice_of(goal, coach.ClippedPPO())
    assert 'shown_as="offset"' in advice_of(goal, coach.TD3(), observes=("clock",))


def test_a_level_that_improves_or_need_only_come_nearer_is_left_alone():
    goal = coach.AbsoluteGoal(tolerance=1)
    assert advice_of(goal, coach.TD3(), shares=(0.01, 0.05, 0.1)) is None
    assert advice_of(goal.replace(pay="distance"), coach.TD3(), way_left=500) is None
    assert advice_of(goal.replace(pay="distance"), coach.TD3()) is not None
    assert advice_of(goal, coach.TD3(), has_hindsight=True, steps=4000, budget=4000) is None
    assert advice_of(goal, coach.TD3(), has_hindsight=True, budget=100_000) is None

    steered = {"agents": (), "agents_above": (coach.ClippedPPO(),), "way_left": 500}
    assert advice_of(goal, None, **steered) is None
    assert advice_of(goal, None, **steered, above_has_directive=True) is not None


def skills(**skill):
    pushes = {name: coach.Scripted(function=lambda _: [0]) for name in ("walk", "open")}
    return coach.Level(agent=pushes, directive=coach.Skill(**skill), steps_limit=5)


def test_a_skill_that_is_always_picked_is_told_of_but_not_one_that_is_rare_by_its_rule(caplog):
    run(lambda _: 0, skills())
    (advice,) = said(caplog)
    assert "'top' nearly always picks the skill 'walk'" in advice
    run(lambda _: 0, skills(starts={"open": lambda seen: seen["clock"][:, 1] < 0}))
    assert "wider `starts`" in said(caplog)[0]
    at_the_door = {"open": lambda seen: seen["clock"][:, 1] == 50}
    run(lambda seen: int(seen["clock"][1] == 50), skills(starts=at_the_door))
    assert not said(caplog)
