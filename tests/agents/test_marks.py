"""A shipped preset reaches its mark, unchanged and on the default seed."""


def test_a_shipped_preset_reaches_its_mark(launch):
    # Compiled as a user's run is, and not in the other tests' quick way.
    command = launch("validate", "CartPole_ClippedPPO", "--json", XLA_FLAGS="")
    (result,) = command.ends_with(0, seconds=600).json["results"]
    assert result["passed"]
    assert result["evaluation"]["episodes"] == 100
