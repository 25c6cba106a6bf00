"""Every format of logs gives the same episodes, and each fault is named with its file and row."""

import re
import tracemalloc
from pathlib import Path

import gymnasium
import minari
import numpy as np
import pytest
from logged import play, save, walks

import rl_coach_lite as coach
from rl_coach_lite.checkpoints.stores import open_store
from rl_coach_lite.core.transitions import End
from rl_coach_lite.datasets import array_files
from rl_coach_lite.datasets.fitting import space_of
from rl_coach_lite.datasets.reading import read_logs
from rl_coach_lite.datasets.rows import as_dataset
from rl_coach_lite.environments.batch import describe
from rl_coach_lite.environments.spec import Spec

POLE = play(episodes=4)
POLE_SPEC = describe(coach.Env(source="CartPole-v1"))


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(array_files, "PIECE_BYTES", 350)


def read(*sources, spec=None):
    logs = read_logs([str(source) for source in sources], coach.Env(), spec)
    spec = spec or Spec("", space_of(logs, "observations"), space_of(logs, "actions"))
    return as_dataset(logs, spec)


def steps_of(data):
    rows = data.row_of_step(np.arange(data.steps))
    return {
        "observations": data.observations(rows),
        "actions": data.actions(rows),
        "next_observations": data.observations(rows + 1),
        "rewards": data.rewards(rows),
        "terminals": data.ends(rows) == End.TERMINATED,
        "timeouts": data.ends(rows) == End.TRUNCATED,
    }


def assert_same_steps(data, expected):
    for key, values in steps_of(data).items():
        assert np.array_equal(values.ravel(), np.ravel(expected[key])), key


@pytest.mark.parametrize("name", ["pole.hdf5", "pole.npz", "POLE.H5"])
def test_a_d4rl_file_gives_back_each_step(name):
    data = read(save(name, POLE), spec=POLE_SPEC)
    assert data.episodes == 4
    assert_same_steps(data, POLE)


def test_without_next_observations_a_timeout_loses_its_last_step_and_a_termination_does_not():
    arrays = {
        "observations": np.arange(6.0),
        "actions": np.arange(6),
        "rewards": np.arange(6.0),
        "terminals": [0, 0, 1, 0, 0, 0],
        "timeouts": [0, 0, 0, 0, 0, 1],
    }
    expected = {
        "observations": [0, 1, 2, 3, 4],
        "actions": [0, 1, 2, 3, 4],
        "next_observations": [1, 2, 2, 4, 5],
        "rewards": [0, 1, 2, 3, 4],
        "terminals": [0, 0, 1, 0, 0],
        "timeouts": [0, 0, 0, 0, 1],
    }
    assert_same_steps(read(save("a.h5", arrays)), expected)


def test_a_gap_in_next_observations_ends_an_episode():
    data = read(save("a.h5", {**POLE, "terminals": 0 * POLE["terminals"]}, without=["timeouts"]))
    assert data.episodes == 4
    assert np.array_equal(steps_of(data)["next_observations"], POLE["next_observations"])


def test_ogbench_terminals_separate_episodes_and_terminate_nothing():
    arrays = walks(episodes=3, length=20)
    arrays["actions"][arrays["terminals"]] = np.nan  # they lead nowhere
    data = read(save("walks.npz", arrays))
    assert (data.steps, data.has_rewards) == (57, False)
    assert data.first_rows.tolist() == [0, 20, 40]
    assert data.ends(np.array([17, 18, 20])).tolist() == [0, End.TRUNCATED, 0]
    assert data.later(np.array([0, 15, 19, 20]), 7).tolist() == [7, 19, 19, 27]
    drawn = data.sample(2000, np.random.default_rng(0))
    assert set(drawn) == set(np.flatnonzero(~arrays["terminals"]))
    with pytest.raises(ValueError, match="read-only"):
        data.last_rows[0] = 0


def test_the_hash_is_of_the_contents_however_they_were_saved(s3_url):
    arrays = walks(episodes=4)
    plain = read(save("plain.npz", arrays)).sha256
    as_saved = {
        "observations": np.asfortranarray(arrays["observations"], ">f8"),
        "actions": arrays["actions"].astype(float),
        "terminals": arrays["terminals"][:, None].astype(np.float32),
        "notes": np.array([{"never": "read"}]),
    }
    assert read(save("other.npz", as_saved)).sha256 == plain

    Path("logs/monday").mkdir(parents=True)
    first = save("logs/monday/a.npz", {key: rows[:30] for key, rows in arrays.items()})
    rest = save("logs/tuesday.npz", {key: rows[30:] for key, rows in arrays.items()})
    Path("logs/._tuesday.npz").write_text("a Mac's")
    Path("logs/metadata.json").write_text("{}")
    assert read("logs").sha256 == read(first, rest, "logs").sha256 == plain
    for path in (first, rest, "plain.npz"):
        open_store(s3_url).put(path, Path(path).read_bytes())
    assert read(f"{s3_url}/logs/").sha256 == read(f"{s3_url}/plain.npz").sha256 == plain
    with pytest.raises(coach.InputError, match=r"absent\.npz is missing"):
        read(f"{s3_url}/absent.npz")

    arrays["actions"][7, 0] += 1e-3
    assert read(save("changed.npz", arrays)).sha256 != plain


def test_our_recordings_open_in_minari_and_give_the_same_steps_here(s3_url):
    coach.evaluate(lambda pole: int(pole[2] > 0), env="CartPole-v1", episodes=3, record="pole-v0")
    episodes = list(minari.MinariDataset("pole-v0/data").iterate_episodes())
    expected = {
        "observations": np.concatenate([each.observations[:-1] for each in episodes]),
        "actions": np.concatenate([each.actions for each in episodes]),
        "next_observations": np.concatenate([each.observations[1:] for each in episodes]),
        "rewards": np.concatenate([each.rewards for each in episodes]),
        "terminals": np.concatenate([each.terminations for each in episodes]),
        "timeouts": np.concatenate([each.truncations for each in episodes]),
    }
    assert_same_steps(read("pole-v0", spec=POLE_SPEC), expected)
    for path in Path("pole-v0/data").iterdir():
        open_store(s3_url).put(str(path), path.read_bytes())
    assert_same_steps(read(s3_url), expected)
    pendulum = describe(coach.Env(source="Pendulum-v1"))
    with pytest.raises(coach.InputError, match=r"pole-v0 .* has the shape \(4,\), but in Pendulum"):
        read("pole-v0", spec=pendulum)


def test_a_minari_set_of_another_task_is_refused_though_its_values_fit():
    coach.evaluate(lambda cell: 1, env="FrozenLake-v1", episodes=1, record="lake-v0")
    read("lake-v0", spec=describe(coach.Env(source="FrozenLake-v1")))
    with pytest.raises(coach.InputError, match=r"lake-v0 .* Discrete\(16\), .* Discrete\(64\)"):
        read("lake-v0", spec=describe(coach.Env(source="FrozenLake8x8-v1")))


def test_coordinates_whose_steps_float32_loses_are_warned_of(caplog):
    arrays = walks(episodes=1)
    positions = arrays["observations"].astype(float)
    read(save("near.npz", {**arrays, "observations": positions + np.array([0, 500])}))
    assert "float32" not in caplog.text
    read(save("far.npz", {**arrays, "observations": positions + np.array([0, 5e6])}))
    assert "far.npz, entry 1 of 'observations' is about 5e+06" in caplog.text


def test_keys_with_slashes_make_a_dict_observation():
    arrays = walks(episodes=2)
    position = arrays.pop("observations")
    arrays |= {"observations/y": position[:, 1], "observations/x": position[:, :1]}
    box = gymnasium.spaces.Box(-9, 9, (1,))
    space = gymnasium.spaces.Dict([("y", box), ("x", box)])
    data = read(save("a.h5", arrays), spec=Spec("", space, gymnasium.spaces.Box(-1, 1, (2,))))
    assert np.array_equal(data.observations(np.arange(5)), position[:5, ::-1])


def with_value(key, place, value):
    changed = POLE[key].astype(float)
    changed[place] = value
    return {**POLE, key: changed}


FAULTS = {
    "row 41 has nan in 'observations'": with_value("observations", (41, 2), np.nan),
    "row 9 has inf in 'next_observations'": with_value("next_observations", (9, 0), np.inf),
    "row 30 has 1e+300 in 'rewards'": with_value("rewards", 30, 1e300),
    "row 12 has 0.5 in 'terminals'": with_value("terminals", 12, 0.5),
    "row 50 has 2 in 'actions', which is outside the space Discrete(2)": with_value(
        "actions", 50, 2
    ),
    "so row 20 is not whole": {**POLE, "actions": POLE["actions"][:20]},
    "lacks the key 'actions'": {key: POLE[key] for key in POLE if key != "actions"},
    "lacks the key 'terminals'": {key: POLE[key] for key in ("observations", "actions")},
    "'actions' has the shape (4,)": {**POLE, "actions": POLE["observations"]},
    "not rows of numbers": {**POLE, "rewards": POLE["rewards"].astype("S3")},
}


@pytest.mark.parametrize("name", ["bad.npz", "bad.hdf5"])
@pytest.mark.parametrize("message", FAULTS)
def test_a_fault_is_named_with_its_file_and_row(name, message):
    with pytest.raises(coach.InputError, match=f"{name} cannot be used: .*{re.escape(message)}"):
        read(save("good.npz", POLE), save(name, FAULTS[message]), spec=POLE_SPEC)


class Trap:
    def __reduce__(self):
        return Path("unpickled").touch, ()


def test_files_that_are_no_logs_are_refused_and_nothing_is_unpickled():
    traps = np.array([Trap()] * len(POLE["actions"]))
    whole = Path(save("whole.npz", POLE)).read_bytes()
    Path("cut.npz").write_bytes(whole[: len(whole) // 2])
    Path("text.h5").write_text("observations,actions")
    Path("empty").mkdir()
    cases = {
        save("objects.npz", {**POLE, "observations": traps}): "never unpickled",
        save("none.npz", {key: rows[:0] for key, rows in POLE.items()}): "has no step",
        save("ends.npz", {**walks(), "terminals": np.ones(600)}): "has no step",
        "cut.npz": "cannot be read as npz",
        "text.h5": "cannot be read as HDF5",
        "empty": "no data in",
        "absent.npz": "is missing",
    }
    for source, message in cases.items():
        with pytest.raises(coach.InputError, match=message) as error:
            read(source)
        assert source in str(error.value)
    assert not Path("unpickled").exists()
    with pytest.raises(coach.InputError, match=r"walks\.npz .* but in whole\.npz it has"):
        read("whole.npz", save("walks.npz", walks()))


def test_reading_holds_the_rows_only_once(monkeypatch):
    monkeypatch.setattr(array_files, "PIECE_BYTES", 2**16)
    arrays = walks(episodes=300, length=1000)
    np.savez("large.npz", **arrays)
    tracemalloc.start()
    read("large.npz")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * sum(array.nbytes for array in arrays.values())
