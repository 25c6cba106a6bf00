"""ONNX export, and the light install."""

import json
import pickle
import re
import runpy
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from gymnasium import spaces
from gymnasium.spaces.utils import flatten
from manual import ROOT, samples, unlearned
from packaging.requirements import Requirement
from stacks import BODY, GRU, STACKS, TD3, TORQUES, random_weights, sample_step, with_weights

import rl_coach_lite as coach
from rl_coach_lite import Level
from rl_coach_lite.cli.main import main
from rl_coach_lite.environments.spec import Spec
from rl_coach_lite.export.bundle import bundle
from rl_coach_lite.export.onnx_policy import OnnxPolicy
from rl_coach_lite.levels.binding import bind_levels
from rl_coach_lite.levels.policy import Policy


def exported(*stack):
    parts = with_weights(*stack)
    for name, data in bundle(*parts).items():
        Path(name).write_bytes(data)
    return Policy(*parts, 0)


@pytest.mark.parametrize("name", STACKS)
def test_onnxruntime_acts_as_the_policy_does(name):
    spec = STACKS[name][0]
    policy, shipped, rng = exported(*STACKS[name]), OnnxPolicy("."), np.random.default_rng(0)
    spec.observation_space.seed(0)
    actions = set()
    for step in range(200):
        if step % 70 == 0:
            policy.reset()
            shipped.reset()
        observation, info = sample_step(spec, step, rng)
        ours, theirs = shipped.act(observation, info), policy.act(observation, info=info)
        ours, theirs = (flatten(spec.action_space, action) for action in (ours, theirs))
        np.testing.assert_allclose(ours, theirs, atol=1e-3, err_msg=f"step {step}")
        actions.add(theirs.tobytes())
        assert list(shipped.directives) == list(policy.directives)
        for level, directive in policy.directives.items():
            np.testing.assert_allclose(shipped.directives[level], directive, atol=1e-3, strict=True)
    assert len(actions) > 1


@pytest.mark.parametrize("name", STACKS)
def test_a_batch_gives_what_its_rows_give(name):
    exported(*STACKS[name])
    rng, kinds = np.random.default_rng(0), {"float": "f4", "int64": "i8", "uint8": "u1"}
    for file in Path().glob("*.onnx"):
        graph = onnxruntime.InferenceSession(file)
        feed = {
            port.name: rng.uniform(0, 2, (5, *port.shape[1:])).astype(kinds[port.type[7:-1]])
            for port in graph.get_inputs()
        }
        rows = [graph.run(None, {k: v[i : i + 1] for k, v in feed.items()}) for i in range(5)]
        for whole, *parts in zip(graph.run(None, feed), *rows, strict=True):
            np.testing.assert_allclose(whole, np.concatenate(parts), atol=1e-4, strict=True)


def test_what_comes_in_info_is_needed():
    for name, said in [("a table over masked choices", "action mask"), ("a goal in info", "goal")]:
        policy, shipped = exported(*STACKS[name]), OnnxPolicy(".")
        observation, info = sample_step(STACKS[name][0], 0, np.random.default_rng(0))
        shipped.act(observation, info)
        if said == "goal":  # it is kept for the episode
            policy.act(observation, info=info)
            np.testing.assert_allclose(shipped.act(observation), policy.act(observation), atol=1e-4)
            shipped.reset()
        with pytest.raises(ValueError, match=said):
            shipped.act(observation)


def test_the_manuals_own_agent_directive_and_filter_are_exported():
    own = {}
    for page in ("numpy-agent.md", "directive.md", "filter.md"):
        exec(samples(f"extending/{page}")[0], own)
    spec = Spec("", BODY, spaces.Discrete(4))
    directive = own["LatentGoal"](key="joints", reach=3, tolerance=3)
    levels = {
        "top": Level(agent=TD3, filters=[own["ScaleToRange"]()]),
        "low": Level(agent=own["LinearQ"](), directive=directive, steps_limit=4),
    }
    rng, (top, low) = np.random.default_rng(0), bind_levels(levels, spec)
    table = {"q": rng.normal(size=(*low.task.inputs[0], 4))}
    weights = [random_weights(top, rng), low.task.statistics() | table]
    for name, data in bundle(levels, spec, weights).items():
        Path(name).write_bytes(data)
    policy, shipped = Policy(levels, spec, weights, 0), OnnxPolicy(".")
    BODY.seed(0)
    seen = [BODY.sample() for _ in range(60)]
    actions = list(map(policy.act, seen))
    assert list(map(shipped.act, seen)) == actions and len(set(actions)) > 1


class Sorted(coach.NormalizeObservation):
    def observation(self, vector, seen):
        return np.sort(vector)


def anywhere(observation):
    return np.array([float(x) > 0 for x in observation["level"][:, 0]])


GOAL = coach.AbsoluteGoal(tolerance=1)


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"agent": coach.Scripted(function=lambda seen, goal: 0)}, "its Scripted function"),
        ({"agent": TD3.replace(model=coach.KerasModel(build=print))}, "its KerasModel"),
        ({"filters": [Sorted()]}, r"Sorted.observation \(test_shipping.py, line \d+\): `sort`"),
        ({"directive": coach.Skill(names=("a", "b"), until={"a": anywhere})}, "anywhere"),
    ],
)
def test_what_cannot_be_exported_is_named(changes, said):
    bottom = Level(agent=TD3, directive=GOAL, steps_limit=2).replace(**changes)
    levels, spec = {"top": Level(agent=GRU), "low": bottom}, Spec("", BODY, TORQUES)
    rng, (top, low) = np.random.default_rng(0), bind_levels(levels, spec)
    weights = [random_weights(top, rng), {} if "agent" in changes else random_weights(low, rng)]
    with pytest.raises(coach.InputError, match=f"level 'low', for {said}.*: --only top$"):
        bundle(levels, spec, weights)
    listed = json.loads(bundle(levels, spec, weights, ["top"])["policy.json"])["levels"]
    assert [level["decide"] for level in listed] == ["level0-decide.onnx", None]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return coach.train(unlearned(steps=64), experiment_path=tmp_path_factory.mktemp("runs")).run


def isolated(code, *needs):
    """Runs `code` in a Python that has only these distributions, and what they require."""
    site, pending, done = Path("site").absolute(), list(map(Requirement, needs)), set()
    site.mkdir(exist_ok=True)
    while pending:
        need = pending.pop()
        if str(need) in done:
            continue
        done.add(str(need))
        package = metadata.distribution(need.name)
        for top in {file.parts[0] for file in package.files} - {"..", "__pycache__"}:
            if not (site / top).exists():
                (site / top).symlink_to(package.locate_file(top))
        for other in map(Requirement, package.requires or ()):
            extras = ("", *need.extras)
            if not other.marker or any(other.marker.evaluate({"extra": e}) for e in extras):
                pending.append(other)
    command = [sys.executable, "-S", "-c", code]
    return subprocess.run(command, env={"PYTHONPATH": str(site)}, capture_output=True, text=True)


def test_an_exported_run_plays_its_episode_without_this_package(run, launch):
    launch("export", run, "--format", "onnx", "-o", "rooms_policy/").ends_with(0)
    env, policy = coach.make_env("FourRooms-v0"), coach.load(run)
    seen, actions, subgoals, over = [env.reset(seed=0)[0]], [], set(), False
    while not over:
        actions.append(policy.act(seen[-1]))
        observation, _, *ends, _ = env.step(actions[-1])
        seen.append(observation)
        subgoals.add(policy.directives["driver"].tobytes())
        over = any(ends)
    Path("seen").write_bytes(pickle.dumps(seen[:-1]))
    code = f"""
import pickle
observation, *later = pickle.load(open("seen", "rb"))
{samples("shipping.md")[1]}
print([a.tolist() for a in (action, *map(policy.act, later))], flush=True)
import rl_coach_lite
"""
    done = isolated(code, "onnxruntime")
    assert "No module named 'rl_coach_lite'" in done.stderr and len(subgoals) > 5
    np.testing.assert_allclose(json.loads(done.stdout), actions, atol=1e-4)


def test_an_export_replaces_only_an_export(run, capfd):
    assert main(["export", str(run), "-o", "out"]) == 0
    assert main(["export", str(run), "-o", "out", "--only", "driver"]) == 0
    assert not list(Path("out").glob("level0-*")) and Path("out/level1-decide.onnx").exists()
    Path("out/policy.json").write_text("mine")
    assert main(["export", str(run), "-o", "out"]) == 2
    assert Path("out/policy.json").read_text() == "mine"
    assert main(["export", str(run), "-o", "new", "--only", "drivr"]) == 2
    assert "Did you mean 'driver'" in capfd.readouterr().err and not Path("new").exists()


def test_the_light_install_loads_and_acts(run):
    heavy = runpy.run_path(str(ROOT / "docker/requirements.py"))["HEAVY"]
    needs = [n for n in metadata.requires("rl_coach_lite") if not re.search(r"\bextra\b", n)]
    Path("site").mkdir()
    Path("site/rl_coach_lite").symlink_to(ROOT / "rl_coach_lite")
    code = samples("shipping.md")[0].replace("experiments/rooms", str(run))
    code += f"""
from rl_coach_lite.cli.main import main
print(list(policy.directives), main(["report", {str(run)!r}]))
import tensorflow
"""
    done = isolated(code, *(need for need in needs if not heavy.match(need)))
    assert done.stdout == "['navigator', 'driver'] 2\n", done.stderr
    assert "needs the full install" in done.stderr and "named 'tensorflow'" in done.stderr
