"""Three shipped presets reach their marks, unchanged and on the default seed."""

import pytest


@pytest.mark.parametrize("preset", ["CartPole_DQN", "CartPole_ClippedPPO", "PointMaze_Planner"])
def test_a_shipped_preset_reaches_its_mark(preset, launch):
    # Compiled as a user's run is, and not in the other tests' quick way.
    command = launch("validate", preset, "--json", XLA_FLAGS="").ends_with(0, seconds=600)
    (result,) = command.json["results"]
    assert result["passed"]
    assert result["evaluation"]["episodes"] == 100
