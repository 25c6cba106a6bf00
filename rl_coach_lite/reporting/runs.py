"""The runs of a report, and how they fall into groups."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from rl_coach_lite.core.jobs import Evaluation
from rl_coach_lite.reporting.tables import Columns
from rl_coach_lite.reporting.takes import Take

# They do not change the course of training.
INCIDENTAL = ("checkpoint_seconds", "checkpoint_steps", "keep_checkpoints")
LONGEST_LABEL = 80


@dataclass(frozen=True)
class Run:
    url: str
    tables: Mapping[str, Columns]  # by file name
    preset: str = ""  # empty for another library's, which has no settings either
    settings: Mapping[str, Any] = field(default_factory=dict)
    score: Evaluation | None = None  # a sweep's

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]

    def last(self, column: str) -> float:
        """The furthest that any log has come, in steps or in seconds."""
        ends = [table[column][-1] for table in self.tables.values() if len(table[column])]
        return float(max(ends, default=0))


@dataclass
class Group:
    label: str
    runs: list[Run]
    rollout: Take | str = ""  # or why there is none

    @property
    def env(self) -> str:
        """Empty if it is not known."""
        return str(self.runs[0].settings.get("env.source", "")).rpartition(":")[2]


def by_settings(runs: Iterable[Run]) -> list[Group]:
    """Runs that differ only in their seed make a group. One without settings stays alone."""
    alike = defaultdict(list)
    for run in runs:
        shared = {k: v for k, v in run.settings.items() if k not in ("seed", *INCIDENTAL)}
        alike[json.dumps([run.preset, shared], sort_keys=True) if shared else run.url].append(run)
    firsts = [members[0] for members in alike.values()]
    groups = [Group(_label(members, firsts), members) for members in alike.values()]
    counts = Counter(group.label for group in groups)
    for group in groups:
        if counts[group.label] > 1:
            group.label = group.runs[0].url
    return groups


def _label(members: Sequence[Run], firsts: Sequence[Run]) -> str:
    first = members[0]
    if len(members) == 1:
        return first.name
    paths = differing(run for run in firsts if run.preset == first.preset)
    changes = [f"{path}={first.settings[path]}" for path in paths if path in first.settings]
    label = " ".join([first.preset, *(c for c in changes if not c.startswith("seed="))])
    return label if len(label) <= LONGEST_LABEL else f"{first.name} and others"


def differing(runs: Iterable[Run]) -> list[str]:
    """The paths of the settings that are not the same in all the runs that have settings."""
    known = [run.settings for run in runs if run.settings]
    paths = dict.fromkeys(path for settings in known for path in settings)
    return [
        path
        for path in paths
        if path not in INCIDENTAL and len({repr(s.get(path, ...)) for s in known}) > 1
    ]
