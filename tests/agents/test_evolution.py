"""Evolution strategies. Nothing here needs a gradient."""

import itertools
import os
import subprocess
import sys
import time

import numpy as np
import pytest
from gymnasium.envs.classic_control import PendulumEnv
from support import QUICK
from test_trpo import slot_for
from toys import Masked

import rl_coach_lite as coach
from rl_coach_lite.agents.evolution.agent import centered_ranks
from rl_coach_lite.agents.evolution.noise import noise_table
from rl_coach_lite.agents.evolution.perturbations import layout_of
from rl_coach_lite.core.jobs import Job, Phase
from rl_coach_lite.filters.statistics import Statistics
from rl_coach_lite.levels.task import LevelTask
from rl_coach_lite.networks.numpy_network import NumpyNetwork
from rl_coach_lite.runs.trained import Trained

ES = coach.EvolutionStrategies(hidden=(6,), pairs=3, table_size=5000, noise_std=0.3)
PENDULUM = coach.Env(source="Pendulum-v1", max_episode_steps=8, count=6)


def one_job(env, agent):
    slot, task = slot_for(env, agent)
    learner = agent.learner(task, np.random.default_rng(0))
    job = Job(0, 0, Phase.TRAIN, 0, 1, 0, [learner.weights], learner.request_rollouts(1)[0])
    return slot, job, agent.policy_network(task)


def test_ranks_are_centred_and_ties_share_theirs():
    assert centered_ranks(np.array([[7, 1], [7, 90], [3, 7]])) == pytest.approx(
        np.array([[0.1, -0.5], [0.1, 0.5], [-0.3, 0.1]])
    )
    assert not centered_ranks(np.full((2, 2), 500)).any()


def test_processes_map_the_same_file_of_noise():
    table = noise_table(5000)
    script = f"import {noise_table.__module__} as m; m.noise_table(5000); "
    script += "print(open('/proc/self/maps').read())"
    maps = subprocess.check_output([sys.executable, "-c", script], text=True)
    (line,) = (line.split() for line in maps.splitlines() if str(table.path) in line)
    assert line[1] == "r--s" and int(line[4]) == os.stat(table.path).st_ino
    assert abs(table.values.mean()) < 0.05 and abs(table.values.std() - 1) < 0.05


def test_a_job_gives_the_returns_of_mirrored_policies_played_one_by_one(monkeypatch):
    agent, batches = ES.replace(action_noise=0, eval_prob=1), []
    slot, job, network = one_job(PENDULUM, agent)
    play = slot.batch.play
    monkeypatch.setattr(
        slot.batch, "play", lambda starts, length: (batches.append(starts), play(starts, length))
    )
    result, (weights,) = slot.run(job), job.weights
    found, flat, env = (
        result.findings,
        layout_of(network, weights),
        coach.make_env(PENDULUM),
    )
    assert [len(starts) for starts in batches] == [6, 3] and result.steps == 9 * 8
    assert set(found) == {"indices", "returns", "lengths", "unperturbed", "statistics"}
    assert not any(result.transitions) and (found["lengths"] == 8).all()

    def score(offset, start):
        forward = NumpyNetwork(network, flat.unflatten(flat.flatten(weights) + offset))
        seen, total = env.reset(seed=start.seed)[0], 0
        for _ in range(8):
            seen, reward, *_ = env.step(2 * forward((seen[None],))[0])
            total += reward
        return total

    noise = 0.3 * noise_table(5000).slices(found["indices"], flat.size)
    expected = [
        [score(s * e, start) for s in (1, -1)]
        for e, start in zip(noise, batches[0][::2], strict=True)
    ]
    assert found["returns"] == pytest.approx(np.array(expected), rel=1e-4)
    assert found["unperturbed"] == pytest.approx(
        [score(0, start) for start in batches[1]], rel=1e-4
    )


def test_a_timed_job_adds_pairs_and_other_noise_is_refused(monkeypatch):
    slot, job, _ = one_job(PENDULUM, ES.replace(min_task_runtime=2.5))
    monkeypatch.setattr(time, "monotonic", itertools.count().__next__)
    assert slot.run(job).findings["returns"].shape == (9, 2)
    with pytest.raises(coach.CoachError, match="differs from the trainer's"):
        slot.run(job._replace(question={"table": "other"}))


@pytest.mark.parametrize("chance", [1, 0.5])
def test_the_filter_merged_from_deltas_equals_one_pass(monkeypatch, chance):
    seen, measure = [], LevelTask.measure
    monkeypatch.setattr(
        LevelTask,
        "measure",
        lambda task, block: (seen.append(block.observation), measure(task, block))[1],
    )
    agent, filters = (
        ES.replace(filter_update_prob=chance, eval_prob=0),
        [coach.NormalizeObservation()],
    )
    preset = coach.Preset(env=PENDULUM, agent=agent, filters=filters, slots=3, steps=720, **QUICK)
    table = Trained(coach.train(preset).run, None).weights[0]["filter/inputs"]
    assert table == pytest.approx(Statistics.of(np.concatenate(seen)).table)
    assert table[0, 0] == 720 if chance == 1 else 240 < table[0, 0] < 480


def test_it_learns_with_a_mask():
    agent = ES.replace(pairs=10, learning_rate=0.03, noise_std=0.1)
    preset = coach.Preset(env=coach.Env(source=Masked, count=20), agent=agent, steps=8000, **QUICK)
    assert coach.train(preset).evaluation.mean_return > 8.5


def test_an_endless_episode_is_cut_off(caplog):
    slot, job, _ = one_job(
        PENDULUM.replace(source=PendulumEnv, max_episode_steps=None, evaluation_limit=5), ES
    )
    assert (slot.run(job).findings["lengths"] == 5).all() and "cut off after 5" in caplog.text
