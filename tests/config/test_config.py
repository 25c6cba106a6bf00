"""Presets as values: overrides, files, and their form as data."""

import json
from pathlib import Path

import pytest
from logged import play, save, walks
from support import flat, hierarchy
from toys import Line

import rl_coach_lite as coach
from rl_coach_lite.config.lookup import (
    buildable,
    find_preset,
    preset_names,
    rebuild,
    resolve,
    with_environment,
)
from rl_coach_lite.config.values import parse_count, parse_value
from rl_coach_lite.core.config_data import to_data
from rl_coach_lite.environments.batch import describe
from rl_coach_lite.filters.filters import Filter
from rl_coach_lite.levels.binding import bind_levels
from rl_coach_lite.runs.data import open_data


def changed(preset, text):
    return resolve(preset, preset.env, text)


@pytest.mark.parametrize("name", preset_names())
def test_a_preset_survives_json(name):
    found = find_preset(name.swapcase())
    assert rebuild(json.loads(json.dumps(to_data(found.preset))), found.preset) == found.preset
    # Atari is too long to be scored, and the score of a preset for logs depends on the logs.
    assert found.summary
    assert found.preset.mark or name.startswith("Atari_") or found.preset.steps == 0


@pytest.mark.parametrize("name", preset_names())
def test_a_stored_preset_fits_its_task_without_being_named_again(name):
    stored = rebuild(to_data(find_preset(name).preset), None)
    if stored.env.is_given:
        spec = describe(buildable(stored.env, None, None))
    else:
        logs = save("logs.npz", walks() if stored.levels else play(episodes=1))
        spec = open_data(stored.replace(data=logs), None).spec
    levels = bind_levels(stored.stack, spec)
    assert [level.name for level in levels] == list(stored.stack)


def test_overrides_mirror_the_preset():
    preset = changed(
        hierarchy(),
        " levels.*.agent.discount = 0.5; levels.driver.steps_limit=7;levels.driver.agent.hidden=32;"
        "levels.navigator.transforms.1.rate=0; heatup=1k; env.args.name='a;b'; "
        "levels.driver.agent.noise=Linear(start=1, end=0, steps=1e3); env.snapshots=false;",
    )
    navigator, driver = preset.levels.values()
    assert navigator.agent.discount == driver.agent.discount == 0.5
    assert (driver.steps_limit, driver.agent.hidden, navigator.agent.hidden) == (7, (32,), (8,))
    assert navigator.transforms[1].rate == 0 and driver.agent.noise.at(500) == 0.5
    assert (preset.heatup, preset.env.snapshots) == (coach.Steps(1000), False)
    assert preset.env.args == {"name": "a;b"}
    assert changed(flat(), "levels.*.agent.discount=0.5").agent.discount == 0.5


def test_settings_that_depend_on_each_other_change_together():
    preset = flat(agent=coach.TD3())
    assert changed(preset, "agent.policy_delay=3; agent.updates=9").agent.policy_delay == 3


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("agent.learnig_rate=1", "Did you mean 'agent.learning_rate'"),
        ("learning_rate=1", "Did you mean 'agent.learning_rate'"),
        ("agent.discount=1.5", "discount cannot be 1.5: should be less than or equal to 1"),
        ("agent.learning_rate=nan", "learning_rate cannot be"),
        ("agent.learning_rate=0,001", "cannot be read"),
        ("agent.hidden=[8,0]", "greater than 0"),
        ("agent.discount", "name=value"),
        ("steps.x=1", "steps is 400"),
        ("steps=true", "steps cannot be True"),
        ("agent=open('made', 'w')", "Unknown part 'open'"),
        ("agent=Steps(__import__('os').mkdir('made'))", "cannot be read"),
    ],
)
def test_a_bad_override_names_its_cause_and_runs_nothing(text, said):
    with pytest.raises(coach.InputError, match=said):
        changed(flat(), text)
    assert not Path("made").exists()


def test_values_as_people_type_them():
    assert {parse_count(text) for text in ("1e6", "1_000_000", "1000k", "1M")} == {10**6}
    typed = ["4x4", "True", "none", "[1, a]", "1e-3", "a/b c.xml", "'10'"]
    assert [*map(parse_value, typed)] == ["4x4", True, None, [1, "a"], 0.001, "a/b c.xml", "10"]


def test_another_environment_gets_neither_the_presets_arguments_nor_its_mark():
    preset = flat(coach.Env(source="A-v0", args={"x": 1}, count=3), mark=coach.Mark(mean_return=1))
    other = resolve(preset, with_environment(preset.env, "B-v0", {"y": 2}, None), ())
    assert (other.env.args, other.env.count, other.mark) == ({"y": 2}, 3, None)


def test_a_preset_file_saved_on_windows_gives_the_same_preset(tmp_path):
    text = (
        '"""Café."""\nfrom rl_coach_lite import *\npreset = Preset(env="A", agent=DQN(), steps=5)\n'
    )
    (tmp_path / "plain.py").write_text(text, encoding="utf-8")
    (tmp_path / "my préset.py").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert find_preset("my préset.py").preset == find_preset("plain.py").preset


class Double(Filter):
    def reward(self, reward):
        return 2 * reward


def test_stored_configs_name_the_users_code_and_never_load_it():
    own = flat(Line, filters=[Double()])
    data = json.loads(json.dumps(to_data(own)))
    assert rebuild(data, own) == own
    with pytest.raises(coach.InputError, match="your own code, 'Double'"):
        rebuild(data, None)
    for source in (Line, "toys:Line", "toys.py:Line"):
        stored = rebuild(to_data(flat(source)), None).env
        with pytest.raises(coach.InputError, match=r"Line.*Name it again"):
            buildable(stored, None, None)
        assert buildable(stored, own, None).source is Line


TD3 = coach.TD3()
BELOW = coach.Level(agent=TD3, directive=coach.AbsoluteGoal(), steps_limit=5)


@pytest.mark.parametrize(
    ("make", "said"),
    [
        (lambda: {"a": BELOW}, "no level above"),
        (lambda: {"a": coach.Level(agent=TD3), "b": coach.Level(agent=TD3)}, "needs a directive"),
        (
            lambda: {"a": coach.Level(agent=TD3), "b": BELOW.replace(steps_limit=None)},
            "steps_limit",
        ),
        (
            lambda: coach.Level(agent=coach.ClippedPPO(), transforms=[coach.Hindsight()]),
            "own latest",
        ),
        (lambda: coach.TD3(hiden=(3,)), "Did you mean 'hidden'"),
    ],
)
def test_a_stack_that_cannot_work_is_refused(make, said):
    with pytest.raises(coach.InputError, match=said):
        coach.Preset(env="FourRooms-v0", levels=make(), steps=1)


def test_arguments_of_any_plain_kind_are_stored_and_each_instance_gets_its_own():
    args = {"pay": {0: 1.0, (1, 2): [3]}, "file": Path("a b"), "start": [0]}
    preset = flat(coach.Env(source="A", args=args))
    preset.env.args_for(0)["start"][0] = 1
    stored = buildable(rebuild(json.loads(json.dumps(to_data(preset))), None).env, None, None)
    assert stored.args == {**args, "start": [0]}


def test_the_readme_shows_the_real_preset():
    root = Path(__file__).parents[2]
    assert (root / "presets/FourRooms_HAC.py").read_text() in (root / "README.md").read_text(
        "utf-8"
    )
