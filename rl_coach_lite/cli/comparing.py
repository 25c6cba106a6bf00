"""The commands that compare runs, and show what there is to vary."""

import math
import os
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from rl_coach_lite.checkpoints.stores import FolderStore
from rl_coach_lite.cli.outcome import Outcome, table
from rl_coach_lite.config.explaining import as_flags, explain
from rl_coach_lite.config.lookup import find_preset, resolve, with_environment
from rl_coach_lite.config.values import parse_grid
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.jobs import Evaluation
from rl_coach_lite.reporting.curves import Estimate, describe_final, final
from rl_coach_lite.reporting.runs import Group
from rl_coach_lite.runs import limits
from rl_coach_lite.runs.discovery import find_groups, read_run
from rl_coach_lite.runs.folder import subfolder
from rl_coach_lite.runs.sweeps import Shared, SweepState, default_name, plan


def report(args: Namespace) -> Outcome:
    from rl_coach_lite.api.report import output_path, write_report

    path, groups = output_path(args.output), find_groups(args.runs)
    write_report(groups, path, args.rollouts, args.preset, args.env)
    return _summary(groups, path)


def sweep(args: Namespace) -> Outcome:
    from rl_coach_lite.api.report import write_report
    from rl_coach_lite.api.sweep import run_trials
    from rl_coach_lite.reporting.report import to_csv

    given = vars(args) | {"env_args": dict(args.env_arg), "overrides": args.custom_parameter}
    shared, grid = Shared._make(given[name] for name in Shared._fields), parse_grid(args.grid)
    trials = plan(args.preset, grid, args.seeds, shared)
    if args.jobs == 0:
        raise InputError("-j must be at least 1.")
    jobs = min(args.jobs or len(os.sched_getaffinity(0)), len(trials))
    limits.require(jobs * limits.TRAINER_BYTES, f"{jobs} runs at a time", "Lower -j.")
    name = args.experiment_name or default_name(trials, args.experiment_path)
    folder = subfolder(args.experiment_path, name)
    ledger = SweepState(folder, trials, shared)
    failures, signal = run_trials(ledger.trials, shared, folder, ledger, jobs)
    if signal:
        return Outcome({"sweep": str(folder)}, "Stopped. The same command resumes.", 128 + signal)

    groups, results = dict[str, Group](), []
    for trial in trials:
        score, url = ledger.score(trial), str(folder / trial.name)
        if score:
            group = groups.setdefault(trial.label, Group(trial.label, []))
            group.runs.append(replace(read_run(url), score=score))
        results.append(
            {"group": trial.label, **trial.choice, "seed": trial.seed, "run": url}
            | (score._asdict() if score else dict.fromkeys(Evaluation._fields))
            | {"error": failures.get(trial.name)}
        )
    FolderStore(folder).put(
        "results.csv", to_csv([[*results[0]], *([*r.values()] for r in results)])
    )
    path, scored = folder / "report.html", list(groups.values())
    write_report(scored, path, args.rollouts, [trial.preset for trial in trials], args.env)
    data, text, _ = _summary(scored, path)
    if failures:
        text += (
            f"\n{len(failures)} of {len(trials)} runs failed. The same command tries them again."
        )
    return Outcome({"sweep": str(folder), **data, "results": results}, text, int(bool(failures)))


def show(args: Namespace) -> Outcome:
    found = find_preset(args.preset)
    env = with_environment(found.preset.env, args.env, dict(args.env_arg), args.max_episode_steps)
    preset = resolve(found.preset, env, args.custom_parameter, steps=args.steps)
    data = {"preset": found.name, "settings": [setting._asdict() for setting in explain(preset)]}
    return Outcome(data, f"# {found.name}. {found.summary}\n{as_flags(preset)}")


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
