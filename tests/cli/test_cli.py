"""The command: its output, its exit status and its messages."""

import importlib.util
import json
import os
import subprocess
import sys
from pathlib import Path

import imageio.v2 as imageio
import numpy as np
import pytest
from support import COACH, SHRINK, TOYS, flat, hierarchy, rows
from toys import Flawed

import rl_coach_lite as coach
from rl_coach_lite.api.inspect import inspect
from rl_coach_lite.cli.main import main

DQN = ["-p", "CartPole_DQN"]
FLAWED = [*DQN, "-lvl", f"{TOYS}:Flawed"]
BLOCK = "import sys; sys.modules['tensorflow'] = sys.modules['keras'] = None\n"


def without_tensorflow(code):
    done = subprocess.run([sys.executable, "-c", BLOCK + code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_train_evaluate_and_inspect_through_the_installed_command(launch):
    words = ["--steps", "1.2k", "--eval_episodes=2", "-ep", "my runs", "-e", "été", "--json"]
    train = launch(*FLAWED, "--env-arg", "flaw=print", *SHRINK, *words).ends_with(0)
    assert (train.json["steps"], train.json["episodes"]) == (1280, 182)
    assert train.json["run"] == str(Path("my runs/été").absolute())
    assert train.json["evaluation"]["success_rate"] is None
    # The environment's prints, and no word from TensorFlow.
    first_words = {line.split()[0] for line in train.err.splitlines()}
    first_words -= {word for word in first_words if word.endswith("/1,200")}  # progress, if slow
    assert first_words == {"chatter", "Learning", "Checkpoints", "Run:", "To"}
    run = Path(train.json["run"])
    assert json.loads((run / "config.json").read_text())["config"]["agent"]["batch_size"] == 16
    header = (run / "evaluations.csv").read_text()
    assert header.startswith("steps,seconds,mean_return,success_rate")

    found = launch("inspect", run, "--json").ends_with(0).json
    assert (found["steps"], found["checkpoints"]) == (1280, [1280])
    assert [(level["name"], level["updates"]) for level in found["levels"]] == [("agent", 128)]
    assert "Name it again" in launch("evaluate", run).ends_with(2).err
    scored = launch("evaluate", run, "--episodes", 2, *FLAWED[2:], "--json").ends_with(0)
    alias = launch(*FLAWED, "-crd", run, "--evaluate", "--episodes", 2, "--json").ends_with(0)
    assert scored.json == alias.json == train.json["evaluation"]


def test_help_list_load_and_evaluate_need_no_tensorflow():
    run = coach.train(hierarchy(), steps=96).run
    printed = without_tensorflow(f"""
import contextlib, rl_coach_lite as coach
from rl_coach_lite.cli.main import main
with contextlib.suppress(SystemExit):
    main(["--help"])
assert main(["-l"]) == main(["evaluate", "{run}", "--episodes", "1"]) == 0
policy = coach.load("{run}")
print(policy.act(coach.make_env("FourRooms-v0").reset()[0]).shape, list(policy.directives))
""")
    for text in ("--num-workers", "FourRooms_HAC", "1 episodes", "(2,) ['navigator', 'driver']"):
        assert text in printed


BAD_INPUT = [
    (["-p", "CartPole_DQM"], "Did you mean 'CartPole_DQN'"),
    (["-p", "absent.py"], "no file 'absent.py'"),
    (["trian"], "Did you mean 'train'"),
    ([*DQN, "--stpes", "5"], "Did you mean '--steps'"),
    ([*DQN, "--steps", "many"], "not a count"),
    ([*DQN, "--steps", "0"], "Name them with --data"),
    ([*DQN, "-lvl", "CartPol-v1"], "Did you mean 'CartPole-v1'"),
    ([*DQN, "-lvl", f"{TOYS}:Flaved"], "Did you mean 'Flawed'"),
    ([*DQN, "-lvl", "absent:Env"], "no module 'absent'"),
    ([*DQN, "-lvl", "./envs/robot:Robot"], "neither a module's name nor a file"),
    ([*DQN, "-lvl", "FrozenLake-v1", "--env-arg", "map_name=9x9"], "KeyError: '9x9'"),
    ([*DQN, "-lvl", f"{TOYS}:Unseeded"], "must take seed and options"),
    ([*DQN, "-n", "2", "-lvl", "CartPol-v1"], "Unknown environment"),
    (["trainer", "redis://:my p@ss@host"], "arguments: redis://***@host"),
    ([*DQN, "-lvl", "Pendulum-v1"], "DQN does not fit the action space of Pendulum-v1, Box"),
    (
        ["-p", "Pendulum_SAC", "-lvl", "CartPole-v1"],
        "SAC does not fit the action space of CartPole",
    ),
    (["-p", "FourRooms_HAC", "-lvl", "Pendulum-v1"], "no key 'achieved_goal'"),
    (["-p", "FourRooms_HAC", "-cp", "levels.navigator.agent=DQN()"], "'navigator': DQN does not"),
    ([*DQN, "--env-arg", "gravty=1"], "argument 'gravty'"),
    ([*DQN, "-cp", "agent.discount=2"], "discount cannot be 2"),
    ([*FLAWED, "--env-arg", "flaw=shape"], "has shape (3,), which does not fit its space"),
    ([*FLAWED, "--env-arg", "flaw=bounds"], "is 50, which does not fit its space"),
    ([*FLAWED, "-dg"], "cannot be shown or recorded"),
    ([*FLAWED, "-asc"], "has none for"),
    ([*DQN, "-asc", "--eval-episodes", "0"], "periodic evaluations, which are turned off"),
    ([*DQN, "--weights-only"], "needs -crd"),
    ([*DQN, "--store", "gs://bucket"], "not a gs://"),
    ([*DQN, "-crd", "nowhere"], "no checkpoint in"),
    (["trainer", *DQN], "--redis URL and -e NAME"),
    (["rollout-worker", "-e", "a", "--redis", "localhost"], "not valid"),
]


@pytest.mark.parametrize(("words", "said"), BAD_INPUT, ids=[said for _, said in BAD_INPUT])
def test_bad_input_exits_2_with_one_message_and_leaves_nothing(words, said, capfd):
    assert main(words) == 2
    out, err = capfd.readouterr()
    assert not out and said in err and len(err.splitlines()) == 1
    assert not list(Path().iterdir())


def test_a_missing_extra_gives_the_install_command(monkeypatch, capfd):
    find = importlib.util.find_spec
    monkeypatch.setattr(importlib.util, "find_spec", lambda n: None if n == "ale_py" else find(n))
    assert main([*DQN, "-lvl", "ALE/Unlisted-v5"]) == 2
    assert 'pip install ".[atari]"' in capfd.readouterr().err


def test_an_error_in_the_users_code_shows_its_traceback(launch):
    err = launch(*FLAWED, "--env-arg", "flaw=raise").ends_with(1).err
    assert "toys.py" in err and "RuntimeError: the gearbox broke" in err


@pytest.mark.parametrize(
    ("flaw", "said"),
    [
        ("nan", "The step of Flawed gave nan in entry 1 of the observation"),
        ("nan_reward", "The step of Flawed gave the reward nan"),
        ("huge_reward", "Level 'agent' diverged at step 144: its value_loss is"),
    ],
)
def test_nan_stops_the_run_and_spares_the_last_good_checkpoint(flaw, said):
    agent = coach.ClippedPPO(hidden=(4,), update_every=coach.Decisions(48), epochs=1)
    env = coach.Env(source=Flawed, args={"flaw": flaw, "at": 130})
    with pytest.raises(coach.CoachError, match=said) as raised:
        coach.train(flat(env, agent, heatup=None), experiment_name="run", checkpoint_steps=48)
    assert raised.value.exit_status == 1
    assert inspect("experiments/run")["checkpoints"] == [48, 96]
    assert coach.load("experiments/run").act(np.zeros(2)) in (0, 1)


def test_text_stays_text_in_the_csv():
    env = coach.Env(source=Flawed, log_info=["note", "height"], success_key="done_well")
    row = rows(coach.train(flat(env), steps=32).run)[0]
    assert (row["info.note"], row["info.height"], row["success"]) == ("'=1+1", "7", "1")


@pytest.mark.parametrize(("mark", "status"), [(1, 0), (501, 1)])
def test_validate_exits_1_if_a_mark_is_missed(mark, status, capfd):
    Path("p.py").write_text(
        "from rl_coach_lite import *\n"
        f"preset = Preset(env='CartPole-v1', agent=DQN(), steps=9, mark=Mark(mean_return={mark}))"
    )
    assert main(["validate", "p.py", "--seeds", "0-1", "--json"]) == status
    results = json.loads(capfd.readouterr().out)["results"]
    assert [(r["seed"], r["evaluation"]["episodes"]) for r in results] == [(0, 100), (1, 100)]


def test_recordings_show_the_subgoal(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    shown = {"render": True, "dump_gifs": True, "dump_mp4": True}
    run = coach.train(hierarchy(), steps=64, max_episode_steps=6, **shown).run
    frames = imageio.mimread(run / "videos/step-64.gif")
    # The driver's colour, below the legend.
    assert (np.abs(frames[0][40:, :, :3] - np.array([156, 54, 181])).sum(2) < 20).sum() > 20
    assert len(imageio.mimread(run / "videos/step-64.mp4")) == 6


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_reader_that_leaves_early_causes_no_error(unbuffered):
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "wb") as pipe:
        environment = os.environ | {"PYTHONUNBUFFERED": unbuffered}
        done = subprocess.run([COACH, "list"], stdout=pipe, stderr=subprocess.PIPE, env=environment)
    assert (done.returncode, done.stderr) == (0, b"")
