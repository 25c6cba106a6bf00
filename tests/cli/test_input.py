"""Input as people give it, and the limits."""

import re
import shlex
from pathlib import Path

import pytest
from manual import ROOT

from rl_coach_lite.api.inspect import inspect
from rl_coach_lite.cli.commands import COMMANDS, parse
from rl_coach_lite.cli.main import main
from rl_coach_lite.cli.retired import RETIRED
from rl_coach_lite.config.lookup import find_preset, resolve
from rl_coach_lite.runs import limits

SOURCE = '''"""Préréglage."""\r\nfrom rl_coach_lite import *\r\n\r
preset = Preset(env="CartPole-v1", agent=DQN(hidden=[4]), steps=1e6)\r\n'''
DQN = ["-p", "CartPole_DQN"]


def test_a_preset_from_windows_in_a_folder_with_spaces_and_accents(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    Path("Mes Préréglages").mkdir()
    Path("Mes Préréglages/Mon essai.PY").write_bytes(SOURCE.encode("utf-8-sig"))
    preset = ["-p", "~/Mes Préréglages/Mon essai.PY", "--steps", "0.032K", "--eval-episodes", "0"]
    assert main([*preset, "-ep", "~/mes runs/", "-e", "été/", "--store", "~/dépôt à moi/"]) == 0
    assert (
        inspect("~/mes runs/été/@32")["preset"] == inspect("dépôt à moi")["preset"] == "Mon essai"
    )


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (SOURCE.encode("utf-16"), "is not UTF-8 text"),
        (SOURCE.encode("cp1252"), "is not UTF-8 text"),
        (SOURCE.replace(" = ", "\xa0= ").encode(), "p.py, line 4: invalid non-printable character"),
    ],
    ids=["utf-16", "cp1252", "pasted from a page"],
)
def test_a_preset_that_python_cannot_read_is_bad_input(data, said, capfd):
    Path("p.py").write_bytes(data)
    assert main(["show", "p.py"]) == 2 and said in capfd.readouterr().err


@pytest.mark.parametrize(
    "text",
    [
        " steps = 100k ; agent . activation = 'tanh' ; ",
        'steps=1e5;agent.activation="tanh";;',
        "steps=100_000; # it's the budget; really\r\nagent.activation=tanh\r\n",
    ],
)
def test_overrides_as_people_type_them(text):
    preset = find_preset(" cartpole_dqn ").preset
    changed = resolve(preset, preset.env, text)
    assert (changed.steps, changed.agent.activation) == (100_000, "tanh")


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ([*DQN, "-cp", "agent.memory.capacity=200M"], "`memory.capacity` of level 'agent'"),
        ([*DQN, "-cp", "agent.hidden=(100000, 100000)"], "`hidden` of level 'agent'"),
        (["-p", "FourRooms_HAC", "-cp", "levels.*.agent.memory.capacity=60M"], "there are 8.0 GB"),
        ([*DQN, "-n", "500"], "500 processes would need at least"),
        ([*DQN, "-cp", "env.own_process=True; env.count=500"], "500 processes"),
        ([*DQN, "-cp", "env.count=1M"], "at most 65,536 environments"),
    ],
)
def test_what_would_exhaust_the_machine_is_refused_at_the_start(words, said, monkeypatch, capfd):
    monkeypatch.setattr(limits, "memory", lambda: 8 * 2**30)
    assert main(words) == 2
    assert said in capfd.readouterr().err and not list(Path().iterdir())


def test_a_containers_limit_counts(monkeypatch):
    monkeypatch.setattr(limits, "CONTAINER_LIMIT", Path("memory.max"))
    Path("memory.max").write_text("max\n")
    assert limits.memory() > 2**20
    Path("memory.max").write_text(f"{2**20}\n")
    assert limits.memory() == 2**20


def test_rl_coachs_other_flags_say_what_to_use(capfd):
    assert main([*DQN, "--export_onnx_graph"]) == 2
    assert "is not supported. Use `coach export" in capfd.readouterr().err
    guide = (ROOT / "docs/from-rl-coach.md").read_text().replace("_", "-")
    assert [flag for flag in RETIRED if f"`{flag}`" not in guide] == []


def test_the_reference_has_every_command_and_the_manuals_commands_parse():
    reference = (ROOT / "docs/command.md").read_text()
    assert [name for name in COMMANDS if f"`coach {name}" not in reference] == []
    pages = "".join(page.read_text() for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")])
    lines = re.findall(r"(?m)^coach ([^|&>\n]*)", pages.replace("\\\n", " "))
    assert {parse(shlex.split(line, comments=True))[0] for line in lines} > {"sweep", "export"}
