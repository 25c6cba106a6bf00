"""Levels with a dict of agents, and scripted ones."""

import numpy as np
import pytest
from gymnasium import spaces
from support import DQN, PPO, TD3, flat, rows
from toys import Line, Match

import rl_coach_lite as coach
from rl_coach_lite.collection.slot import Slot
from rl_coach_lite.config.lookup import resolve
from rl_coach_lite.core.actions import ActionLayout
from rl_coach_lite.core.jobs import Job, Phase
from rl_coach_lite.core.transitions import End
from rl_coach_lite.environments.batch import describe
from rl_coach_lite.environments.spec import Spec
from rl_coach_lite.levels.binding import bind_levels


def moved(before, after):
    return (after["achieved_goal"] - before["achieved_goal"])[:, 0]


def towards_the_goal(seen, goal):
    return int(goal[0] > seen["achieved_goal"][0])


def with_skills(agents, **skill):
    top = coach.Level(
        agent=coach.Scripted(function=towards_the_goal), directive=coach.TaskGoal(tolerance=0.3)
    )
    body = coach.Level(agent=agents, directive=coach.Skill(**skill), steps_limit=2)
    if not isinstance(agents, dict) or any(isinstance(a, coach.TD3) for a in agents.values()):
        body = body.replace(observes=["achieved_goal"])
    env = coach.Env(source=Line, args={"length": 20}, count=2)
    settings = {"steps": 1500, "heatup": coach.Steps(200), "evaluate_every": coach.Steps(1500)}
    return coach.Preset(env=env, levels={"top": top, "body": body}, **settings)


REWARDS = {"left": lambda before, after: -moved(before, after), "right": moved}


@pytest.mark.parametrize("agents", [{"left": TD3, "right": PPO}, TD3], ids=["each", "shared"])
def test_each_skill_learns_its_own_job(agents):
    preset = with_skills(agents, names=("left", "right"), rewards=REWARDS)
    result = coach.train(preset, eval_episodes=20)
    assert result.evaluation.success_rate >= 0.9
    health = {row["level"]: int(row["decisions"]) for row in rows(result.run, "levels.csv")}
    if isinstance(agents, dict):
        assert health["body.left"] + health["body.right"] == health["body"] == result.steps


def test_a_skill_gets_only_its_own_transitions_and_hands_back_when_it_is_done():
    scripts = {"left": lambda _: [-1], "right": lambda _: [7]}
    preset = with_skills(
        {name: coach.Scripted(function=script) for name, script in scripts.items()},
        until={"right": lambda seen: seen["achieved_goal"][:, 0] > 0},
    )
    slot = Slot(0, preset.env, preset.stack, describe(preset.env))
    block = slot.run(Job(0, 0, Phase.HEATUP, 200, 0, 0, [{}, {}])).transitions[1]
    left, right = (slot.stack.levels[1].controller.own_transitions(n, block) for n in scripts)
    assert left.size + right.size == block.size
    assert (set(left.action.ravel()), set(right.action.ravel())) == ({-1}, {1})  # clipped
    assert not (left.end & End.REACHED).any() and (right.end & End.REACHED).any()
    assert ((right.end & End.REACHED != 0) == (right.next_observation[:, 0] > 0)).all()


def test_each_agent_learns_its_part_of_a_dict_action():
    hands = spaces.Dict(
        a=spaces.Discrete(2, start=4), b=spaces.Box(2, 6, (1,)), c=spaces.Discrete(2)
    )
    agents = {"c": coach.Scripted(function=int), "b": TD3, "a": DQN}
    env = coach.Env(source=Match, args={"actions": hands}, count=2)
    preset = flat(env, agents, steps=2000, evaluate_every=coach.Steps(10**6))
    assert coach.train(preset, eval_episodes=10).evaluation.mean_return > 9


def test_each_part_sees_its_own_piece_of_the_mask():
    space = spaces.Dict(a=spaces.Discrete(2), b=spaces.Box(0, 1, (1,)), c=spaces.Discrete(3))
    spec = Spec("", spaces.Discrete(2), space, "action_mask")
    (composite,) = bind_levels({"x": coach.Level(agent={"a": DQN, "b": TD3, "c": DQN})}, spec)
    seen, nothing = np.tile(np.float32([0, 0, 1, 0, 0, 1]), (20, 1)), np.zeros((20, 0))
    action = composite.decide(seen, nothing, nothing, np.random.default_rng(0), heatup=True).action
    assert {tuple(row) for row in action[:, 1:]} == {(1, 2)}


def test_overrides_reach_one_agent_or_all():
    preset = with_skills({"left": TD3, "right": PPO})
    text = "levels.body.agent.discount=0.5; levels.body.agent.left.noise=0"
    left, right = resolve(preset, preset.env, text).levels["body"].agent.agents.values()
    assert (left.discount, right.discount, left.noise) == (0.5, 0.5, 0)


@pytest.mark.parametrize("action", [None, "left", 2, 0.5, [0, 1], np.nan])
def test_a_script_that_gives_no_action_is_named(action):
    def lost(observation):
        return action

    with pytest.raises(coach.InputError, match=r"Scripted function .*lost gave .* not an action"):
        coach.train(flat(Match, coach.Scripted(function=lost)))


def test_observations_and_actions_survive_their_rows():
    space = spaces.Dict(
        a=spaces.Tuple([spaces.Discrete(3, start=-1), spaces.Box(-1, 1, (2, 2))]),
        b=spaces.MultiDiscrete([2, 3], start=[5, -1]),
        c=spaces.Box(0, 255, (36, 36), np.uint8),
        seed=0,
    )
    layout, actions, value = (
        Spec("", space, space).observations,
        ActionLayout(space),
        space.sample(),
    )
    row = np.zeros(layout.width, layout.dtype)
    layout.encode(value, {}, row)
    np.testing.assert_equal(layout.decode(row), value)
    np.testing.assert_equal(actions.decode(actions.encode(value)), value)
    assert layout.decode(np.stack([row] * 3))["a"][1].shape == (3, 2, 2)
