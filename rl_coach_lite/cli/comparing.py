"""The commands that compare runs: `report` and `sweep`."""

import math
from argparse import Namespace
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from rl_coach_lite.checkpoints.stores import FolderStore
from rl_coach_lite.cli.outcome import Outcome, signal_status, table
from rl_coach_lite.config.values import parse_grid
from rl_coach_lite.core.cpus import cpu_count
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.jobs import Evaluation
from rl_coach_lite.reporting.curves import Estimate, describe_final, final
from rl_coach_lite.reporting.runs import Group
from rl_coach_lite.runs import limits
from rl_coach_lite.runs.discovery import find_groups, read_run
from rl_coach_lite.runs.folder import subfolder
from rl_coach_lite.runs.sweeps import Shared, SweepState, Trial, default_name, plan


def report(args: Namespace) -> Outcome:
    """`coach report`: writes the learning curves of runs to one file."""
    from rl_coach_lite.api.report import output_path, write_report

    path = output_path(args.output)
    groups = find_groups(args.runs)
    write_report(groups, path, args.rollouts, args.preset, args.env)
    return _summary(groups, path)


def sweep(args: Namespace) -> Outcome:
    """`coach sweep`: trains each preset with each seed and grid point, and compares the runs."""
    from rl_coach_lite.api.report import write_report
    from rl_coach_lite.api.sweep import run_trials
    from rl_coach_lite.reporting.logs import csv_text

    overrides = list(args.custom_parameter)
    if args.data:
        overrides.append(f"data={tuple(args.data)!r}")
    if args.updates is not None:
        overrides.append(f"updates={args.updates}")
    given = vars(args) | {"env_args": dict(args.env_arg), "overrides": overrides}
    shared = Shared._make(given[name] for name in Shared._fields)
    trials = plan(args.preset, parse_grid(args.grid), args.seeds, shared)
    for trial in trials:
        if not trial.settings["env.source"]:
            raise InputError(f"A sweep scores {trial.label} in an environment. Name one with -lvl.")
    runs_at_once = _runs_at_once(args.jobs, len(trials))
    name = args.experiment_name or default_name(trials, args.experiment_path)
    folder = subfolder(args.experiment_path, name)
    state = SweepState(folder, trials, shared)

    failures, signal = run_trials(state.trials, shared, folder, state, runs_at_once)
    if signal:
        text = "Stopped. The same command resumes."
        return Outcome({"sweep": str(folder)}, text, signal_status(signal))

    results = [_result_row(trial, state, folder, failures) for trial in trials]
    rows = [list(results[0]), *(list(result.values()) for result in results)]
    FolderStore(folder).put("results.csv", csv_text(rows))

    groups = _scored_groups(trials, state, folder)
    path = folder / "report.html"
    write_report(groups, path, args.rollouts, [trial.preset for trial in trials], args.env)

    summary = _summary(groups, path)
    text = summary.text
    if failures:
        text += (
            f"\n{len(failures)} of {len(trials)} runs failed. The same command tries them again."
        )
    data = {"sweep": str(folder), **summary.data, "results": results}
    return Outcome(data, text, status=1 if failures else 0)


def _runs_at_once(requested: int | None, trials: int) -> int:
    if requested == 0:
        raise InputError("-j must be at least 1.")
    if requested is None:
        requested = cpu_count()
    count = min(requested, trials)
    limits.require(count * limits.TRAINER_BYTES, f"{count} runs at a time", "Lower -j.")
    return count


def _result_row(
    trial: Trial, state: SweepState, folder: Path, failures: Mapping[str, str]
) -> dict[str, Any]:
    score = state.score(trial)
    score_columns = score._asdict() if score else dict.fromkeys(Evaluation._fields)
    return {
        "group": trial.label,
        **trial.choice,
        "seed": trial.seed,
        "run": str(folder / trial.name),
        **score_columns,
        "error": failures.get(trial.name),
    }


def _scored_groups(trials: Sequence[Trial], state: SweepState, folder: Path) -> list[Group]:
    groups: dict[str, Group] = {}
    for trial in trials:
        if score := state.score(trial):
            run = read_run(str(folder / trial.name))
            group = groups.setdefault(trial.label, Group(trial.label, []))
            group.runs.append(replace(run, score=score))
    return list(groups.values())


def _summary(groups: Sequence[Group], path: Path) -> Outcome:
    rows = [["group", "runs", "success", "return"]]
    entries = []
    for group in groups:
        scores = final(group)
        rows.append([group.label, str(len(group.runs)), *map(describe_final, scores.values())])
        intervals = {name: _interval(score) for name, score in scores.items()}
        entries.append({"label": group.label, "runs": [run.url for run in group.runs], **intervals})
    return Outcome({"report": str(path), "groups": entries}, f"{table(rows)}\nReport: {path}")


def _interval(score: Estimate) -> dict[str, float] | None:
    if math.isnan(score.middle[0]):
        return None
    return {"iqm": float(score.middle[0]), "low": float(score.low[0]), "high": float(score.high[0])}
