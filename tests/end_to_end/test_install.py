"""The package installed outside the checkout. Its dependencies are borrowed from this Python."""

import json
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from support import SHRINK

ROOT = Path(__file__).parents[2]


def run(*words, **settings):
    done = subprocess.run(words, capture_output=True, text=True, **settings)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_it_finds_its_presets_and_trains(route, tmp_path):
    source, target = tmp_path / "source", tmp_path / "installed"
    litter = shutil.ignore_patterns(".*", "build", "experiments", "__pycache__", "*.egg-info")
    shutil.copytree(ROOT, source, ignore=litter)
    pip, offline = (
        [sys.executable, "-m", "pip"],
        ["--no-deps", "--no-index", "--no-build-isolation"],
    )
    if route == "wheel":
        run(*pip, "wheel", *offline, source)
        (package,) = tmp_path.glob("*.whl")
    else:
        git = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost"]
        for command in (["init"], ["add", "."], ["commit", "-m", "Test"]):
            run(*git, *command, cwd=source)
        package = f"git+file://{source}"
    run(*pip, "install", *offline, "--target", target, package)
    shutil.rmtree(source)

    # -S leaves out the .pth file that points at the checkout.
    command = [sys.executable, "-S", target / "bin/coach", "-p", "FourRooms_HAC", *SHRINK]
    environment = {"PYTHONPATH": f"{target}:{sysconfig.get_path('purelib')}"}
    printed = run(*command, "--steps", "1200", "--eval-episodes", "1", "--json", env=environment)
    assert json.loads(printed)["steps"] >= 1200
