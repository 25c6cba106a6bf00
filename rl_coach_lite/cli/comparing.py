"""The commands that compare runs."""

import math
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from rl_coach_lite.api.finding import find_groups
from rl_coach_lite.cli.outcome import Outcome, table
from rl_coach_lite.reporting.curves import Estimate, describe_final, final
from rl_coach_lite.reporting.runs import Group


def report(args: Namespace) -> Outcome:
    from rl_coach_lite.api.reports import output_path, write_report

    path, groups = output_path(args.output), find_groups(args.runs)
    write_report(groups, path, args.rollouts, args.preset, args.env)
    return _summary(groups, path)


def _summary(groups: Sequence[Group], path: Path) -> Outcome:
    rows, entries = [["group", "runs", "success", "return"]], []
    for group in groups:
        scores = final(group)
        rows.append([group.label, str(len(group.runs)), *map(describe_final, scores.values())])
        entry = {"label": group.label, "runs": [run.url for run in group.runs]}
        entries.append(entry | {name: _interval(score) for name, score in scores.items()})
    return Outcome({"report": str(path), "groups": entries}, f"{table(rows)}\nReport: {path}")


def _interval(score: Estimate) -> dict[str, float] | None:
    middle, low, high, _ = (float(values[0]) for values in score)
    return None if math.isnan(middle) else {"iqm": middle, "low": low, "high": high}
