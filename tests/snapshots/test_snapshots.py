import copy
import hashlib
import json
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest

from rl_coach_lite.core import codec
from rl_coach_lite.core.errors import SnapshotError
from rl_coach_lite.environments.making import build
from rl_coach_lite.snapshots import Snapshotting

HERE = Path(__file__).parents[1]
USER = f"{HERE / 'snapshot_envs.py'}:"


def make(name, limit=None, **args):
    return Snapshotting(build(name, args, limit), name, args)


def exact(value):
    """A form that is equal only for equal types and bits."""
    if isinstance(value, dict):
        return [(key, exact(item)) for key, item in value.items()]
    if isinstance(value, tuple):
        return tuple(map(exact, value))
    array = np.asarray(value)
    return type(value), array.dtype, array.shape, hashlib.sha1(array.tobytes()).hexdigest()


def run(env, steps, seed=0):
    """Random steps, with unseeded resets. The last entry starts with the observation."""
    actions = copy.deepcopy(env.action_space)
    actions.seed(seed)
    trace = []
    for _ in range(steps):
        result = env.step(actions.sample())
        trace.append(exact(result[:4]))
        if result[2] or result[3]:
            trace.append(exact(env.reset()[:1]))
    return trace


def started(name, steps=10, **args):
    env = make(name, **args)
    env.reset(seed=1)
    run(env, steps)
    return env


def document(blob):
    return json.loads(codec.unpack("snapshot", blob)["json"])


DIRECT = [
    *("CartPole-v1", "Pendulum-v1", "Acrobot-v1", "MountainCarContinuous-v0", "FourRooms-v0"),
    *("FrozenLake-v1", "Taxi-v4", "Blackjack-v1", "CliffWalking-v1"),
    *("Ant-v5", "HalfCheetah-v5", "Humanoid-v5", "Reacher-v5", "Pusher-v5"),
    *("PointMaze_UMaze-v3", "AntMaze_UMaze-v5", "FetchPickAndPlace-v4"),
    *("HandManipulateBlock-v1", "AdroitHandDoor-v1", "ALE/Pong-v5"),
    *(USER + name for name in ("Plain", "Aliased", "GlobalNoise", "WithMethods", "OldStyle")),
    *(USER + name for name in ("RandomisedHopper", "stacked", "stacked_atari", "old_wrapped")),
    USER + "nested",
]
REPLAYED = [
    *("LunarLander-v3", "LunarLanderContinuous-v3", "BipedalWalker-v3"),
    *(USER + name for name in ("Scripted", "Spawning", "stacked_lander")),
]


@pytest.mark.parametrize("name", DIRECT + REPLAYED, ids=lambda name: name.removeprefix(USER))
def test_continues_exactly(name):
    limit = None if name.startswith(USER) else 40
    source, target = make(name, limit), make(name, limit)
    source.reset(seed=1)
    for steps in (63, 7):  # first into a fresh environment, then into a used one
        observation = run(source, steps)[-1][0]
        blob = source.snapshot()
        assert document(blob)["method"] == ("direct" if name in DIRECT else "replay")
        expected = run(source, 60, seed=2)
        assert exact(target.restore(blob)) == observation
        again = target.snapshot()
        assert run(target, 60, seed=2) == expected
    target.restore(again)
    assert run(target, 60, seed=2) == expected


@pytest.mark.parametrize("name", ["CartPole-v1", "Ant-v5", "ALE/Pong-v5", "LunarLander-v3"])
def test_snapshots_leave_the_course_of_a_plain_environment(name):
    plain, env = build(name, {}, 15), make(name, 15)
    assert exact(env.reset(seed=3)[0]) == exact(plain.reset(seed=3)[0])
    for seed in range(10):
        assert env.snapshot() == env.snapshot()
        assert run(env, 4, seed) == run(plain, 4, seed)


def test_ant_is_restored_in_contact():
    source, target = started("Ant-v5", 0), make("Ant-v5")
    while not source.unwrapped.data.ncon:
        source.step(np.zeros(8))
    target.restore(source.snapshot())
    assert target.unwrapped.data.ncon == source.unwrapped.data.ncon
    assert run(target, 20) == run(source, 20)


@pytest.mark.parametrize("sticky", [0.0, 0.25, 0.8])
def test_the_sticky_action_is_restored(sticky):
    args = {"repeat_action_probability": sticky, "obs_type": "ram", "frameskip": 2}
    source, target = make("ALE/Pong-v5", 90, **args), started("ALE/Pong-v5", limit=90, **args)
    source.reset(seed=0)
    for point in range(40):
        for _ in range(4):
            target.step(2 + point % 2)  # leaves another action stuck
        target.restore(source.snapshot())
        assert run(target, 3, point) == run(source, 3, point)


@pytest.mark.parametrize("name", ["CartPole-v1", "LunarLander-v3", USER + "Scripted"])
def test_an_unseeded_first_reset_with_options(name):
    source, target = make(name), make(name)
    observation, _ = source.reset(options={"shift": np.ones(2), "low": 0.01})
    assert exact(target.restore(source.snapshot())) == exact(observation)
    assert run(target, 30) == run(source, 30)


def test_a_map_drawn_at_construction_is_restored():
    source, target = started("FrozenLake-v1", map_name=None), make("FrozenLake-v1", map_name=None)
    target.restore(source.snapshot())
    assert run(target, 200) == run(source, 200)


def test_a_replay_leaves_an_instance_its_own_handles():
    target = make(USER + "Scripted")
    target.restore(started(USER + "Scripted", 30).snapshot())
    assert target.unwrapped.handle == id(target.unwrapped)


def test_another_process_continues(tmp_path):
    names = ["Taxi-v4", "Ant-v5", "ALE/Pong-v5", "LunarLander-v3", USER + "Plain"]
    expected = []
    for index, name in enumerate(names):
        env = started(name, 50, limit=40)
        (tmp_path / str(index)).write_bytes(env.snapshot())
        expected.append(repr(run(env, 50)))
    script = (
        "import sys, snapshots.test_snapshots as t\n"
        "for index, name in enumerate(sys.argv[2:]):\n"
        "    env = t.make(name, 40)\n"
        "    env.restore(t.Path(sys.argv[1], str(index)).read_bytes())\n"
        "    print(t.run(env, 50))"
    )
    command = [sys.executable, "-c", script, tmp_path, *names]
    child = subprocess.run(command, cwd=HERE, capture_output=True, text=True, check=True)
    assert child.stdout.splitlines() == expected


def test_version_1_still_restores():
    plain = gymnasium.make("CartPole-v1")
    plain.reset(seed=7)
    for action in (0, 1, 1, 0, 1):  # what the fixture's environment did
        observation = plain.step(action)[0]
    env = make("CartPole-v1")
    assert env.restore((HERE / "fixtures/snapshot-v1.bin").read_bytes()) == pytest.approx(
        observation
    )
    assert env.step(0)[0] == pytest.approx(plain.step(0)[0])
    assert env.get_wrapper_attr("_elapsed_steps") == 6
    assert exact(env.reset()[0]) == exact(plain.reset()[0])


@pytest.mark.parametrize("name", ["CartPole-v1", "Taxi-v4", "Blackjack-v1", "LunarLander-v3"])
def test_rendering_may_differ(name, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setenv("SDL_AUDIODRIVER", "dummy")
    blind, drawing = started(name), started(name, 3, render_mode="rgb_array_list")
    drawing.restore(blind.snapshot())
    assert run(drawing, 3) == run(blind, 3)
    blind.restore(drawing.snapshot())
    assert run(drawing, 3) == run(blind, 3)
    assert drawing.render()[-1].ndim == 3
    assert blind.render_mode is None


def test_the_folder_of_a_file_does_not_matter(tmp_path):
    moved = tmp_path / "snapshot_envs.py"
    moved.write_text((HERE / moved.name).read_text() + "# another module name\n")
    source, target = started(USER + "Plain"), make(f"{moved}:Plain")
    target.restore(source.snapshot())
    assert run(target, 30) == run(source, 30)


@pytest.mark.parametrize(
    ("name", "args", "message"),
    [
        ("Acrobot-v1", {}, "Acrobot-v1.*Pendulum-v1"),
        ("Pendulum-v1", {"g": 3.0}, r"Pendulum-v1\(g=3.0\).*of Pendulum-v1\."),
        ("Pendulum-v1", {"limit": 7}, r"TimeLimit\(200\).*TimeLimit\(7\)"),
    ],
)
def test_another_environment_is_refused(name, args, message):
    with pytest.raises(SnapshotError, match=message):
        make(name, **args).restore(started("Pendulum-v1").snapshot())


def test_bad_bytes_are_refused_and_change_nothing():
    env = started("CartPole-v1")
    blob = env.snapshot()
    inside = blob.index(b"_elapsed_steps")
    bad = [b"", b"hello", "text", codec.pack("message", {}), codec.pack("snapshot", [1])]
    bad += [blob[:size] for size in range(1, len(blob), 97)]
    bad.append(blob[:inside] + b"X" + blob[inside + 1 :])
    for candidate in bad:
        with pytest.raises(SnapshotError):
            env.restore(candidate)
    with pytest.raises(SnapshotError, match="version 2"):
        env.restore(blob.replace(b'"version":1', b'"version":2'))
    assert env.snapshot() == blob


@pytest.mark.parametrize(
    ("name", "node"),
    [
        ("step", 1),
        ("__class__", 1),
        ("state", ["fixed", "os.system"]),
        ("state", ["array", "|O", [1], "C", 0, 8]),
    ],
)
def test_a_snapshot_holds_only_data(name, node):
    env = started("CartPole-v1")
    data = codec.unpack("snapshot", env.snapshot())
    edited = json.loads(data["json"])
    edited["state"]["attributes"]["env.env.env"][name] = node
    data["json"] = json.dumps(edited).encode()
    data["sha256"] = hashlib.sha256(data["json"] + data["buffer"]).hexdigest()
    with pytest.raises(SnapshotError):
        env.restore(codec.pack("snapshot", data))
    assert run(env, 20) == run(started("CartPole-v1"), 20)


@pytest.mark.parametrize(
    ("name", "message"), [("Unrepeatable", "Replay"), ("Forgetful", "differs")]
)
def test_a_difference_is_an_error_and_a_reset_recovers(name, message):
    source, target = started(USER + name), make(USER + name)
    with pytest.raises(SnapshotError, match=message):
        target.restore(source.snapshot())
    with pytest.raises(SnapshotError, match="Reset it first"):
        target.snapshot()
    assert exact(target.reset(seed=5)[0]) == exact(source.reset(seed=5)[0])
    assert len(run(target, 5)) == 5


def test_state_that_turns_opaque_late_is_replayed_from_the_next_episode():
    source, target = started(USER + "SpawningLate", 1210), make(USER + "SpawningLate")
    with pytest.raises(SnapshotError, match=r"SpawningLate\.meters holds a Meter"):
        source.snapshot()
    run(source, 25)
    target.restore(source.snapshot())
    assert run(target, 40) == run(source, 40)


@pytest.mark.parametrize("name", ["CartPole-v1", "Hopper-v5"])
def test_a_deep_copy_can_be_restored_into(name):
    source = started(name)
    target = copy.deepcopy(source)
    target.restore(source.snapshot())
    assert run(target, 30) == run(source, 30)
