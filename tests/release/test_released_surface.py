"""Programs written against the release find all its names, arguments, flags, keys and columns."""

import json

from release_probes import SURFACE, differences, unpack
from release_surface import signature, surface


def breaks(released, today):
    """What a program could rely on in `released` and not in `today`."""
    return newly_required(released, today) + differences(without_required(released), today)


def without_required(tree):
    """An argument that had to be given may become optional."""
    if not isinstance(tree, dict):
        return tree
    return {key: without_required(value) for key, value in tree.items() if key != "required"}


def newly_required(released, today, path=""):
    if not (isinstance(released, dict) and isinstance(today, dict)):
        return []
    names = set(today.get("required", ())) - set(released.get("required", ()))
    found = [f"{path}/{name} must be given" for name in sorted(names)]
    for key in released:
        found += newly_required(released[key], today.get(key), f"{path}/{key}")
    return found


def test_todays_surface_contains_the_released_one(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setenv("SDL_AUDIODRIVER", "dummy")
    unpack()
    # This default changes only the speed of a new run, and stored runs keep their own.
    chosen_threads = "/rl_coach_lite/Preset/settings/names/threads/default was 1 and is None"
    assert breaks(json.loads(SURFACE.read_bytes()), surface()) == [chosen_threads]


def test_the_comparison_tells_a_break_from_an_addition():
    released = signature(lambda a, b=1: None)
    assert not breaks(released, signature(lambda a=0, b=1, c=2: None))
    assert breaks(released, signature(lambda a: None))
    assert breaks(released, signature(lambda a, b=2: None))
    assert breaks(released, signature(lambda a, c=0, b=1: None))
    assert breaks(released, signature(lambda a, *, b=1: None))
    assert breaks(released, signature(lambda a, b=1, *, c: None))
