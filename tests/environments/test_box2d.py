"""What a user without Box2D is told, where it has a wheel and where it has none."""

import platform
import sys

import pytest

import rl_coach_lite as coach
from rl_coach_lite.core.errors import InputError


@pytest.mark.parametrize(
    ("machine", "python", "advice"),
    [
        ("x86_64", (3, 13), r'pip install "\.\[box2d\]"'),
        ("aarch64", (3, 13), "no wheel.*pip install box2d-py"),
        ("x86_64", (3, 14), "no wheel.*pip install box2d-py"),
    ],
)
def test_the_advice_fits_the_platform(machine, python, advice, monkeypatch):
    for name in [name for name in sys.modules if name.startswith("gymnasium.envs.box2d")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "Box2D", None)
    make_env = coach.make_env
    with monkeypatch.context() as patch, pytest.raises(InputError, match=advice):
        patch.setattr(platform, "machine", lambda: machine)
        patch.setattr(sys, "version_info", python)
        make_env("LunarLander-v3")
