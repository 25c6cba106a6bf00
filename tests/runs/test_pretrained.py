"""Levels that come from another run, frozen or fine-tuned."""

import shutil

import numpy as np
import pytest
from support import FEW, TINY, flat, hashes, hierarchy, outcome

import rl_coach_lite as coach
from rl_coach_lite.api.inspect import inspect, weights_sha256
from rl_coach_lite.core import codec
from rl_coach_lite.distributed.worker import Worker
from rl_coach_lite.runs.sources import fetch_policy, open_source

DDPG = coach.TD3(ddpg=True, **TINY, **FEW)


def stored_weights(run):
    return fetch_policy(open_source(run)).weights


@pytest.fixture(scope="module")
def donor(tmp_path_factory):
    return coach.train(hierarchy(), seed=7, experiment_path=tmp_path_factory.mktemp("donor")).run


def over(agent, top=None, **level):
    preset = hierarchy(steps=400)
    levels = {
        "navigator": top or preset.levels["navigator"],
        "legs": coach.Level(agent=agent, **level),
    }
    return preset.replace(levels=levels)


def test_a_frozen_level_stays_the_same_everywhere_and_outlives_its_source(donor, monkeypatch):
    source = shutil.copytree(donor, "source")
    preset = over(coach.Frozen(source="source", level="driver")).replace(slots=2, steps=512)
    whole = coach.train(preset)

    # Whatever the trainer sends its workers also goes to one here, whose weights can be seen.
    twin, held, pack = Worker(None), [], codec.pack

    def sent(kind, data, *more):
        blob = pack(kind, data, *more)
        if kind == "message" and data.get("kind") in ("describe", "job"):
            twin.handle(blob)
            if data["kind"] == "job":
                held.append([weights_sha256(twin._cache[f"weights/{n}"]) for n in (0, 1)])
        return blob

    with monkeypatch.context() as patch:
        patch.setattr(codec, "pack", sent)
        first = coach.train(preset, steps=256, num_workers=1, experiment_name="run")
    tops, bottoms = map(set, zip(*held, strict=True))
    assert len(tops) > 1 and bottoms == {hashes(donor)[1]} == {hashes(first.run)[1]}

    shutil.rmtree(source)
    resumed = coach.train(preset, experiment_name="run")
    assert outcome(resumed.run) == outcome(whole.run)
    assert hashes(resumed.run)[1] == hashes(donor)[1]
    assert inspect(resumed.run)["levels"][1]["updates"] == 0
    old, new = (
        coach.load(run).as_env(1, coach.make_env("FourRooms-v0")) for run in (donor, resumed.run)
    )
    np.testing.assert_equal(*[(env.reset(seed=0), env.step([1, 1])) for env in (old, new)])


def test_a_fine_tuned_level_starts_from_its_source_and_learns(donor):
    preset = over(coach.FineTuned(source=donor, level="driver", agent=DDPG.replace(updates=2)))
    seen = coach.make_env("FourRooms-v0").reset(seed=0)[0]
    start = coach.train(preset, steps=32, experiment_name="run").run  # within the heat-up
    before = [stored_weights(run)[1]["policy/dense0/kernel"] for run in (donor, start)]
    assert (before[0] == before[1]).all()
    run = coach.train(preset, experiment_name="run").run
    assert inspect(run)["levels"][1]["updates"] == 22
    assert (stored_weights(run)[1]["policy/dense0/kernel"] != before[0]).any()
    assert coach.load(run).act(seen).shape == (2,)


def test_a_flat_goal_seeker_serves_as_a_level_and_as_a_skill_and_a_composite_can_be_frozen():
    seeker = hierarchy().levels["driver"].replace(directive=coach.TaskGoal(), steps_limit=None)
    source = coach.train(hierarchy(steps=128).replace(levels={"seeker": seeker})).run
    frozen = coach.Frozen(source=source)
    run = coach.train(over(frozen, steps_limit=4), steps=32).run
    assert hashes(run)[1] == hashes(source)[0]

    top = coach.Level(agent=coach.DQN(**TINY, **FEW))
    skills = over({"seek": frozen, "new": DDPG}, top, directive=coach.Skill(), steps_limit=4)
    composite = coach.train(skills, steps=32).run
    again = coach.train(over(coach.Frozen(source=composite, level="legs"), top), steps=32).run
    assert hashes(again)[1] == hashes(composite)[1]
    member = over(coach.Frozen(source=again, level="legs.seek"), steps_limit=4)
    assert hashes(coach.train(member, steps=32).run)[1] == hashes(source)[0]
    with pytest.raises(coach.InputError, match=r"frozen in .* the run that trained it"):
        coach.train(over(coach.FineTuned(source=run, level="legs")))


def test_the_users_code_is_asked_for_again():
    goal = coach.AbsoluteGoal(achieved=lambda seen: seen["observation"], low=-5, high=5)
    source = coach.train(over(DDPG, directive=goal, steps_limit=3), steps=32).run
    frozen = coach.Frozen(source=source, level="legs")
    with pytest.raises(coach.InputError, match=r"directive uses your own code.*Give directive="):
        coach.train(over(frozen))
    assert hashes(coach.train(over(frozen, directive=goal), steps=32).run)[1] == hashes(source)[1]


def test_what_cannot_be_brought_is_refused(donor):
    driver = coach.Frozen(source=donor, level="driver")
    for preset, said in [
        (over(driver.replace(level=None)), "Say which with level="),
        (over(driver.replace(level="drivr")), "Did you mean 'driver'"),
        (over(driver.replace(source="nowhere")), "Level 'legs'.*nowhere"),
        (over(driver.replace(agent=DDPG.replace(hidden=(9,)))), "Level 'legs'.*do not fit"),
        (over(driver, observes=["observation"]), "Level 'legs'.*do not fit"),
        (flat("FourRooms-v0", driver), "no level above"),
    ]:
        with pytest.raises(coach.InputError, match=said):
            coach.train(preset)
    coach.train(over(driver), steps=32, experiment_name="run")
    with pytest.raises(coach.InputError, match=r"cannot go on: levels.legs.agent.source"):
        coach.train(over(driver.replace(source=f"{donor}@best")), experiment_name="run")


def test_weights_only_leaves_a_level_with_its_own_source(donor):
    other = coach.train(over(coach.FineTuned(source=donor, level="driver"))).run
    start = {"restore": other, "weights_only": True, "steps": 32}  # within the heat-up
    frozen, tuned = (
        stored_weights(coach.train(over(kind(source=donor, level="driver")), **start).run)
        for kind in (coach.Frozen, coach.FineTuned)
    )
    kernel, (top, legs) = "policy/dense0/kernel", stored_weights(other)
    assert (frozen[0][kernel] == top[kernel]).all() and (tuned[1][kernel] == legs[kernel]).all()
    assert weights_sha256(frozen[1]) == hashes(donor)[1] != hashes(other)[1]
