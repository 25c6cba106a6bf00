"""A simulator that exists only once is lent to evaluations, and refused to all else."""

import copy
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from support import rows

import rl_coach_lite as coach

LENGTH = 10


class Rig(gymnasium.Env):
    """Episodes of `LENGTH` steps. It logs each opening and closing, and is open once at most."""

    observation_space = spaces.Box(0, LENGTH, (1,))
    action_space = spaces.Discrete(2)

    def __init__(self, exclusive=True):
        if exclusive and events()[-1:] == ["open"]:
            raise RuntimeError("the rig is busy")
        note("open")

    def reset(self, *, seed=None, options=None):
        self.t = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.t += 1
        return np.float32([self.t]), 1.0, self.t >= LENGTH, False, {}

    def close(self):
        note("close")


def note(event):
    with Path("rig.log").open("a") as file:
        print(event, file=file)


def events():
    return Path("rig.log").read_text().split() if Path("rig.log").exists() else []


def preset(env, **settings):
    """Each round of 25 steps ends in mid-episode, and is followed by an evaluation."""
    defaults = {
        "agent": coach.Scripted(function=lambda observation: 0),
        "steps": 100,
        "round_steps": 25,
        "evaluate_every": coach.Steps(25),
        "periodic_episodes": 1,
        "eval_episodes": 1,
    }
    return coach.Preset(env=env, **defaults | settings)


def lengths(result):
    return [int(row["length"]) for row in rows(result.run)]


@pytest.mark.parametrize("own_process", [False, True])
def test_a_declared_instance_is_opened_once_for_a_whole_run(own_process, caplog):
    env = coach.Env(source=Rig, single_instance=True, own_process=own_process)
    result = coach.train(preset(env))
    assert events() == ["open", "close"]
    assert lengths(result) == [LENGTH] * 8
    assert result.evaluation.mean_return == LENGTH
    assert not caplog.messages
    if not own_process:
        coach.evaluate(result, episodes=1)
        coach.rollout(result, coach.Rollouts(episodes=1))
        assert events() == ["open", "close"] * 3


def test_a_worker_lends_its_instance_to_evaluations():
    result = coach.train(preset(coach.Env(source=Rig, single_instance=True)), num_workers=1)
    assert lengths(result) == [LENGTH] * 8
    assert events() == ["open", "close"] * (len(events()) // 2)


def test_evaluations_by_hand_take_turns_too():
    env = coach.Env(source=Rig, single_instance=True)
    with coach.build(preset(env, evaluate_every=coach.Steps(1000)), experiment_name="a") as graph:
        graph.train_and_act(coach.Steps(25))
        assert graph.evaluate(episodes=2).mean_return == LENGTH
        graph.train_and_act(coach.Steps(25))
        assert graph.counters.episodes == 4  # the cut episode did not go on
        with pytest.raises(coach.InputError, match="only one instance"):
            coach.make_env(env)
    assert events() == ["open", "close"]


@pytest.mark.parametrize("kind", ["exclusive", "same object", "new wrappers"])
def test_an_undeclared_one_is_found_out(kind, caplog):
    rig = None if kind == "exclusive" else Rig(exclusive=False)
    factories = {
        "exclusive": Rig,
        "same object": lambda: rig,
        "new wrappers": lambda: gymnasium.wrappers.TimeLimit(rig, 50),
    }
    assert lengths(coach.train(preset(factories[kind]))) == [LENGTH] * 8
    (warning,) = caplog.messages
    assert "take turns" in warning and "env.single_instance=True" in warning
    for several in (
        preset(coach.Env(source=factories[kind], count=2)),
        preset(factories[kind], slots=2),
    ):
        with pytest.raises(coach.InputError, match="only one instance"):
            coach.train(several)
        assert events()[-1] == "close"


def test_an_object_that_the_factory_did_not_make_is_closed_only_at_the_end():
    rig = Rig()
    coach.train(preset(lambda: gymnasium.wrappers.TimeLimit(rig, 50)))
    assert events() == ["open", "close"]


def test_so_is_one_that_a_file_holds_and_a_later_runs_processes_leave_it_alone():
    Path("held_rig.py").write_text(
        f"from {__name__} import Rig\nRIG = Rig()\ndef connect():\n    return RIG\n"
    )
    coach.train(preset("held_rig.py:connect"))
    assert events() == ["open", "close"]
    coach.train(preset(coach.Env(source="CartPole-v1", own_process=True)))
    assert events() == ["open", "close"]


def test_a_factory_may_copy_an_object_that_exists(caplog):
    template = Rig(exclusive=False)
    coach.train(preset(coach.Env(source=lambda: copy.copy(template), count=2)))
    assert not caplog.messages


def test_one_in_a_process_of_its_own_is_found_out_too(caplog):
    assert lengths(coach.train(preset(coach.Env(source=Rig, own_process=True)))) == [LENGTH] * 8
    assert "cannot be opened twice (RuntimeError: the rig is busy)" in caplog.text


def test_what_needs_copies_is_refused_before_training():
    env = coach.Env(source=Rig, single_instance=True)
    with pytest.raises(coach.InputError, match="count must be 1"):
        env.replace(count=2)
    with pytest.raises(coach.InputError, match="single instance, and this run has 2 slots"):
        coach.train(preset(env), num_workers=2)
    with pytest.raises(coach.InputError, match="needs copies of Rig"):
        coach.train(preset(env, agent=coach.VineTRPO()))
    with pytest.raises(coach.InputError, match="needs copies of Rig"):
        coach.make_model(env, coach.WorldModel(kind="true"))
    assert events() == ["open", "close"]


def test_evaluations_that_cut_every_training_episode_are_warned_of(caplog):
    env = coach.Env(source=Rig, single_instance=True)
    coach.train(preset(env, steps=20, round_steps=5, evaluate_every=coach.Steps(5)))
    assert sum("Raise evaluate_every" in message for message in caplog.messages) == 1


def test_a_refused_environment_is_closed():
    class OutOfBounds(Rig):
        observation_space = spaces.Box(5, 6, (1,))

    with pytest.raises(coach.InputError, match="does not fit"):
        coach.train(preset(OutOfBounds))
    assert events() == ["open", "close"]
