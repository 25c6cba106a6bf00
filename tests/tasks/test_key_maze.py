"""KeyMaze-v0: its doors need their keys, and only its goal is rewarded."""

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import rl_coach_lite as coach
from rl_coach_lite.tasks.key_layout import KeyLayout
from rl_coach_lite.tasks.key_maze import THREE_KEYS

LEFT, RIGHT = np.array([-1, 0]), np.array([1, 0])


def within_reach(layout, held):
    """The characters of the cells that the start leads to, with some keys."""
    seen, todo = set(), [tuple(layout.centres("S")[0])]
    while todo:
        x, y = spot = todo.pop()
        cell = layout.cell(x, y)
        if spot not in seen and cell != "#" and (cell not in "ABC" or cell.lower() in held):
            seen.add(spot)
            todo += [(x + 1, y), (x - 1, y), (x, y + 1), (x, y - 1)]
    return {layout.cell(*spot) for spot in seen}


def test_each_key_is_behind_the_previous_door():
    layout = KeyLayout(THREE_KEYS)
    found = [within_reach(layout, held) & set("abcG") for held in ("", "a", "ab", "abc")]
    assert found == [set("a"), set("ab"), set("abc"), set("abcG")]


def test_a_door_is_a_wall_until_its_key_is_held_and_only_the_goal_is_rewarded():
    env = gymnasium.make("KeyMaze-v0", layout="a.SA.G")
    env.reset(seed=0)
    steps = [env.step(RIGHT) for _ in range(50)]
    assert 2.9 < steps[-1][0]["achieved_goal"][0] < 3
    steps += [env.step(LEFT) for _ in range(50)]
    assert steps[-1][0]["situation"].tolist() == [1]
    while not steps[-1][2] and len(steps) < 200:
        steps.append(env.step(RIGHT))
    assert sum(step[1] for step in steps) == steps[-1][1] == 1 and steps[-1][4]["is_success"]
    assert env.reset()[0]["situation"].tolist() == [0]


def test_it_passes_check_env_and_draws_a_door_until_it_opens():
    env = gymnasium.make("KeyMaze-v0", layout="aSAG", render_mode="rgb_array").unwrapped
    check_env(env)
    column, row = map(int, env.goal_to_pixel(np.array([2.5, 0.5])))
    env.reset(seed=0)
    closed = env.render()[row, column]
    for _ in range(30):
        env.step(LEFT)
    assert closed.std() > 0 == env.render()[row, column].std()


def test_a_snapshot_holds_the_keys():
    env, copy = (
        coach.make_env(coach.Env(source="KeyMaze-v0", args={"layout": "aSAG"})) for _ in "ab"
    )
    env.reset(seed=0)
    for _ in range(30):
        env.step(LEFT)
    assert copy.restore(env.snapshot())["situation"].tolist() == [1]
    np.testing.assert_equal(env.step(RIGHT)[:4], copy.step(RIGHT)[:4])


@pytest.mark.parametrize(
    "layout, cause",
    [
        ("SaG/..", "equally long"),
        ("SaG?", "'\\?'"),
        ("Sa.", "a goal"),
        ("SaBG", "its key 'b'"),
        ([[1, 0]], "rows of text"),
    ],
)
def test_a_bad_layout_is_refused(layout, cause):
    with pytest.raises(coach.InputError, match=cause):
        KeyLayout(layout)
