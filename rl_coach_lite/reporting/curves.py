"""Learning curves over seeds: the interquartile mean, with bootstrap intervals.

After Agarwal et al. (2021), "Deep reinforcement learning at the edge of the statistical precipice".
"""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from rl_coach_lite.reporting.runs import Group, Run
from rl_coach_lite.reporting.tables import LEVELS_FILE, MEASURES_FILE, NUMBER_COLUMNS

AXES = ("steps", "seconds")
RESAMPLES, CONFIDENCE = 2000, 0.95
POINTS = 100  # of a curve, at most
EPISODES_PER_POINT = 10  # at least


class Measure(NamedTuple):
    file: str
    column: str
    title: str
    level: str | None = None


class Estimate(NamedTuple):
    """At each point, over the runs that have a value there."""

    middle: np.ndarray
    low: np.ndarray
    high: np.ndarray
    runs: np.ndarray


class Curve(NamedTuple):
    group: int
    x: np.ndarray
    estimate: Estimate


class Panel(NamedTuple):
    env: str
    measure: Measure
    axis: str
    curves: list[Curve]


SCORES = (
    Measure("evaluations.csv", "success_rate", "evaluation success"),
    Measure("evaluations.csv", "mean_return", "evaluation return"),
    Measure("episodes.csv", "success", "training success"),
    Measure("episodes.csv", "return", "training return"),
)


def estimate(values: np.ndarray) -> Estimate:
    """`values` has a row per run and a column per point, with NaN where a run has none."""
    counts, ordered = np.isfinite(values).sum(0), np.sort(values, 0)
    result, tail = np.full((3, values.shape[1]), np.nan), (1 - CONFIDENCE) / 2
    for count in set(counts.tolist()) - {0}:
        points = counts == count
        ranked = ordered[:count, points]
        result[0, points] = ranked[_middle_half(count)].mean(0)
        result[1:, points] = np.quantile(_resampling(count) @ ranked, (tail, 1 - tail), 0)
    return Estimate(result[0], result[1], result[2], counts)


def _middle_half(count: int) -> slice:
    return slice(count // 4, count - count // 4)


@cache
def _resampling(count: int) -> np.ndarray:
    """The weight of each rank in each resample's mean, so that no resample needs sorting."""
    draws = np.sort(np.random.default_rng(0).integers(count, size=(RESAMPLES, count)))
    kept = draws[:, _middle_half(count)]
    return np.stack([np.bincount(row, minlength=count) for row in kept]) / kept.shape[1]


def series(run: Run, measure: Measure, axis: str) -> tuple[np.ndarray, np.ndarray]:
    """One run's points. Neighbouring rows are averaged where there are too many."""
    if (table := run.tables.get(measure.file)) is None:
        return np.empty(0), np.empty(0)
    x, y = table[axis], table[measure.column]
    rows = ~np.isnan(x + y) & (measure.level is None or table["level"] == measure.level)
    if measure.file == MEASURES_FILE:
        rows &= table["name"] == measure.title
    order = np.argsort(x[rows], kind="stable")
    x, y = x[rows][order], y[rows][order]
    points = min(POINTS, -(-len(x) // EPISODES_PER_POINT)) if "length" in table else POINTS
    if len(x) <= points:
        return x, y
    parts = np.searchsorted(np.linspace(x[0], x[-1], points + 1)[1:-1], x)
    counts = np.bincount(parts)
    x, y = (np.bincount(parts, v)[counts > 0] / counts[counts > 0] for v in (x, y))
    return x, y


def curve(runs: Sequence[Run], measure: Measure, axis: str) -> tuple[np.ndarray, Estimate] | None:
    """Runs are interpolated to shared points, and never beyond their own."""
    lines = [(x, y) for x, y in (series(run, measure, axis) for run in runs) if len(x)]
    if not lines:
        return None
    grid = np.unique(np.concatenate([x for x, _ in lines]))
    if len(grid) > POINTS:
        grid = grid[np.linspace(0, len(grid) - 1, POINTS).round().astype(int)]
    return grid, estimate(np.stack([np.interp(grid, *line, np.nan, np.nan) for line in lines]))


def panels(groups: Sequence[Group]) -> Iterator[Panel]:
    """Returns in different environments do not compare. A group that names none joins each."""
    for env in list(dict.fromkeys(group.env for group in groups if group.env)) or [""]:
        members = {index: group for index, group in enumerate(groups) if group.env in (env, "")}
        runs = [run for group in members.values() for run in group.runs]
        for measure in (*SCORES, *_level_measures(runs)):
            for axis in AXES if measure.level is None else AXES[:1]:
                found = {i: curve(group.runs, measure, axis) for i, group in members.items()}
                if curves := [Curve(index, *line) for index, line in found.items() if line]:
                    yield Panel(env, measure, axis, curves)


def _level_measures(runs: Sequence[Run]) -> list[Measure]:
    """Each level's health, then whatever else its learner has logged."""
    measures = []
    for run in runs:
        if table := run.tables.get(LEVELS_FILE):
            for level in dict.fromkeys(table["level"].tolist()):
                for column in NUMBER_COLUMNS[LEVELS_FILE]:
                    measures.append(Measure(LEVELS_FILE, column, column.replace("_", " "), level))
    for run in runs:
        if table := run.tables.get(MEASURES_FILE):
            for level, name in zip(table["level"].tolist(), table["name"].tolist(), strict=True):
                measures.append(Measure(MEASURES_FILE, "value", name, level))
    return list(dict.fromkeys(measures))


def final(group: Group) -> dict[str, Estimate]:
    """Of each run's score in its sweep, or else of its last periodic evaluation."""

    def last(run: Run, column: str) -> float | None:
        if run.score:
            return getattr(run.score, column)
        values = run.tables["evaluations.csv"][column]
        return values[-1] if len(values) else None

    return {
        column: estimate(np.array([[last(run, column)] for run in group.runs], float))
        for column in ("success_rate", "mean_return")
    }


def describe_final(score: Estimate) -> str:
    middle, low, high, runs = (values[0] for values in score)
    if not runs:
        return "-"
    digits = ",.0f" if abs(middle) >= 100 else ".3g"
    return f"{middle:{digits}}" + (f" [{low:{digits}}, {high:{digits}}]" if runs > 1 else "")
