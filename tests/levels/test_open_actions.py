"""Action boxes and subgoal ranges with one open side."""

import re

import numpy as np
import pytest
from gymnasium import spaces
from support import PPO, bind_tasks, flat
from toys import Match

import rl_coach_lite as coach
from rl_coach_lite.environments.spec import Spec
from rl_coach_lite.filters.statistics import Statistics

SEEN = spaces.Box(0, 1, (1,))
LOW = np.float32([10, -np.inf, -np.inf, 2, 0])
HIGH = np.float32([np.inf, -5, np.inf, 6, 3e38])


def task_for(actions, agent, **level):
    (task,) = bind_tasks({"only": coach.Level(agent=agent, **level)}, Spec("", SEEN, actions))
    return task


def explored(task):
    """What the agent's -1 and 1 stand for."""
    ones = np.ones((1, task.actions.width), np.float32)
    return task.scaling.from_agent(-ones)[0].tolist(), task.scaling.from_agent(ones)[0].tolist()


def test_the_range_starts_at_the_only_bound():
    task = task_for(spaces.Box(LOW, HIGH), coach.ClippedPPO())
    assert explored(task) == ([10, -7, -1, 2, 0], [12, -5, 1, 6, 2])
    assert (
        task.scaling.clipped(task.scaling.from_agent(np.full((1, 5), 9)))[0, 0] == 20
    )  # it can go on from there


def test_also_inside_a_dict_beside_choices():
    order = spaces.Tuple([spaces.Discrete(3), spaces.Box(10, np.inf, (1,))])
    task = task_for(spaces.Dict(order=order), coach.ClippedPPO())
    assert explored(task) == ([10, -1], [12, 1])


def test_a_range_outside_the_bounds_is_warned_of(caplog):
    task_for(spaces.Box(LOW, HIGH), coach.ClippedPPO()).warn_of_clipped_actions()
    assert not caplog.messages
    around_zero = task_for(spaces.Box(LOW, HIGH), coach.ClippedPPO(start_at_bound=False))
    assert explored(around_zero) == ([-1, -1, -1, 2, -1], [1, 1, 1, 6, 1])
    around_zero.warn_of_clipped_actions()
    assert "from -1 to 1, but its bounds are 10 and inf" in caplog.text


def test_a_run_gives_that_warning_once(caplog):
    env = coach.Env(source=Match, args={"actions": spaces.Box(10, 20, (1,))})
    outside = [coach.RescaleAction(low=-1, high=1)]
    coach.train(flat(env, PPO, filters=outside, steps=1, heatup=coach.Steps(10**6)))
    assert caplog.text.count("nearly every action is clipped") == 1


def test_the_advice_to_an_agent_that_needs_bounds_works():
    with pytest.raises(coach.InputError, match="bounded actions") as refusal:
        task_for(spaces.Box(LOW, HIGH), coach.SAC())
    filters = eval(re.search(r"filters=(\[.*\])", str(refusal.value))[1], vars(coach))
    task = task_for(spaces.Box(LOW, HIGH), coach.SAC(), filters=filters)
    assert explored(task) == ([10, -7, -1, 2, 0], [12, -5, 1, 6, 2])


@pytest.mark.parametrize(("reached", "highest"), [([], 12), ([0, 5], 12), ([0, 30], 30)])
def test_subgoals_go_from_their_bound_to_what_has_been_reached(reached, highest):
    subgoal = coach.AbsoluteGoal(achieved="[:1]", tolerance=1, low=10)
    levels = {
        "top": coach.Level(agent=coach.TD3()),
        "bottom": coach.Level(agent=coach.TD3(), directive=subgoal, steps_limit=5),
    }
    top, _ = bind_tasks(levels, Spec("", spaces.Box(-np.inf, np.inf, (1,)), SEEN))
    if reached:
        top.merge({"filter/reach": Statistics.of(np.array(reached)[:, None])})
    assert explored(top) == ([10], [highest])
    assert top.scaling.clipped(np.float32([[11], [0]])).tolist() == [[11], [10]]
