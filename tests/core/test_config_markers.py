"""What a setting can declare: its meaning in older runs, and whether it is a switch."""

from typing import Annotated, Literal

import pytest

from rl_coach_lite.core.config import Config
from rl_coach_lite.core.config_data import (
    differences,
    from_data,
    keep_earlier_meanings,
    to_data,
    user_code,
)
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.markers import AbsentMeans, FixedOnResume


class Part(Config):
    scaling: Annotated[str, AbsentMeans("old")] = "new"
    size: int = 1


class Whole(Config):
    parts: dict[str, tuple[Part, ...]]
    size: int = 1


def whole(**settings):
    return Whole(parts={"a": (Part(**settings),)})


def stored_before_the_setting():
    data = to_data(whole())
    del data["parts"]["a"]["$tuple"][0]["scaling"]
    del data["size"]
    return data


def test_a_stored_config_that_lacks_a_setting_has_its_earlier_meaning():
    stored = stored_before_the_setting()
    code = user_code(whole())
    assert to_data(from_data(stored, code)) == to_data(whole(scaling="old"))
    assert list(differences(stored, to_data(whole()), code)) == [
        ("parts.a.0.scaling", "old", "new")
    ]


def test_a_resume_keeps_the_earlier_meaning_unless_the_preset_chooses_another():
    stored = stored_before_the_setting()
    resumed = keep_earlier_meanings(whole(size=2), stored)
    assert to_data(resumed) == to_data(whole(scaling="old", size=2))
    resumed_again = keep_earlier_meanings(whole(size=2), to_data(resumed))
    assert to_data(resumed_again) == to_data(resumed)
    assert keep_earlier_meanings(whole(scaling="mine"), stored).parts["a"][0].scaling == "mine"
    assert keep_earlier_meanings(whole(), to_data(whole())).parts["a"][0].scaling == "new"


def test_weights_alone_keep_only_the_earlier_meanings_that_shape_them():
    class Network(Part):
        inputs: Annotated[str, AbsentMeans("old"), FixedOnResume("it shapes the network")] = "new"

    kept = keep_earlier_meanings({"a": (Network(),)}, {"a": {"$tuple": [{}]}}, only_fixed=True)
    assert kept["a"][0].inputs == "old"
    assert kept["a"][0].scaling == "new"


class Switches(Config):
    optional: bool | None = None
    number_or_switch: float | bool = 0.5
    choice: Literal["auto", True, False] = "auto"
    number: int | None = None


def test_any_setting_that_allows_a_bool_takes_one():
    switches = Switches(optional=False).replace(number_or_switch=True, choice=False)
    assert switches.optional is False
    assert switches.number_or_switch is True
    assert switches.choice is False
    with pytest.raises(InputError, match="not a switch"):
        Switches(number=True)
