"""A run that is driven step by step is the run that `train` makes."""

import inspect
import os
import random
import signal

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from manual import linear, run_sample, samples, unlearned
from support import At, outcome
from threadpoolctl import threadpool_info, threadpool_limits

import rl_coach_lite as coach
from rl_coach_lite import Episodes, Steps
from rl_coach_lite.api.inspect import inspect as inspect_run


def drive_unevenly(graph):
    graph.train_and_act(Steps(1))
    graph.heatup()
    while not graph.should_stop():
        graph.train_and_act(Steps(37))
        graph.evaluate(episodes=1, seed=graph.counters.steps)
        np.random.random()
        graph.train_and_act(Episodes(1))
        graph.save_checkpoint()


def test_build_takes_the_arguments_of_train():
    assert inspect.signature(coach.build).parameters == inspect.signature(coach.train).parameters


@pytest.mark.parametrize(
    ("settings", "workers"),
    [({}, 0), ({"lag": 1, "heatup": Episodes(2)}, 0), ({"lag": 1, "slots": 2}, 1)],
)
def test_any_cut_gives_the_run_of_train(settings, workers):
    preset = linear(**settings)
    whole = coach.train(preset)
    with coach.build(preset, num_workers=workers) as graph:
        drive_unevenly(graph)
        assert graph.evaluate() == whole.evaluation
    assert outcome(graph.run) == outcome(whole.run)


@pytest.mark.parametrize("lag", [0, 2])
def test_heatup_ends_where_learning_begins_and_amounts_are_rounded_up(lag):
    with coach.build(linear(lag=lag)) as graph:
        level = graph.level_managers["agent"]
        graph.heatup()
        graph.heatup()
        assert (graph.counters.steps, level.updates) == (48, 0)
        graph.train_and_act(Steps(0))
        graph.train_and_act(65)
        assert graph.counters.steps == 48 + 80
        assert level.updates > 0
        episodes = graph.counters.episodes
        graph.train_and_act(Episodes(2))
        assert graph.counters.episodes == episodes + 2
        graph.train_and_act(Steps(10**6))
        assert graph.counters.steps == 320
        assert graph.should_stop()


def test_leaving_the_block_stores_a_checkpoint_even_after_an_error_of_the_users():
    preset = linear()
    with pytest.raises(ZeroDivisionError), coach.build(preset, experiment_name="a") as graph:
        graph.train_and_act(Steps(100))
        raise ZeroDivisionError
    assert inspect_run(graph.run)["steps"] == 112
    with pytest.raises(coach.CoachError, match="is closed"):
        graph.improve()
    with coach.build(preset, experiment_name="a") as graph:
        assert graph.counters.steps == 112
        graph.improve()
    assert outcome(graph.run) == outcome(coach.train(preset).run)


@pytest.mark.parametrize("workers", [0, 1])
def test_a_run_goes_on_after_ctrl_c(workers):
    preset = linear(lag=1)
    ctrl_c = At(160, lambda: os.kill(os.getpid(), signal.SIGINT))
    with coach.build(preset, listeners=[ctrl_c], num_workers=workers) as graph:
        with pytest.raises(KeyboardInterrupt):
            graph.improve()
        assert inspect_run(graph.run)["steps"] == 160
        graph.evaluate()
        graph.improve()
    assert outcome(graph.run) == outcome(coach.train(preset).run)


def process_state():
    threads = [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]
    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
    return threads, handlers, random.getstate(), np.random.get_state()[1].tolist()


def test_between_calls_the_process_is_the_users(request):
    earlier = signal.signal(signal.SIGTERM, lambda number, frame: None)
    request.addfinalizer(lambda: signal.signal(signal.SIGTERM, earlier))
    preset = linear(steps=64)
    coach.train(preset)  # loads every library that has a BLAS
    with threadpool_limits(2, "blas"):
        before = process_state()
        coach.train(preset)
        assert process_state() == before
        with coach.build(preset) as graph:
            for call in (graph.heatup, graph.improve, graph.evaluate, graph.save_checkpoint):
                assert process_state() == before
                call()
        assert process_state() == before


def test_a_listener_can_end_the_run():
    class Enough(coach.Listener):
        def should_stop(self):
            return True

    with coach.build(linear(), listeners=[Enough()]) as graph:
        graph.train_and_act(Steps(100))
        assert graph.should_stop()
        assert graph.counters.steps == 16


def test_wrong_arguments_leave_the_run_usable():
    with coach.build(linear()) as graph:
        for amount in (coach.Decisions(5), -1, 2.5, "10"):
            with pytest.raises(coach.InputError, match="takes Steps"):
                graph.train_and_act(amount)
        with pytest.raises(coach.InputError, match="at least 1"):
            graph.evaluate(episodes=0)
        graph.improve()


def test_a_level_manager_has_its_agent_its_savers_and_an_environment():
    preset = unlearned(steps=64)
    with coach.build(preset) as graph:
        assert list(graph.level_managers) == ["navigator", "driver"]
        driver = graph.level_managers["driver"]
        assert isinstance(driver, coach.LevelManager)
        assert driver.agent == preset.levels["driver"].agent
        assert driver.savers["policy"].state().keys() == driver.weights.keys()
        view = driver.as_env()
        check_env(view, skip_render_check=True)
        view.reset(seed=0)
        assert 1 <= view.step(view.action_space.sample())[4]["duration"] <= 5


def test_the_manuals_loop_and_level_view():
    loop, view = samples("stepwise.md")
    small = {
        '"FourRooms_HAC", steps=20_000': "preset, steps=64",
        "Steps(5000)": "Steps(32)",
        "episodes=10": "episodes=1",
    }
    graph = run_sample(loop, small, preset=unlearned())["graph"]
    assert inspect_run("experiments/rooms")["steps"] == 64
    assert run_sample(view, {}, graph=graph)["info"]["duration"] >= 1
