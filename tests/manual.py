"""The manual's code samples, and runs that cost no compilation."""

import re
from pathlib import Path

from support import hierarchy

import rl_coach_lite as coach
from rl_coach_lite.config.lookup import find_preset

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


def linear(**settings):
    """The manual's NumPy agent, which learns without any compilation. A round has 16 steps."""
    Path("linear_q.py").write_text(samples("extending/numpy-agent.md")[0])
    preset = find_preset("linear_q.py").preset
    defaults = {
        "env": preset.env.replace(max_episode_steps=20),
        "steps": 320,
        "heatup": coach.Steps(40),
        "round_steps": 16,
        "evaluate_every": coach.Steps(100),
        "eval_episodes": 1,
    }
    return preset.replace(**{**defaults, **settings})
