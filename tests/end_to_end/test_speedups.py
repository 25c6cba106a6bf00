"""What makes a run fast must not change it: overlap, vector entry points, packing, the profile."""

import gc
import json
import os
import signal
import threading
import time
from unittest.mock import Mock

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.classic_control.cartpole import CartPoleEnv, CartPoleVectorEnv
from support import FEW, QUICK, TINY, flat, hierarchy, outcome, rows

import rl_coach_lite as coach
from rl_coach_lite.api.train import Stopped
from rl_coach_lite.cli.main import main
from rl_coach_lite.collection.runner import LocalRunner
from rl_coach_lite.collection.slot import Slot
from rl_coach_lite.core.jobs import Job, Phase
from rl_coach_lite.core.overlap import long_call, overlap
from rl_coach_lite.core.transitions import End
from rl_coach_lite.environments.batch import describe
from rl_coach_lite.graph import loop
from rl_coach_lite.memories.replay import ReplayMemory
from rl_coach_lite.networks import compiling
from rl_coach_lite.networks.fast_layers import FastConv2D, FastDense
from rl_coach_lite.networks.runtime import keras, tf

VECTOR = coach.Env(source="CartPole-v1", count=4, vector=True, max_episode_steps=15)
PPO = coach.ClippedPPO(**TINY, update_every=coach.Decisions(64), epochs=1)
PUSHES = {str(way): coach.Scripted(function=lambda _, way=way: way) for way in (0, 1)}
SKILLS = coach.Level(agent=PUSHES, directive=coach.Skill(), steps_limit=3)


class StopAt(coach.Listener):
    def on_round(self, counters):
        if counters.steps > 300:
            os.kill(os.getpid(), signal.SIGTERM)


def test_later_work_runs_on_this_thread_during_the_long_calls_of_earlier_work():
    last_has_begun = threading.Event()
    threads = []

    def waiting():
        assert long_call(last_has_begun.wait, 5)
        threads.append(threading.get_ident())

    def last():
        last_has_begun.set()
        threads.append(long_call(threading.get_ident))

    overlap([waiting, lambda: threads.append(threading.get_ident()), waiting, last])
    assert threads == [threading.get_ident()] * 4


def test_an_error_in_later_work_waits_for_the_long_call():
    finished = []

    def slow():
        time.sleep(0.1)
        finished.append(True)

    with pytest.raises(ZeroDivisionError):
        overlap([lambda: long_call(slow), lambda: 1 / 0])
    assert finished


def test_levels_that_learn_at_once_learn_what_they_would_in_turn(monkeypatch):
    def train():
        overrides = {"levels.*.agent.hidden": (8,), "heatup": coach.Steps(300)}
        return coach.train("FourRooms_HAC", steps=600, eval_episodes=0, overrides=overrides)

    at_once = train()
    monkeypatch.setattr(loop, "overlap", lambda pieces: [piece() for piece in pieces])
    assert outcome(at_once.run) == outcome(train().run)


@pytest.mark.parametrize(
    "env", [coach.Env(source="CartPole-v1", count=2), VECTOR], ids=["", "vector"]
)
def test_an_overlapped_run_is_the_same_in_turn_and_resumed_on_workers(env, monkeypatch):
    preset = coach.Preset(env=env, agent=PPO, steps=900, lag=1, slots=2, **QUICK)
    early, run_early = [], LocalRunner.run_early
    monkeypatch.setattr(LocalRunner, "run_early", lambda *a: early.append(run_early(*a)))
    overlapped = coach.train(preset)
    assert len(early) >= 6
    with pytest.raises(Stopped):
        coach.train(preset, experiment_name="run", listeners=[StopAt()])
    coach.train(preset, experiment_name="run", steps=600, num_workers=1)
    resumed = coach.train(preset, experiment_name="run")
    monkeypatch.setattr(LocalRunner, "run_early", lambda *_: None)
    assert outcome(overlapped.run) == outcome(resumed.run) == outcome(coach.train(preset).run)


def test_a_step_that_only_resets_is_recorded_at_no_level():
    top = coach.Level(agent=coach.DQN(**TINY))
    preset = coach.Preset(env=VECTOR, levels={"top": top, "skills": SKILLS}, steps=1)
    slot = Slot(0, VECTOR, preset.stack, describe(VECTOR))
    weights = slot.stack.top.controller.actor.network.initial(np.random.default_rng(0))
    result = slot.run(Job(0, 0, Phase.HEATUP, 200, 0, 0, [weights, {}]))
    upper, lower = result.transitions
    assert result.steps == 800 and 800 - lower.size in range(
        len(result.episodes) - 4, len(result.episodes) + 1
    )
    assert (lower.reward == 1).all() and (upper.reward == upper.span).all()
    lasts = np.flatnonzero(lower.end & End.EPISODE)
    assert len(lasts) == len(result.episodes) == np.count_nonzero(upper.end & End.EPISODE)
    assert all(e.total_reward == e.length <= 15 for e in result.episodes)
    assert max(e.length for e in result.episodes) == 15
    # Every recorded step follows the physics, and every episode begins near upright.
    moved = lower.observation[:, 0] + 0.02 * lower.observation[:, 1]
    np.testing.assert_allclose(lower.next_observation[:, 0], moved, atol=1e-6)
    firsts = lasts[~lower.newest()[lasts]] + 1
    assert abs(lower.observation[firsts]).max() <= 0.05
    fell = abs(lower.next_observation[lasts, 2]) > 0.2094
    assert fell.any() and (fell == (lower.end[lasts] & End.TERMINATED != 0)).all()


class SameStep(CartPoleVectorEnv):
    metadata = {"autoreset_mode": gymnasium.vector.AutoresetMode.SAME_STEP}  # noqa: RUF012


class Locked(CartPoleVectorEnv):
    def reset(self, **how):
        self.lock = threading.Lock()
        return super().reset(**how)


def registered(kind, monkeypatch):
    spec = gymnasium.envs.registration.EnvSpec(
        "Own-v0", gymnasium.spec("CartPole-v1").entry_point, vector_entry_point=kind
    )
    monkeypatch.setitem(gymnasium.registry, spec.id, spec)
    return {"source": spec.id}


REFUSED = {
    "Pendulum-v1 has none": lambda _: {"source": "Pendulum-v1"},
    "next-step autoreset": lambda patch: registered(SameStep, patch),
    "plain data": lambda patch: registered(Locked, patch),
    "cannot be built": lambda patch: registered(lambda num_envs: None, patch),
    "log_info works on single": lambda _: {"log_info": ("x",)},
    "registered id": lambda _: {"source": CartPoleVectorEnv},
}


@pytest.mark.parametrize("reason", REFUSED)
def test_a_vector_that_cannot_work_is_refused(reason, monkeypatch, tmp_path):
    with pytest.raises(coach.InputError, match=reason):
        env = VECTOR.replace(**REFUSED[reason](monkeypatch))
        coach.train(coach.Preset(env=env, agent=PPO, steps=9))
    assert not list(tmp_path.iterdir())


def test_a_vector_run_takes_another_limit_and_is_scored_on_a_class(caplog):
    preset = coach.Preset(env=VECTOR, agent=PPO, steps=64, **QUICK)
    coach.train(preset, experiment_name="run")
    run = coach.train(preset, experiment_name="run", steps=640, max_episode_steps=40).run
    assert "not an exact resume" in caplog.text
    assert max(int(row["length"]) for row in rows(run)) > 15
    assert coach.evaluate(run, env=CartPoleEnv, episodes=1).mean_return > 5


def test_nothing_is_traced_again_after_the_first_update(monkeypatch):
    traced = Mock(wraps=compiling.shared_program)
    monkeypatch.setattr(compiling, "shared_program", traced)
    run = coach.train(hierarchy(steps=1500)).run
    assert traced.call_count == 2
    assert all(int(r["updates"]) > 8 for r in rows(run, "levels.csv")[-2:])


def test_arrays_of_any_type_and_size_cross_a_compiled_call_whole():
    arrays = {
        "number": np.float32(2),
        "large": np.arange(2 * compiling.LARGE_ARRAY, dtype=np.float32).reshape(2, -1),
        "more": [np.ones((3, 0), np.float32), np.eye(3, dtype=bool), np.arange(4, dtype=np.uint8)],
        "small": np.float32([[1, 2], [3, 4]]),
        "frames": np.arange(120, dtype=np.uint8).reshape(2, 3, 4, 5).transpose(0, 2, 3, 1),
    }
    back = (identity := compiling.Compiled(lambda tensors: tensors))(arrays)
    with pytest.raises(coach.CoachError, match="other shapes"):
        identity(arrays | {"small": np.float32([1, 2, 3, 4, 5])})
    for ours, theirs in zip(*map(tf.nest.flatten, (arrays, back)), strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)
    in_another_order = arrays | {"frames": np.ascontiguousarray(arrays["frames"])}
    np.testing.assert_array_equal(identity(in_another_order)["frames"], arrays["frames"])


def test_the_dense_layer_has_the_gradient_of_a_product():
    rng = np.random.default_rng(0)
    shapes = [(3, 5), (5, 2), (4, 1), (12, 9)]
    xs, slopes = (
        [rng.normal(size=(7, n)).astype("f") for n in ns] for ns in zip(*shapes, strict=True)
    )
    layers = [FastDense(units) for _, units in shapes]
    for layer, x in zip(layers, xs, strict=True):
        layer.build(x.shape)

    def gradients(xs):
        with tf.GradientTape() as tape:
            outputs = [layer.call(x) for layer, x in zip(layers, xs, strict=True)]
        return tape.gradient(outputs, [layer.kernel.value for layer in layers], slopes)

    for found, x, slope in zip(compiling.Compiled(gradients)(xs), xs, slopes, strict=True):
        np.testing.assert_allclose(found, x.T @ slope, atol=1e-5)


@pytest.mark.parametrize(("size", "stride"), [(4, 2), (2, 3), (3, 1), (3, 2), (8, 4)])
def test_a_convolution_has_the_gradients_of_kerass_own(size, stride):
    rng, ours, stock = (
        np.random.default_rng(0),
        *(kind(3, size, stride, activation="relu") for kind in (FastConv2D, keras.layers.Conv2D)),
    )
    images = rng.normal(size=(2, 11, 8, 2)).astype("f")
    for layer in (ours, stock):
        layer.build(images.shape)
    stock.set_weights(ours.get_weights())

    def gradients(layer, images):
        with tf.GradientTape() as tape:
            tape.watch(images)
            loss = tf.reduce_sum(tf.sin(layer.call(images)))
        return tape.gradient(loss, [images, layer.kernel.value])

    found = compiling.Compiled(lambda images: gradients(ours, images))(images)
    for value, wanted in zip(found, gradients(stock, tf.constant(images)), strict=True):
        np.testing.assert_allclose(value, wanted, atol=1e-4)


def slow_pole():
    def wait(reward):
        time.sleep(0.004)
        return reward

    return gymnasium.wrappers.TransformReward(gymnasium.make("CartPole-v1"), wait)


@pytest.mark.parametrize("how", [{}, {"overrides": "lag=1"}, {"num_workers": 1}], ids=str)
def test_the_profile_finds_a_slow_environment_and_adds_up(how):
    began = time.monotonic()
    profile = coach.train(flat(slow_pole, PPO, steps=256), **how).profile
    assert sum(profile.values()) <= time.monotonic() - began
    assert profile["environment"] >= 256 * 0.004 > profile["acting"] > 0
    assert min(profile[part] for part in ("learning", "checkpoints", "evaluation")) > 0


def test_the_command_prints_the_profile(capsys):
    words = ["-p", "CartPole_ES", "--steps", "100", "--eval-episodes", "0", "--profile"]
    assert main(words) == 0
    names = [line.split()[0] for line in capsys.readouterr().out.splitlines()[2:]]
    assert {"environment", "acting", "learning", "transport", "checkpoints"} <= set(names)
    assert main([*words, "--json"]) == 0
    assert list(json.loads(capsys.readouterr().out)["profile"]) == names


def test_a_large_run_frees_the_replay_of_the_run_before_it():
    assert gc.isenabled()  # again, after TensorFlow's import
    agent = coach.DQN(**TINY, **FEW).replace(memory=coach.Replay(capacity=10**6))

    def replays():
        return [thing for thing in gc.get_objects() if type(thing) is ReplayMemory]

    of_other_tests = replays()  # held, so that none of these is freed meanwhile
    gc.disable()  # Python might not get round to it for ten runs
    try:
        for _ in range(2):
            coach.train(flat(agent=agent, steps=100))
        assert len(replays()) - len(of_other_tests) <= 1
    finally:
        gc.enable()
