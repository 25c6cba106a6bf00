"""`coach sweep`, `coach show`, and Optuna."""

import json
import signal
from pathlib import Path

import pytest
from manual import run_sample, samples
from servers import until
from support import flat, hierarchy, rows

import rl_coach_lite as coach
from rl_coach_lite.api.inspect import inspect
from rl_coach_lite.cli.main import main
from rl_coach_lite.config.explaining import as_flags, explain
from rl_coach_lite.config.lookup import find_preset, preset_names, resolve
from rl_coach_lite.config.values import parse_grid
from rl_coach_lite.runs.sweeps import Shared, default_name, plan

# Its runs fail or wait, as their `mood` and the file "go" say. A script costs no compilation.
PRESET = """
import os, time, gymnasium
from rl_coach_lite import *

def cart(mood):
    if mood == "raises":
        raise RuntimeError("the gearbox broke")
    if mood == "dies":
        os._exit(7)
    while not os.path.exists("go"):
        open("waiting", "w").close()
        time.sleep(0.05)
    return gymnasium.make("CartPole-v1")

preset = Preset(env=cart, agent=Scripted(function=lambda seen: int(seen[2] > 0)), steps=400,
                round_steps=20, evaluate_every=Steps(200), periodic_episodes=1, eval_episodes=1)
"""


def test_a_sweep_outlives_failures_and_resumes(launch, capfd):
    Path("cart.py").write_text(PRESET)
    words = ["sweep", "-p", "cart.py", "--episodes", "3", "--rollouts", "0", "-e", "my sweep"]
    sweep = launch(*words, "--grid", "env.args.mood=raises, fine;", "-j", "1", "--json")
    until(Path("waiting").exists)
    sweep.process.send_signal(signal.SIGTERM)
    assert "FAILED. RuntimeError('the gearbox broke')" in sweep.ends_with(143).err

    # As if the stop had come halfway. Another process would cost TensorFlow's import again.
    Path("go").touch()
    folder = Path(sweep.json["sweep"])
    name = next(folder.glob("*fine*.log")).stem
    half = {"steps": 200, "env_args": {"mood": "fine"}, "experiment_name": name}
    run = coach.train("cart.py", experiment_path=folder, **half).run
    assert main([*words, "--grid", "env.args.mood=dies,fine", "--json"]) == 1
    failed, scored = json.loads(capfd.readouterr().out)["results"]
    assert "Continuing from step 200" in Path(f"{run}.log").read_text()
    assert (failed["mean_return"], failed["error"]) == (None, "Its process ended with status 7.")
    shared = coach.evaluate(run, episodes=3, seed=1000, preset="cart.py")
    assert (scored["mean_return"], inspect(run)["steps"]) == (shared.mean_return, 400)
    assert [row["env.args.mood"] for row in rows(folder, "results.csv")] == ["dies", "fine"]
    assert "on the same 3 episodes" in (folder / "report.html").read_text()

    assert main([*words, "--grid", "env.args.mood=fine"]) == 0
    out, err = capfd.readouterr()
    assert "0 of 1 runs to do" in err and f"{shared.mean_return:.3g}" in out
    assert main([*words, "--grid", "env.args.mood=fine", "-cp", "lag=1"]) == 2
    assert "lag was 0 and is now 1" in capfd.readouterr().err


def test_a_plan_has_every_combination_and_a_name_that_follows_its_settings():
    grid = parse_grid(["agent.hidden=(8,), (8, 8); env.args.map='a,b;c', ../d", "steps=1k"])
    assert grid["env.args.map"] == ["'a,b;c'", "../d"]
    presets, shared = ["cartpole_dqn", "Pendulum_SAC"], Shared(None, {}, None, [], None, 0, 0, 9)
    trials = plan(presets, grid, [0, 1, 1], shared)
    names = {trial.name for trial in trials}
    assert len(names) == len(trials) == 16 and not any("/" in name for name in names)
    assert {trial.settings["agent.hidden"] for trial in trials} == {"(8,)", "(8, 8)"}
    assert default_name(trials) == default_name(plan(presets, grid, [5], shared))
    changed = shared._replace(overrides=["lag=1"])
    assert default_name(trials) != default_name(plan(presets, grid, [0, 1], changed))


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["--grid", "agent.discount=0.9,2"], "agent.discount=2: In agent: DQN.discount cannot"),
        (["--grid", "agent.discount=0.9,"], "not of the form name=value,value"),
        (["--grid", "lag=0,1", "--grid", "lag=2"], "has lag twice"),
        (["--grid", "seed=0,1"], "with --seeds"),
        (["-p", "cartpole_dqn"], "has CartPole_DQN twice"),
        (["--seeds", "0-1e12"], "more than 1,000 seeds"),
        (["--seeds", "1-1k", "--grid", "lag=0,1"], "at most 1,000 runs"),
        (["-j", "0"], "at least 1"),
    ],
)
def test_a_bad_sweep_starts_nothing(words, said, capfd):
    assert main(["sweep", "-p", "CartPole_DQN", *words]) == 2
    assert said in capfd.readouterr().err and not list(Path().iterdir())


@pytest.mark.parametrize("name", preset_names())
def test_every_setting_has_a_meaning_and_reads_back(name):
    preset = find_preset(name).preset
    assert [s.path for s in explain(preset) if s.assignable and not s.meaning] == []
    other = preset.replace(steps=1, lag=3, env=preset.env.replace(count=77))
    assert resolve(other, other.env, as_flags(preset)) == preset


def test_show_prints_what_cp_takes(capfd):
    changes = "levels.*.agent.hidden=(7,); env.args.note='a; # b'; levels.driver.filters.0.clip=3"
    assert main(["show", "fourrooms_hac", "-cp", changes]) == 0
    printed, preset = capfd.readouterr().out, find_preset("FourRooms_HAC").preset
    assert "levels.driver.agent.discount=0.95; # The discount on" in " ".join(printed.split())
    args = preset.env.replace(args={"note": ""})
    assert resolve(preset, args, printed) == resolve(preset, args, changes) != preset
    coded = hierarchy().levels["driver"].directive.replace(achieved=len)
    shown = as_flags(resolve(hierarchy(), preset.env, {"levels.driver.directive": coded}))
    assert "\n# levels.driver.directive.achieved is len." in shown


def test_the_manuals_optuna_study():
    swaps = {'"CartPole_DQN"': "preset", "n_trials=30": "n_trials=2"}
    preset = flat(steps=224, heatup=coach.Steps(10**6))
    study = run_sample(samples("sweeps.md")[0], swaps, preset=preset)["study"]
    configs = [json.loads(path.read_text()) for path in sorted(Path().glob("*/*/config.json"))]
    tried = [trial.params["discount"] for trial in study.trials]
    assert [config["config"]["agent"]["discount"] for config in configs] == tried
    assert [list(trial.intermediate_values) for trial in study.trials] == [[224], [224]]
