"""Settings that can never learn, or cannot fit in memory, are named before training."""

import re

import pytest
from support import FEW, TINY, flat, hierarchy

import rl_coach_lite as coach
from rl_coach_lite.api.inspect import inspect
from rl_coach_lite.config.lookup import find_preset, resolve
from rl_coach_lite.environments.batch import describe
from rl_coach_lite.levels.binding import bind_levels
from rl_coach_lite.runs import limits
from rl_coach_lite.runs.feasibility import check_feasible


@pytest.fixture(autouse=True)
def eight_gigabytes(monkeypatch):
    monkeypatch.setattr(limits, "memory", lambda: 8 * 2**30)


def check(name, overrides):
    preset = find_preset(name).preset
    preset = resolve(preset, preset.env, overrides)
    spec = describe(preset.env)
    return check_feasible(bind_levels(preset.stack, spec), spec, preset)


@pytest.mark.parametrize(
    ("name", "overrides", "said"),
    [
        ("CartPole_DQN", "steps=2k; agent.batch_size=5000", "batch_size of 5,000 .* run's"),
        ("Pendulum_SAC", "steps=9M; agent.batch_size=1100k", "1,000,000 transitions"),
        ("CartPole_DQN", "steps=2k; heatup=2k", "heatup of 2,000 steps"),
        ("CartPole_DQN", "steps=2k; heatup=Episodes(3000)", "heatup of 3,000 episodes"),
        ("CartPole_TRPO", "steps=1k; round_steps=100", "update_every"),
        ("CartPole_DQN", "steps=3k; heatup=2k; round_steps=50; agent.update_every=1500", "1,000"),
        ("FourRooms_HAC", "levels.navigator.agent.update_every=9M", "'navigator' will not learn"),
        ("CartPole_TRPO", "steps=100", "One round is longer .* update_every"),
    ],
)
def test_what_cannot_learn_is_warned_of(name, overrides, said, caplog):
    check(name, overrides)
    (warning,) = [record.getMessage() for record in caplog.records]
    assert re.search(said, warning)


@pytest.mark.parametrize(
    ("name", "overrides"),
    [
        ("CartPole_DQN", "steps=1100; heatup=1k; round_steps=100; agent.update_every=100"),
        ("CartPole_ClippedPPO", "agent.batch_size=1e9"),
        ("CartPole_ES", "steps=10"),
        ("FourRooms_HAC", ""),
    ],
)
def test_what_can_learn_gets_no_word(name, overrides, caplog):
    assert not check(name, overrides) and not caplog.records


@pytest.mark.parametrize(
    ("name", "overrides", "setting"),
    [
        ("CartPole_DQN", "agent.batch_size=1e9", "batch_size"),
        ("CartPole_DQN", "agent.updates=1e9", "updates"),
        ("CartPole_DQN", "round_steps=1e9", "round_steps"),
        ("CartPole_ClippedPPO", "agent.update_every=1e9", "update_every"),
        ("CartPole_ClippedPPO", "agent.epochs=1e8", "epochs"),
        ("CartPole_BC", "agent.updates=1e8", "updates"),
        ("CartPole_ES", "agent.table_size=1e10", "table_size"),
    ],
)
def test_what_cannot_fit_is_refused(name, overrides, setting):
    with pytest.raises(coach.InputError, match=f"Most of it is for .*`{setting}`"):
        check(name, overrides)


def test_an_upper_level_that_decided_too_seldom_is_named_at_the_end(caplog):
    top = coach.TD3(ddpg=True, **TINY, updates=4, update_every=coach.Decisions(90))
    coach.train(hierarchy(top, steps=160, eval_episodes=0))
    (warning,) = [record.getMessage() for record in caplog.records if record.levelname == "WARNING"]
    assert "'navigator' has not learned" in warning


def test_the_advice_on_a_refused_change_can_be_followed():
    run = coach.train(flat(), steps=32, experiment_name="run").run
    changed = flat(agent=coach.DQN(**TINY, **FEW, memory=coach.Replay(n_step=2)), steps=32)
    with pytest.raises(coach.InputError, match=r"a name \(-e\) .* -crd SOURCE --weights-only"):
        coach.train(changed, experiment_name="run")
    new = coach.train(changed, experiment_name="new", restore=run, weights_only=True).run
    assert (
        inspect(new)["levels"][0]["weights_sha256"] == inspect(run)["levels"][0]["weights_sha256"]
    )
