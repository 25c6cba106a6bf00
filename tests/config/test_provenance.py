"""The facts that a checkpoint records about the process that wrote it."""

import sys
from pathlib import Path

import numpy as np

from rl_coach_lite.config.lookup import find_preset
from rl_coach_lite.config.provenance import provenance


def test_of_two_installed_copies_it_names_the_imported_one(monkeypatch):
    shadowed = Path("later/numpy-1.0.0.dist-info")
    shadowed.mkdir(parents=True)
    (shadowed / "METADATA").write_text("Name: numpy\nVersion: 1.0.0\n")
    monkeypatch.setattr(sys, "path", [*sys.path, str(shadowed.parent.absolute())])
    assert provenance(find_preset("CartPole_DQN"))["numpy"] == np.__version__
