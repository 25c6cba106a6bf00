"""Agents and directive kinds combine freely, and each combination is the same run anywhere."""

import numpy as np
import pytest
from gymnasium import spaces
from support import FEW, QUICK, TINY, outcome
from toys import Line, Match

import rl_coach_lite as coach
from rl_coach_lite import Level
from rl_coach_lite.api.inspect import inspect
from rl_coach_lite.environments.batch import describe
from rl_coach_lite.levels.binding import bind_levels

DQN, SAC = coach.DQN(**TINY, **FEW), coach.SAC(**TINY, **FEW)
TD3 = coach.TD3(**TINY, **FEW, noise_correlation=0.5)
PPO = coach.ClippedPPO(**TINY, update_every=coach.Decisions(16), epochs=2)
TASK = coach.TaskGoal(tolerance=0.1)
ABSOLUTE = coach.AbsoluteGoal(tolerance=0.3)
RELATIVE = coach.RelativeGoal(tolerance=0.3, pay="distance", ends_when_reached=False)
TABLE = coach.GoalTable(goals=(-2, 0, 2), tolerance=0.3)
HINDSIGHT, CORRECTION = coach.Hindsight(actions=True), coach.OffPolicyCorrection()
LINE = coach.Env(source=Line, args={"length": 23}, count=2)
HANDS = spaces.Dict(grip=spaces.Discrete(2), arm=spaces.Box(2, 6, (2,)))


def obeying(agent, directive, *transforms):
    return Level(agent=agent, directive=directive, steps_limit=3, transforms=transforms)


def stack(*levels, env=LINE):
    named = {f"l{index}": level for index, level in enumerate(levels)}
    settings = {"steps": 448, "round_steps": 32, "heatup": coach.Steps(64), "slots": 2}
    return coach.Preset(env=env, levels=named, **settings, **QUICK)


PAIRINGS = {
    "ppo over sac": stack(Level(agent=PPO), obeying(SAC, ABSOLUTE, coach.Hindsight(nearby=0.2))),
    "dqn over td3": stack(
        Level(agent=DQN, directive=TASK, transforms=[HINDSIGHT, coach.SubgoalTest()]),
        obeying(TD3, TABLE, coach.Hindsight()),
    ),
    "hiro over ppo over a script": stack(
        Level(agent=TD3, transforms=[CORRECTION]),
        obeying(PPO, RELATIVE),
        obeying(coach.Scripted(function=lambda seen, goal: goal - seen["achieved_goal"]), ABSOLUTE),
    ),
    "planner over dqn over skills": stack(
        Level(agent=coach.Planner(), directive=TASK),
        obeying(DQN, RELATIVE.replace(pay="progress", ends_when_reached=True)),
        obeying({"left": coach.Scripted(function=lambda _: -1), "free": PPO}, coach.Skill()),
    ),
    "parts of an action": stack(
        Level(agent={"grip": DQN, "arm": TD3}, filters=[coach.NormalizeObservation()]),
        env=coach.Env(source=Match, args={"actions": HANDS}),
    ),
}


@pytest.mark.parametrize("name", PAIRINGS)
def test_it_is_the_same_run_in_one_process_and_resumed_from_workers(name):
    preset = PAIRINGS[name]
    whole = coach.train(preset)
    coach.train(preset, steps=256, num_workers=2, experiment_name="moved")
    assert outcome(coach.train(preset, experiment_name="moved").run) == outcome(whole.run)
    for level, found in zip(preset.levels.values(), inspect(whole.run)["levels"], strict=True):
        assert bool(found["updates"]) != isinstance(level.agent, coach.Planner | coach.Scripted)
    policy, env = coach.load(whole.run, preset), preset.env.source(**preset.env.args)
    assert policy.act(env.reset(seed=0)[0]) in env.action_space


TWO = {"a": TD3, "b": TD3}
REFUSED = {
    "DQN does not fit the action space of the level below.*discrete": (
        Level(agent=DQN),
        obeying(TD3, ABSOLUTE),
    ),
    "SAC does not fit.*Discrete.3.*continuous": (Level(agent=SAC), obeying(TD3, TABLE)),
    "Level 'l1': Agent 'b': DQN does not fit the action space of Line": (
        Level(agent=DQN),
        obeying({"a": TD3, "b": DQN}, coach.Skill()),
    ),
    "not a GoalTable": (Level(agent=coach.Planner(), directive=TASK), obeying(TD3, TABLE)),
    "goals from a bounded box": (Level(agent=DQN, transforms=[CORRECTION]), obeying(TD3, TABLE)),
    "continuous actions at the level below": (
        Level(agent=TD3, transforms=[CORRECTION]),
        obeying(DQN, RELATIVE),
        obeying(TD3, TABLE),
    ),
    "angles that wrap": (
        Level(agent=coach.Planner(), directive=TASK),
        obeying(TD3, ABSOLUTE.replace(angles=(0,))),
    ),
    "level below that obeys a goal": (
        Level(agent=DQN, directive=TASK, transforms=[HINDSIGHT]),
        obeying(TWO, coach.Skill()),
    ),
    "ClippedPPO learns only from its own latest": (
        Level(agent=DQN),
        obeying({"a": PPO}, coach.Skill(), coach.Hindsight(goals=0)),
    ),
    r"need a Dict action space.*directive=Skill": (Level(agent=TWO),),
    "Skill needs a dict of agents": (Level(agent=DQN), obeying(TD3, coach.Skill())),
    "Unknown skill 'c'": (Level(agent=DQN), obeying(TWO, coach.Skill(until={"c": np.sum}))),
    "a goal of 2 numbers": (Level(agent=DQN), obeying(TD3, TABLE.replace(goals=[(0, 1), (1, 1)]))),
    r"must take \(observation, directive\)": (
        Level(agent=TD3),
        obeying(coach.Scripted(function=lambda seen: 0), ABSOLUTE),
    ),
}


@pytest.mark.parametrize("reason", REFUSED)
def test_a_pairing_that_cannot_work_is_refused_with_the_reason(reason):
    with pytest.raises(coach.InputError, match=reason):
        bind_levels(stack(*REFUSED[reason]).stack, describe(LINE))
