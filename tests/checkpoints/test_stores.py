"""One conformance suite for the data stores, and the checkpoint format on top of each."""

import contextlib
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import servers
from hypothesis import given
from hypothesis import strategies as st
from support import Faulty, flat

import rl_coach_lite as coach
from rl_coach_lite.checkpoints import manifest as format_
from rl_coach_lite.checkpoints.manifest import MANIFESTS, PARTS, Manifest, Summary
from rl_coach_lite.checkpoints.reader import checkpoints, load_newest
from rl_coach_lite.checkpoints.savers import SaverCollection, Value
from rl_coach_lite.checkpoints.stores import open_store
from rl_coach_lite.checkpoints.uploader import Upload, Uploader
from rl_coach_lite.checkpoints.writer import CheckpointWriter
from rl_coach_lite.core import codec
from rl_coach_lite.core.chunks import Chunk
from rl_coach_lite.core.errors import FormatError, NewerFormatError, StoreError, SupersededError


@pytest.fixture(params=["folder", "s3"])
def store(request, tmp_path):
    root = tmp_path if request.param == "folder" else request.getfixturevalue("s3_url")
    return open_store(f"{root}/a run/été/")


def test_objects_are_put_read_listed_and_deleted(store):
    assert store.names("a") == []
    for key, data in (
        ("a/2", b"old"),
        ("a/2", b"two"),
        ("a/1", b""),
        ("a/b/3", b"3"),
        ("ab/4", b"4"),
    ):
        store.put(key, data)
    assert (store.names("a"), store.get("a/2", 3)) == (["1", "2"], b"two")
    with pytest.raises(FormatError, match="larger"):
        store.get("a/2", 2)
    store.delete("a/2")
    store.delete("a/2")
    with pytest.raises(FormatError, match="missing"):
        store.get("a/2", 3)


def test_one_of_many_creators_wins(store):
    with ThreadPoolExecutor(6) as pool:
        assert sum(pool.map(store.create, ["w/1"] * 6)) == 1


def test_a_listing_goes_past_one_page(store):
    names = [f"{number:04}" for number in range(1005)]
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(store.create, [f"many/{name}" for name in names]))
    assert store.names("many") == names


CHUNKS = [Chunk({"rows": np.full(5000, number)}) for number in range(9)]


def upload(steps):
    """A checkpoint that shares two of its three chunks with the one before."""
    about = {"run": "r", "preset": "p", "best_steps": None, "levels": [], "config": {}}
    state = Value({"steps": steps, "chunks": CHUNKS[steps : steps + 3]})
    return Upload(Summary(**about, steps=steps, provenance={}), SaverCollection(run=state).pack())


def newest(store):
    loaded = load_newest(checkpoints(store), lambda manifest: manifest.savers)
    state = loaded.states["run"]
    assert [c.data["rows"][0] for c in state["chunks"]] == [state["steps"] + n for n in range(3)]
    return loaded


def test_only_new_chunks_are_sent_and_only_unused_parts_pruned(store):
    writer, sent = CheckpointWriter(store, keep=2), []
    put, store.put = store.put, lambda key, data: (sent.append(len(data)), put(key, data))
    for steps in range(4):
        sent.clear()
        writer.write(*upload(steps))
    assert len(sent) == 3 and 40_000 < sum(sent) < 43_000  # a chunk, its saver and the manifest
    assert [found.name.steps for found in checkpoints(store)] == [3, 2]
    assert len(store.names(PARTS)) == 2 + 4
    assert load_newest(checkpoints(store)[1:], lambda m: m.savers).manifest.steps == 2


def test_whatever_call_the_writer_dies_after_a_reader_gets_a_whole_checkpoint(store):
    seen = []
    for calls in range(30):
        fresh = open_store(f"{store.url}/{calls}")
        writer = CheckpointWriter(faulty := Faulty(fresh, 999), keep=1)
        writer.write(*upload(0))
        faulty.calls = calls
        with contextlib.suppress(StoreError):
            writer.write(*upload(1))
        loaded = newest(fresh)
        assert not loaded.damaged
        seen.append(loaded.manifest.steps)
        if faulty.calls >= 0:
            break
    assert seen == sorted(seen) and seen[0] == 0 and seen[-3:] == [1, 1, 1] and faulty.calls >= 0


def test_a_damaged_checkpoint_is_passed_over_and_made_again(store, caplog):
    writer = CheckpointWriter(store, keep=5)
    for steps in range(3):
        writer.write(*upload(steps))
    store.put(newest(store).manifest.savers["run"].chunks[-1].key, b"rot")
    writer, loaded = CheckpointWriter(store, keep=5), newest(store)
    assert loaded.manifest.steps == 1 and "step 2 is damaged" in caplog.text
    writer.continue_from(loaded)
    writer.write(*upload(2))
    assert [found.name[:2] for found in checkpoints(store)] == [(2, 2), (1, 1), (1, 0)]
    assert newest(store).manifest.steps == 2


@pytest.mark.parametrize("resumed", [False, True])
def test_parts_that_vanish_are_sent_again(store, resumed, caplog):
    writer = CheckpointWriter(store, keep=5)
    writer.write(*upload(0))
    loaded = newest(store)
    if resumed:
        writer = CheckpointWriter(store, keep=5)
        writer.continue_from(loaded)
    assert writer.latest_is_present()
    for part in loaded.manifest.savers["run"].chunks[:2]:
        store.delete(part.key)
    assert not writer.latest_is_present()
    writer.write(*upload(1))
    assert newest(store).manifest.steps == 1 and "vanished" in caplog.text
    assert [found.name.steps for found in checkpoints(store)] == [1]


def test_the_newer_writer_wins(store):
    older = CheckpointWriter(store, keep=1)
    older.write(*upload(0))
    newer = CheckpointWriter(store, keep=1)
    newer.continue_from(newest(store))
    with pytest.raises(SupersededError):
        older.write(*upload(5))
    newer.write(*upload(1))
    assert newest(store).manifest.steps == 1


def test_an_outage_holds_two_checkpoints_at_most_and_then_catches_up(store, caplog):
    uploader = Uploader(CheckpointWriter(faulty := Faulty(store, 999), keep=9))
    faulty.calls = 0
    for steps in range(6):
        uploader.submit(upload(steps), hurry=lambda: False)
    assert not uploader.flush(lambda outage: outage > 0) and "retried" in caplog.text
    faulty.calls = 999
    assert uploader.flush(lambda outage: outage > 30)
    uploader.close()
    assert newest(store).manifest.steps == 5 and len(checkpoints(store)) <= 2
    assert not any(chunk.readers for chunk in CHUNKS)


WRONG = {
    "bucket": ("s3://no-such-bucket/run", {}, "bucket does not exist"),
    "prefix": ("s3://coach/../run", {}, "may not hold"),
    "key": ("s3://coach/run", {"AWS_ACCESS_KEY_ID": "other"}, "access key is not known"),
    "secret": ("s3://coach/run", {"AWS_SECRET_ACCESS_KEY": "other"}, "secret key is wrong"),
    "secret in the URL": (f"s3://key:{servers.SECRET}@coach/run", {}, "standard AWS configuration"),
}


@pytest.mark.parametrize("what", WRONG)
def test_a_wrong_s3_setting_is_one_error_before_training(what, s3_url, monkeypatch, tmp_path):
    url, environment, said = WRONG[what]
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(coach.InputError, match=said) as raised:
        coach.train(flat(), store=url)
    assert servers.SECRET not in str(raised.value) and not list(tmp_path.iterdir())


def sample_manifest():
    part = {"writer": 1, "sha256": "a" * 64, "size": 1}
    return Manifest(**dict(upload(0).summary), savers={"run": {"part": part, "chunks": [part]}})


def resigned(change):
    """A manifest that was edited by someone who also put its hash right."""
    document = json.loads(sample_manifest().to_bytes())
    change(document)
    return json.dumps({**document, "sha256": format_._digest(document["checkpoint"])}).encode()


@pytest.mark.parametrize(
    "part",
    [{"sha256": "../../secret"}, {"sha256": "a" * 64 + "\n"}, {"writer": "/"}, {"size": 2**40}],
)
def test_a_manifest_can_name_no_other_path_and_no_huge_part(part):
    with pytest.raises(FormatError, match="not valid"):
        Manifest.from_bytes(
            resigned(lambda d: d["checkpoint"]["savers"]["run"]["part"].update(part))
        )


def test_a_newer_format_is_refused_and_not_passed_over(store):
    CheckpointWriter(store, keep=1).write(*upload(0))
    store.put(f"{MANIFESTS}/000002-000000000009.json", resigned(lambda d: d.update(version=2)))
    with pytest.raises(NewerFormatError, match="Upgrade"):
        newest(store)


def mutations(blob):
    position = st.integers(0, len(blob) - 1)
    spliced = st.builds(
        lambda at, drop, new: blob[:at] + new + blob[at + drop :],
        *(position, st.integers(0, 9), st.binary(max_size=9)),
    )
    return spliced | position.map(lambda at: blob[:at]) | st.binary()


@given(st.lists(mutations(sample_manifest().to_bytes()), min_size=10, max_size=10))
def test_a_fuzzed_manifest_is_refused_or_unchanged(blobs):
    for blob in [*blobs, b"[" * 10**5]:
        with contextlib.suppress(FormatError):
            assert Manifest.from_bytes(blob) == sample_manifest()


PART = codec.pack("part", {"a": np.arange(3), "b": [b"x", None]})


@given(st.lists(mutations(PART), min_size=10, max_size=10))
def test_a_fuzzed_part_is_refused_or_plain_data(blobs):
    for blob in blobs:
        with contextlib.suppress(FormatError):
            assert isinstance(codec.unpack("part", blob), dict)
