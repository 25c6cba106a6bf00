"""Datasets that others wrote, and what Minari itself makes of ours."""

import minari
import minari.cli
import numpy as np
import pytest
from gymnasium import spaces
from minari.data_collector import EpisodeBuffer

import rl_coach_lite as coach
from rl_coach_lite.datasets.demonstrations import (
    Demonstration,
    DemonstrationWriter,
    read_demonstrations,
)
from rl_coach_lite.environments.spec import Spec

THREE = spaces.Discrete(3)
MASKED = Spec("toy", THREE, THREE, mask_key="action_mask")


@pytest.fixture(autouse=True)
def minari_root(monkeypatch, tmp_path):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "root"))


def save_with_minari(space, observations, infos=None):
    episode = EpisodeBuffer(
        observations=observations,
        actions=[0, 1],
        rewards=[1, 1],
        terminations=[False, True],
        truncations=[False, False],
        infos=infos,
    )
    with pytest.warns(UserWarning):  # about the author and other details
        minari.create_dataset_from_buffers(
            "theirs-v0", [episode], observation_space=space, action_space=THREE
        )
    return "theirs-v0"


def random_episode(spec):
    rows = np.empty((3, spec.observations.width), np.float32)
    for row in rows:
        spec.observations.encode(spec.observation_space.sample(), {}, row)
    actions = np.array([spec.actions.encode(spec.action_space.sample()) for _ in range(2)])
    return Demonstration(rows, actions, np.float32([1, 2]), True, False)


@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        ([[0, 1, 0], [0, 0, 1]], [[1, 1, 1], [0, 1, 0], [0, 0, 1]]),  # what each step returned
        ([[1, 0, 0], [0, 1, 0]], [[1, 0, 0], [0, 1, 0], [1, 1, 1]]),  # what each action obeyed
    ],
)
def test_one_info_for_each_action_is_aligned_with_the_actions(stored, expected):
    infos = {"action_mask": np.int8(stored), "success": np.array([False, True])}
    (episode,) = read_demonstrations(save_with_minari(THREE, [0, 1, 2], infos), MASKED)
    assert MASKED.observations.mask(episode.observations).tolist() == expected
    assert episode.success


@pytest.mark.parametrize(
    ("stored", "message"),
    [([[0, 0, 1], [0, 0, 1]], "forbids some"), ([[1, 1, 1]], "have 1 of 'action_mask'")],
)
def test_masks_that_fit_in_no_way_are_refused(stored, message):
    name = save_with_minari(THREE, [0, 1, 2], {"action_mask": np.int8(stored)})
    with pytest.raises(coach.InputError, match=message):
        read_demonstrations(name, MASKED)


def test_their_text_is_left_out_and_their_keys_may_have_slashes():
    readable = {"arm/angle": THREE, "arm/speed": THREE}
    observations = {"arm/angle": [0, 1, 2], "arm/speed": [2, 2, 0], "task": ["a", "b", "c"]}
    name = save_with_minari(spaces.Dict({**readable, "task": spaces.Text(5)}), observations)
    (episode,) = read_demonstrations(name, Spec("toy", spaces.Dict(readable), THREE))
    assert episode.observations.tolist() == [[0, 2], [1, 2], [2, 0]]


def test_we_write_keys_with_slashes_so_that_minari_reads_them_too():
    box = spaces.Box(-1, 1, (2,))
    observations = spaces.Dict({"/scan": box, "arm": THREE, "arm/joints": box})
    spec = Spec("toy", observations, spaces.Dict({"base/turn": THREE}), mask_key="can/do")
    episode = random_episode(spec)
    for _ in range(2):
        DemonstrationWriter("ours", spec, "scripted", {}).add(episode)
    np.testing.assert_equal(read_demonstrations("ours", spec), [episode, episode])
    scans = minari.MinariDataset("ours/data")[0].observations["%2Fscan"]
    np.testing.assert_equal(scans, episode.observations[:, :2])


@pytest.mark.parametrize(
    ("folder", "dataset_id"),
    [("demos", "demos-v0"), ("lab/arm-v2", "lab/arm-v2"), ("a/my demos.1", "a_/my_demos_1-v0")],
)
def test_minari_lists_and_loads_what_we_write_into_its_folder(folder, dataset_id):
    for _ in range(2):
        DemonstrationWriter(f"root/{folder}", MASKED, "scripted", {}).add(random_episode(MASKED))
    minari.cli.list_cmd("local")
    assert list(minari.list_local_datasets()) == [dataset_id]
    assert minari.load_dataset(dataset_id).total_episodes == 2
    assert len(read_demonstrations(folder, MASKED)) == 2
    assert len(read_demonstrations(f"root/{folder}", MASKED)) == 2
