"""What each setting declares about a change when a run is continued."""

from typing import Annotated

import pytest
from support import flat, hierarchy

import rl_coach_lite as coach
from rl_coach_lite.config.lookup import resolve
from rl_coach_lite.core.config_data import to_data
from rl_coach_lite.extending import FixedOnResume, WarnOnResume
from rl_coach_lite.runs.changes import check_changes


class Mine(coach.DQN):
    hidden: tuple[int, ...] = (4,)
    heads: Annotated[int, FixedOnResume("each has stored weights")] = 2
    bonus: Annotated[float, WarnOnResume("The critic has learned the old bonus.")] = 0.1


PRESETS = {
    "flat": flat(filters=[coach.ScaleReward(factor=2)]),
    "mine": flat(agent=Mine()),
    "recurrent": flat(agent=coach.ClippedPPO(recurrence=coach.GRU())),
    "levels": hierarchy(),
    "members": flat(agent={"a": coach.SAC(), "b": coach.TD3()}),
}


def changes(name, overrides, same_run=True):
    preset = PRESETS[name]
    return check_changes(to_data(preset), resolve(preset, preset.env, overrides), same_run)


@pytest.mark.parametrize(
    ("name", "overrides", "reason"),
    [
        ("flat", "agent.hidden=(8,8)", "shapes the stored networks"),
        ("flat", "agent.memory.prioritized=Prioritized()", "shapes the stored memory"),
        ("flat", "agent=SAC()", "were made for it"),
        ("flat", "filters=(ClipReward(),)", "were made for it"),
        ("flat", "env.count=2", "episodes"),
        ("mine", "agent.heads=3", "each has stored weights"),
        ("mine", "agent.hidden=5", "shapes the stored networks"),
        ("recurrent", "agent.recurrence.units=3", "shapes the stored networks"),
        ("recurrent", "agent.recurrence=LSTM()", "were made for it"),
        ("levels", "levels.driver.directive.offset_limit=2", "meaning"),
        ("members", "agent.b.ddpg=True", "shapes the stored networks"),
    ],
)
def test_a_change_that_the_state_cannot_survive_is_refused_with_its_reason(name, overrides, reason):
    for same_run in (True, False):
        with pytest.raises(coach.InputError, match=f"because .*{reason}") as raised:
            changes(name, overrides, same_run)
        networks_are_spared = "memory" in reason or "episodes" in reason
        assert ("--weights-only" in str(raised.value)) == networks_are_spared


@pytest.mark.parametrize(
    ("name", "overrides"),
    [
        ("flat", "agent.discount=0.5"),
        ("flat", "filters.0.factor=3"),
        ("mine", "agent.bonus=1"),
        ("levels", "levels.driver.directive.pay=distance"),
        ("levels", "levels.driver.directive.reward_share=0.5"),
        ("levels", "levels.driver.directive.tolerance=0.1"),
        ("levels", "levels.driver.steps_limit=7"),
        ("levels", "levels.navigator.transforms=()"),
    ],
)
def test_a_change_that_reinterprets_a_critic_is_warned_of(name, overrides):
    (change,) = changes(name, overrides)
    assert " learned " in change


def test_other_changes_are_only_named():
    assert changes("flat", "agent.batch_size=8") == ["agent.batch_size was 16 and is now 8"]
    assert changes("members", "agent.b.noise=0.5") == [
        "agent.agents.b.noise was 0.1 and is now 0.5"
    ]


def test_only_a_new_run_may_take_another_environment():
    with pytest.raises(coach.InputError, match=r"start a new run .* with -crd SOURCE"):
        changes("flat", "env.source=CartPole-v0")
    assert changes("flat", "env.source=CartPole-v0", same_run=False)
