"""A `DataStore` of the user's own, under a whole run."""

import pytest
from manual import linear, run_sample, samples
from support import hashes

import rl_coach_lite as coach


class InMemory(dict):
    """Written without care: it is falsy while empty, and it raises Python's own errors."""

    url = "memory"
    failures = 0

    def put(self, key, data):
        if self.failures:
            self.failures -= 1
            raise ConnectionError("no route")
        self[key] = data

    def create(self, key):
        token = bytearray()
        return self.setdefault(key, token) is token

    def get(self, key, limit):
        return self[key]

    def names(self, folder):
        return (key.removeprefix(f"{folder}/") for key in list(self) if key.startswith(folder))

    def delete(self, key):
        del self[key]


def test_the_manuals_store_resumes_loads_and_evaluates():
    def run(preset):
        swaps = {'"CartPole_DQN"': "preset", "episodes=10": "episodes=1, preset=preset"}
        return run_sample(samples("extending/data-store.md")[0], swaps, preset=preset)["store"]

    run(linear(steps=160))
    store = run(linear())
    whole = coach.train(linear())
    assert hashes(store) == hashes(whole.run)
    assert coach.load(store, linear()).act(36) == coach.load(whole.run, linear()).act(36)
    assert hashes(coach.train(linear(steps=336), restore=store).run) != hashes(store)


def test_a_run_without_its_store_is_refused_and_an_outage_is_retried(tmp_path):
    store = InMemory()
    store.failures = 1
    run = coach.train(linear(steps=64), experiment_name="a", store=store).run
    assert not (run / "checkpoints").exists()
    assert hashes(store)
    with pytest.raises(coach.InputError, match="DataStore of your own"):
        coach.train(linear(), experiment_name="a")
    with pytest.raises(coach.InputError, match="DataStore of your own"):
        coach.load(run, linear())
    with coach.build(linear(), experiment_name="a", store=store) as graph:
        assert graph.counters.steps == 64


class WholeKeys(InMemory):
    def names(self, folder):
        return [key for key in list(self) if key.startswith(folder)]


class Silent(InMemory):
    def create(self, key):
        self[key] = b""


@pytest.mark.parametrize(
    ("store", "said"),
    [
        (object(), "this object lacks url, put"),
        (InMemory, "is a class"),
        (WholeKeys(), "must leave out the folder"),
        (Silent(), "must return True or False"),
    ],
)
def test_a_store_that_cannot_work_is_named(store, said):
    with pytest.raises(coach.CoachError, match=said):
        coach.train(linear(steps=16), store=store)
