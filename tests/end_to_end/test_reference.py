"""The API reference is complete: every public name, argument and field is described."""

import inspect
import re
import runpy
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import rl_coach_lite
from rl_coach_lite import extending
from rl_coach_lite.config.explaining import field_docstrings, meaning_of
from rl_coach_lite.core.config import Config

ROOT = Path(__file__).parents[2]
SOURCES = [path.read_text("utf-8") for path in (ROOT / "rl_coach_lite").rglob("*.py")]
reference = SimpleNamespace(**runpy.run_path(str(ROOT / "docs/reference.py")))
PUBLIC = {
    name: value for page in reference.PAGES for name, value in reference.public_names(page).items()
}
DEFINITIONS = {name: value for name, value in PUBLIC.items() if reference.is_defined_here(value)}


def describes(docstring, name):
    """It has an entry under `Args:` or `Attributes:`, or a sentence with `name` in backticks."""
    return bool(re.search(rf"^\s+\**{name}: \S|`\**{name}`", docstring, re.MULTILINE))


def undescribed_arguments(function, docstring):
    names = [name for name in inspect.signature(function).parameters if name not in ("self", "cls")]
    return [name for name in names if not describes(docstring, name)]


def gaps(value):
    """What the docstrings of a class or function leave out."""
    if not value.__doc__:
        return ["its docstring"]
    if not inspect.isclass(value):
        return undescribed_arguments(value, value.__doc__)

    bases = [base for base in value.__mro__ if reference.is_defined_here(base)]
    missing = []
    for name in reference.fields_of(value):
        if not any(describes(b.__doc__, name) or name in field_docstrings(b) for b in bases):
            missing.append(name)
    constructor = vars(value).get("__init__")
    is_record = issubclass(value, Config) or reference.fields_of(value)
    is_written_out = constructor and constructor.__qualname__.startswith(value.__name__)
    if is_written_out and not is_record and value not in reference.MADE_BY_THE_PACKAGE:
        missing += undescribed_arguments(constructor, f"{value.__doc__}\n{constructor.__doc__}")
    for name, method in reference.methods_of(value).items():
        missing += [f"{name}: {gap}" for gap in gaps(method)]
    return missing


def test_the_reference_has_every_exported_name():
    assert {*rl_coach_lite.__all__, *extending.__all__} <= PUBLIC.keys()


def test_every_public_name_describes_its_arguments_and_fields():
    found = {name: gaps(value) for name, value in DEFINITIONS.items()}
    assert {name: missing for name, missing in found.items() if missing} == {}


def test_a_gap_is_noticed():
    def scale(value, factor):
        """Scales `value`."""

    assert gaps(scale) == ["factor"]
    assert gaps(lambda: None) == ["its docstring"]


def test_every_built_in_setting_has_a_meaning():
    def subclasses(cls):
        for subclass in cls.__subclasses__():
            yield subclass
            yield from subclasses(subclass)

    configs = {cls for cls in subclasses(Config) if reference.is_defined_here(cls)}
    assert rl_coach_lite.DQN in configs
    settings = [(cls, name) for cls in configs for name in cls.model_fields]
    assert [setting for setting in settings if not meaning_of(*setting)] == []


def test_exported_constants_and_type_aliases_have_docstrings():
    undocumented = PUBLIC.keys() - DEFINITIONS.keys()
    assert "Weights" in undocumented
    for source in SOURCES:
        # Cheaper than parsing every file: an assignment, its further lines, and then a docstring.
        assigned = re.findall(r'^ *(\w+)(?::| =) .*\n(?:[ )\]].*\n)*?"""', source, re.MULTILINE)
        undocumented -= set(assigned)
    assert undocumented == set()


def test_no_two_classes_share_a_name():
    names = Counter(re.findall(r"^class (\w+)", "\n".join(SOURCES), re.MULTILINE))
    assert [name for name, count in names.items() if count > 1] == []
