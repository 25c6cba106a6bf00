"""The samples of the guides whose subjects have no test of them."""

from pathlib import Path
from types import SimpleNamespace

import gymnasium
import numpy as np
from gymnasium import spaces
from manual import run_sample, samples, unlearned

import rl_coach_lite as coach
from rl_coach_lite.environments.spec import Spec
from rl_coach_lite.levels.binding import bind_levels
from rl_coach_lite.networks.runtime import keras
from rl_coach_lite.runs.discovery import read_run
from rl_coach_lite.snapshots import kinds


def test_the_preset_for_rl_coachs_users():
    preset = run_sample(samples("from-rl-coach.md")[0], {})["preset"]
    assert coach.train(preset, steps=40, eval_episodes=0).steps == 40


def test_the_samples_for_stable_baselines_users():
    training, converting = samples("from-sb3.md")
    assert run_sample(training, {"steps=50_000": "steps=32, round_steps=32"})["action"] in (0, 1)
    Path("sb3_run").mkdir()
    np.savez("sb3_run/evaluations.npz", timesteps=[1000, 2000], results=[[1, 2], [3, 5]])
    run_sample(converting, {})
    table = read_run("sb3_run").tables["evaluations.csv"]
    assert (table["steps"].tolist(), table["mean_return"].tolist()) == ([1000, 2000], [1.5, 4])


def public():
    return {name: getattr(coach, name) for name in coach.__all__} | {"coach": coach}


def acts(preset):
    """Whether the preset fits its environment, and its levels decide, without any learning."""
    run = coach.train(preset, steps=32, eval_episodes=0, overrides="heatup=Steps(999)").run
    return coach.evaluate(run, episodes=1, max_episode_steps=5, preset=preset).episodes == 1


def test_the_samples_of_hierarchies():
    whole, top, frozen = samples("hierarchies.md")
    skills = samples("skills.md")[0]
    preset = run_sample(whole, {})["preset"]
    top = run_sample(f"top = {top}", {}, **public())["top"]
    assert acts(preset.replace(levels={**preset.levels, "planner": top}))
    for sample in (skills, frozen):
        levels = run_sample(sample, {}, **public())["levels"]
        assert len(coach.Preset(env="FourRooms-v0", levels=levels, steps=1).stack) == 2


def test_the_samples_of_networks():
    parts, own = samples("networks.md")
    agent = run_sample(parts, {}, **public())["agent"]
    seen = spaces.Dict(camera=spaces.Box(0, 255, (40, 40, 3), np.uint8), joints=spaces.Box(0, 1))
    (level,) = bind_levels({"a": coach.Level(agent=agent)}, Spec("", seen, spaces.Discrete(2)))
    assert len(level.actor.network.branches) == 2 and level.state == 128
    made = run_sample(own, {}, **public(), keras=keras)
    assert made["encoder"]((40, 40, 3))(np.zeros((1, 40, 40, 3))).shape == (1, 12 * 12 * 8)
    assert made["network"]([(3,)], 2)([np.zeros((1, 3))]).shape == (1, 2)


def test_the_samples_of_robots():
    cloning, driving, cropping = samples("robots.md")
    assert run_sample(cropping, {})["make"]().reset(seed=0)[0]["costmap"].shape == (64, 64, 1)
    assert run_sample(cloning, {})["preset"].agent.demonstrations == "demos"
    coach.train(
        "Planning_ClippedPPO",
        steps=1,
        eval_episodes=0,
        experiment_name="better",
        overrides="round_steps=8",
    )
    assert np.isfinite(run_sample(driving, {"240": "3"})["reward"])


def test_the_samples_of_snapshots_and_models():
    ran = run_sample(samples("snapshots.md")[0], {})
    np.testing.assert_array_equal(ran["observation"], ran["env"].reset(seed=0)[0])
    ran = run_sample(samples("worlds.md")[0], {})
    assert (ran["model"].state != ran["before"]).any()


def test_the_samples_for_your_own_simulator():
    env = run_sample(f"env = {samples('distributed.md')[0]}", {}, **public())["env"]
    assert [env.args_for(instance)["port"] for instance in (-1, 0, 1)] == [4999, 5000, 5001]

    robot = run_sample(samples("snapshots.md")[1], {}, gymnasium=gymnasium)["Robot"]
    assert kinds.has_state_methods(robot())

    def commanded():
        inner = gymnasium.make("Reacher-v5")
        return gymnasium.wrappers.TransformAction(
            inner, lambda c: np.array([c.speed, c.turn]), None
        )

    names = {**public(), "Robot": commanded, "Command": SimpleNamespace}
    env = run_sample(samples("environments.md")[0], {}, **names)["make"]()
    env.reset(seed=0)
    env.step(np.float32([0.5, -0.25]))
    assert env.unwrapped.data.ctrl.tolist() == [0.5, -0.25]


def test_the_sample_of_the_api():
    swaps = {'"FourRooms_HAC", steps=100_000': "preset", "episodes=100": "episodes=1"}
    ran = run_sample(samples("command.md")[0], swaps, preset=unlearned(steps=32))
    assert Path("take.gif").exists() and ran["action"] in ran["env"].action_space
    assert list(ran["policy"].directives) == ["navigator", "driver"]
    ran = run_sample(samples("command.md")[1], {"1000": "3"}, policy=ran["policy"])
    assert ran["actions"] in ran["envs"].action_space
