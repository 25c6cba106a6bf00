"""The runs of a report, and how they fall into groups."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from rl_coach_lite.core.jobs import Evaluation
from rl_coach_lite.core.protocols import Sketch
from rl_coach_lite.environments.config import short_name_of
from rl_coach_lite.reporting.tables import Columns
from rl_coach_lite.reporting.takes import Take

# Settings that do not change the course of training.
INCIDENTAL = ("checkpoint_seconds", "checkpoint_steps", "keep_checkpoints")
LONGEST_LABEL = 80


@dataclass(frozen=True)
class Run:
    """One run, as a report sees it: its logs and its settings."""

    url: str
    tables: Mapping[str, Columns]  # by file name
    preset: str = ""  # empty for another library's run, which has no settings either
    settings: Mapping[str, Any] = field(default_factory=dict)
    score: Evaluation | None = None  # its final score, if it is part of a sweep

    @property
    def name(self) -> str:
        """The last part of its folder or URL."""
        return self.url.rpartition("/")[2]

    def last(self, column: str) -> float:
        """The furthest that any log has come, in steps or in seconds."""
        ends = [table[column][-1] for table in self.tables.values() if len(table[column])]
        return float(max(ends, default=0))


@dataclass
class Group:
    """Runs that are averaged into one curve, usually the seeds of one experiment."""

    label: str
    runs: list[Run]
    rollout: Take | str = ""  # an episode to show, or why there is none
    plan: Sketch | None = None  # what a planner intends at the start of that episode

    @property
    def env(self) -> str:
        """The name of the runs' environment. Empty if it is not known."""
        return short_name_of(str(self.runs[0].settings.get("env.source", "")))


def by_settings(runs: Iterable[Run]) -> list[Group]:
    """Groups the runs that differ only in their seed. One without settings stays alone."""
    alike = defaultdict(list)
    for run in runs:
        alike[_group_key(run)].append(run)
    first_runs = [members[0] for members in alike.values()]
    groups = [Group(_label(members, first_runs), members) for members in alike.values()]
    counts = Counter(group.label for group in groups)
    for group in groups:
        if counts[group.label] > 1:
            group.label = group.runs[0].url
    return groups


def _group_key(run: Run) -> str:
    ignored = ("seed", *INCIDENTAL)
    settings = {path: value for path, value in run.settings.items() if path not in ignored}
    if not settings:
        return run.url
    return json.dumps([run.preset, settings], sort_keys=True)


def _label(members: Sequence[Run], first_runs: Sequence[Run]) -> str:
    """A group's name: its preset, and the settings in which it differs from the other groups."""
    first = members[0]
    if len(members) == 1:
        return first.name
    paths = differing(run for run in first_runs if run.preset == first.preset)
    changes = [
        f"{path}={first.settings[path]}"
        for path in paths
        if path in first.settings and path != "seed"
    ]
    label = " ".join([first.preset, *changes])
    return label if len(label) <= LONGEST_LABEL else f"{first.name} and others"


def differing(runs: Iterable[Run]) -> list[str]:
    """The paths of the settings that are not the same in all the runs that have settings."""
    known = [run.settings for run in runs if run.settings]
    paths = []
    for path in dict.fromkeys(path for settings in known for path in settings):
        values = {repr(settings[path]) if path in settings else None for settings in known}
        if len(values) > 1 and path not in INCIDENTAL:
            paths.append(path)
    return paths
