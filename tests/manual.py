"""The manual's code samples, and runs that cost no compilation."""

import re
from pathlib import Path

from support import hierarchy

import rl_coach_lite as coach

ROOT = Path(__file__).parent.parent


def samples(page, language="python"):
    text = (ROOT / "docs" / page).read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def run_sample(source, swaps, **names):
    """Runs a sample, with `swaps` in its text that make it small. Returns its variables."""
    for old, new in swaps.items():
        assert old in source
        source = source.replace(old, new)
    exec(source, names)
    return names


def unlearned(**settings):
    """A hierarchy whose heat-up never ends."""
    return hierarchy(heatup=coach.Steps(10**6), **settings)
