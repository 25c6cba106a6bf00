"""The user's own savers, in checkpoints and through a resume."""

import random
from collections import Counter

import numpy as np
import pytest
from manual import linear, run_sample, samples
from support import outcome

import rl_coach_lite as coach


class Holder:
    def __init__(self, value=None):
        self.value = value

    def state(self):
        return self.value

    def restore(self, state):
        self.value = state


def test_the_manuals_saver_stops_a_resumed_run_where_it_stops_a_whole_one():
    def run(name, **settings):
        swaps = {'"CartPole_DQN"': "preset", '"pole"': repr(name), "patience=5": "patience=3"}
        return run_sample(samples("extending/saver.md")[0], swaps, preset=linear(**settings))

    whole = run("whole", steps=2000)
    assert whole["result"].steps < 2000
    run("resumed", steps=250)
    resumed = run("resumed", steps=2000)
    assert resumed["plateau"].returns == whole["plateau"].returns
    assert outcome(resumed["result"].run) == outcome(whole["result"].run)


def test_a_state_comes_back_as_it_was_at_the_end_of_the_block():
    state = {
        "generators": (random.Random(0).getstate(), np.random.default_rng(0).bit_generator.state),
        "by key": {1: "one", (2, "b"): None, "$array": b"\x00", "tuple": [], None: float("inf")},
        "numbers": [np.float32(0.1), np.True_, np.arange(6).reshape(2, 3).T, np.array(2.5)],
    }
    holder = Holder()
    with coach.build(linear(), experiment_name="a", savers={"a/b é": holder}) as graph:
        graph.save_checkpoint()
        holder.value = state  # no step is taken after it
    back = Holder()
    coach.build(linear(), experiment_name="a", savers={"a/b é": back}).close()
    assert repr(back.value) == repr(state)
    back.value["numbers"][2][0] = 7  # it is writable
    assert coach.evaluate(graph.run, preset=linear(), episodes=1).episodes == 1


@pytest.mark.parametrize(
    ("savers", "said"),
    [
        (
            {"c": Holder({"a": [{1}]})},
            r"'c' cannot .*: state\(\)\['a'\]\[0\] is of type set",
        ),
        ({"c": Holder(np.array(["a"]))}, "ndarray of <U1"),
        ({"c": Counter()}, "has no method state"),
        ({"c": Holder}, "is a class"),
        ([Holder()], "takes a dict"),
    ],
)
def test_what_cannot_be_saved_is_refused_before_the_run_starts(savers, said, tmp_path):
    with pytest.raises(coach.InputError, match=said):
        coach.train(linear(), savers=savers)
    assert not (tmp_path / "experiments").exists()


def test_a_resume_needs_the_same_savers_and_a_new_run_may_change_them(caplog):
    run = coach.train(linear(steps=16), experiment_name="a", savers={"old": Holder(1)}).run
    with pytest.raises(coach.InputError, match="holds the saver 'old', which savers= lacks"):
        coach.train(linear(), experiment_name="a")
    savers = {"old": Holder(), "new": Holder(2)}
    with pytest.raises(coach.InputError, match="holds no state for the saver 'new'"):
        coach.train(linear(), experiment_name="a", savers=savers)
    coach.train(linear(steps=32), restore=run, savers=savers)
    assert [saver.value for saver in savers.values()] == [1, 2]
    assert "no state for the saver 'new'" in caplog.text
