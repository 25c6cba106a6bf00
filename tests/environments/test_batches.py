"""Batches give what single environments give, and roll out whole episodes."""

import time
from contextlib import closing
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from snapshot_envs import Walk
from toys import Match

import rl_coach_lite as coach
from rl_coach_lite.core.transitions import End
from rl_coach_lite.environments.batch import Batch, describe


@pytest.mark.parametrize("own_process", [False, True])
def test_a_batch_equals_single_environments_with_actions_out_of_range(own_process):
    env = coach.Env(source=Walk, max_episode_steps=7, own_process=own_process)  # it does not clip
    singles = [gymnasium.wrappers.TimeLimit(Walk(), 7) for _ in range(2)]
    seeds, ours = iter(range(99)), iter(range(99))
    with closing(Batch(env, describe(env.replace(own_process=False)), range(2), True)) as batch:
        batch.begin(ours.__next__)
        batch.reset()
        expected = [single.reset(seed=next(seeds))[0] for single in singles]
        for actions in np.random.default_rng(0).uniform(-3, 3, (20, 2, 2)).astype(np.float32):
            assert np.array_equal(batch.observation, np.float32(expected))
            batch.send(None, actions, None)
            got = batch.receive(None)
            for row, single in enumerate(singles):
                after, reward, _, over, _ = single.step(actions[row].clip(-1, 1))
                assert np.array_equal(batch.next_observation[row], np.float32(after))
                assert (got.reward[row], got.end[row]) == (reward, End.TRUNCATED * over)
                expected[row] = single.reset(seed=next(seeds))[0] if over else after


class Meets(Match):
    """Its step has a reward only if the other instance's is under way too."""

    def __init__(self, name=0):
        super().__init__()
        self.name = name

    def step(self, action):
        Path(f"in{self.name}").touch()
        deadline = time.monotonic() + 20
        while len(list(Path().glob("in*"))) < 2 and time.monotonic() < deadline:
            time.sleep(0.01)
        return 0, float(time.monotonic() < deadline), False, False, {}


def test_external_environments_step_at_the_same_time():
    env = coach.Env(source=Meets, args={"name": coach.PerSlot(first=0)}, own_process=True)
    with closing(Batch(env, describe(coach.Env(source=Match)), range(2), True)) as batch:
        batch.begin(lambda: 0)
        batch.reset()
        batch.send(None, np.zeros((2, 1), np.float32), None)
        assert batch.receive(None).reward.tolist() == [1, 1]


@pytest.fixture(scope="module")
def swinger(tmp_path_factory):
    levels = {
        "top": coach.Level(agent=coach.Scripted(function=lambda seen: 0)),
        "low": coach.Level(
            agent={"push": coach.Scripted(function=lambda seen: [5 * seen[2]])},
            directive=coach.Skill(),
            steps_limit=4,
        ),
    }
    env = coach.Env(source="Pendulum-v1", max_episode_steps=10, count=3)
    preset = coach.Preset(env=env, levels=levels, steps=3, round_steps=3, eval_episodes=0)
    return coach.train(preset, experiment_path=tmp_path_factory.mktemp("swinger")).run, preset


@pytest.mark.parametrize(
    ("amount", "lengths"),
    [
        ({"samples": 31}, [10] * 6),
        ({"episodes": 4}, [10] * 4),
        ({"samples": 999, "episodes": 2}, [10] * 2),
        ({"samples": 18, "episodes": 9, "length": 6}, [6] * 3),
    ],
)
def test_rollouts_stop_at_so_many_samples_or_episodes(swinger, amount, lengths):
    run, preset = swinger
    found = coach.rollout(run, coach.Rollouts(**amount), preset=preset)
    assert [len(trajectory.rewards) for trajectory in found] == lengths
    assert len({trajectory.observations[0, 0] for trajectory in found}) == len(found)
    model = coach.make_model("Pendulum-v1", coach.WorldModel(kind="true"))
    for seen, actions, rewards, terminated in found:
        assert not terminated and np.allclose(np.ravel(actions), (5 * seen[:-1, 2]).clip(-2, 2))
        assert np.allclose(model.reward(seen[:-1], actions, seen[1:]), rewards, atol=1e-4)


def test_rollouts_need_an_end():
    with pytest.raises(coach.InputError, match="samples, episodes or both"):
        coach.Rollouts(length=5)
    with pytest.raises(coach.InputError, match="rollout needs Rollouts"):
        coach.rollout("run", 5)
