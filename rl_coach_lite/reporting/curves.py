"""Learning curves over seeds: the interquartile mean, with bootstrap intervals.

After Agarwal et al. (2021), "Deep reinforcement learning at the edge of the statistical precipice".
"""

import math
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from rl_coach_lite.reporting.runs import Group, Run
from rl_coach_lite.reporting.tables import (
    DATA_UPDATES,
    LEVELS_FILE,
    MEASURES_FILE,
    NUMBER_COLUMNS,
    SIDES_FILE,
    SKILLS_FILE,
    Columns,
)

AXES = (DATA_UPDATES, "steps", "seconds")
RESAMPLES = 2000
CONFIDENCE = 0.95
POINTS = 100  # of a curve, at most
EPISODES_PER_POINT = 10  # at least
LONGEST_NAME = 16  # of an opponent, in a panel's title


class Measure(NamedTuple):
    """A quantity to plot, and where the logs have it."""

    file: str
    column: str
    title: str
    level: str | None = None  # None for a score of the whole run
    skill: str | None = None
    side: str | None = None  # of a game, and whom it played
    opponent: str | None = None


class Estimate(NamedTuple):
    """The interquartile mean and its interval at each point, over the runs that have a value."""

    middle: np.ndarray
    low: np.ndarray
    high: np.ndarray
    runs: np.ndarray  # how many have one


class Curve(NamedTuple):
    """One group's line in a panel."""

    group: int  # its index in the report
    x: np.ndarray
    estimate: Estimate


class Panel(NamedTuple):
    """One plot: a measure against one of `AXES`, with a curve for each group."""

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
RATING = Measure("evaluations.csv", "rating", "rating against the pool")


def estimate(values: np.ndarray) -> Estimate:
    """The estimate from a row per run and a column per point, with NaN where a run has no value."""
    counts = np.isfinite(values).sum(0)
    ordered = np.sort(values, 0)  # NaN sorts last
    middle, low, high = np.full((3, values.shape[1]), np.nan)
    tail = (1 - CONFIDENCE) / 2
    for count in set(counts.tolist()) - {0}:
        points = counts == count
        ranked = ordered[:count, points]
        middle[points] = ranked[_middle_half(count)].mean(0)
        resampled = _resampling_weights(count) @ ranked
        low[points], high[points] = np.quantile(resampled, (tail, 1 - tail), 0)
    return Estimate(middle, low, high, counts)


def _middle_half(count: int) -> slice:
    return slice(count // 4, count - count // 4)


@cache
def _resampling_weights(count: int) -> np.ndarray:
    """The weight of each rank in each resample's mean, so that no resample needs sorting."""
    draws = np.sort(np.random.default_rng(0).integers(count, size=(RESAMPLES, count)))
    kept = draws[:, _middle_half(count)]
    return np.stack([np.bincount(row, minlength=count) for row in kept]) / kept.shape[1]


def series(run: Run, measure: Measure, axis: str) -> tuple[np.ndarray, np.ndarray]:
    """The x and y of one run's points. Neighbouring rows are averaged where there are too many."""
    table = run.tables.get(measure.file)
    if table is None or axis not in table:
        return np.empty(0), np.empty(0)

    wanted = ~np.isnan(table[axis] + table[measure.column])
    if DATA_UPDATES in table and axis != "seconds":
        wanted &= _rows_along(table, axis)
    if measure.level is not None:
        wanted &= table["level"] == measure.level
    if measure.skill is not None:
        wanted &= table["skill"] == measure.skill
    if measure.side is not None:
        wanted &= (table["side"] == measure.side) & (table["opponent"] == measure.opponent)
    if measure.file == MEASURES_FILE:
        wanted &= table["name"] == measure.title
    order = np.argsort(table[axis][wanted], kind="stable")
    x = table[axis][wanted][order]
    y = table[measure.column][wanted][order]

    points = POINTS
    if "length" in table:  # its rows are episodes
        points = min(POINTS, math.ceil(len(x) / EPISODES_PER_POINT))
    if len(x) <= points:
        return x, y
    return _bin_means(x, y, points)


def _rows_along(table: Columns, axis: str) -> np.ndarray:
    """The rows that belong on an axis. While a run learns from data, its steps stand still."""
    updates = table[DATA_UPDATES]
    is_from_data = (table["steps"] == 0) & (updates > 0)
    if axis == DATA_UPDATES or not is_from_data.any():
        return is_from_data if axis == DATA_UPDATES else ~is_from_data
    is_start_of_steps = (updates == updates[is_from_data].max()) & (not is_from_data.all())
    return ~is_from_data | is_start_of_steps


def _bin_means(x: np.ndarray, y: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The mean x and y in each of `count` equal stretches of x, leaving out the empty ones."""
    inner_edges = np.linspace(x[0], x[-1], count + 1)[1:-1]
    bins = np.searchsorted(inner_edges, x)
    sizes = np.bincount(bins)
    filled = sizes > 0
    mean_x = np.bincount(bins, x)[filled] / sizes[filled]
    mean_y = np.bincount(bins, y)[filled] / sizes[filled]
    return mean_x, mean_y


def curve(runs: Sequence[Run], measure: Measure, axis: str) -> tuple[np.ndarray, Estimate] | None:
    """The x and the estimate of a curve over `runs`, or None if none logged the measure.

    Runs are interpolated to shared points, and never beyond their own first and last.
    """
    every_series = [series(run, measure, axis) for run in runs]
    lines = [(x, y) for x, y in every_series if len(x)]
    if not lines:
        return None
    grid = np.unique(np.concatenate([x for x, _ in lines]))
    if len(grid) > POINTS:
        grid = grid[np.linspace(0, len(grid) - 1, POINTS).round().astype(int)]
    values = [np.interp(grid, x, y, left=np.nan, right=np.nan) for x, y in lines]
    return grid, estimate(np.stack(values))


def panels(groups: Sequence[Group]) -> Iterator[Panel]:
    """Every panel of a report, environment by environment, since their returns do not compare.

    A group whose environment is unknown appears in each.
    """
    envs = list(dict.fromkeys(group.env for group in groups if group.env))
    if not envs:
        envs = [""]
    for env in envs:
        members = {index: group for index, group in enumerate(groups) if group.env in (env, "")}
        runs = [run for group in members.values() for run in group.runs]
        plots = [(measure, axis) for measure in SCORES for axis in AXES]
        plots += [(measure, "steps") for measure in (*_side_measures(runs), RATING)]
        plots += [(measure, axis) for measure in _level_measures(runs) for axis in AXES[:2]]
        for measure, axis in plots:
            curves = []
            for index, group in members.items():
                if line := curve(group.runs, measure, axis):
                    curves.append(Curve(index, *line))
            if curves:
                yield Panel(env, measure, axis, curves)


def _side_measures(runs: Sequence[Run]) -> list[Measure]:
    """In a game, each side's wins, draws, losses and return against each opponent."""
    measures = []
    for run in runs:
        if table := run.tables.get(SIDES_FILE):
            matches = zip(table["side"].tolist(), table["opponent"].tolist(), strict=True)
            for side, opponent in dict.fromkeys(matches):
                name = opponent if len(opponent) <= LONGEST_NAME else f"…{opponent[-LONGEST_NAME:]}"
                for column in NUMBER_COLUMNS[SIDES_FILE]:
                    title = f"{side} against {name}: {column.removeprefix('mean_')}"
                    measures.append(Measure(SIDES_FILE, column, title, None, None, side, opponent))
    return list(dict.fromkeys(measures))


def _level_measures(runs: Sequence[Run]) -> list[Measure]:
    """Each level's health, whatever else its learner has logged, and its skills' figures."""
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
    for run in runs:
        if table := run.tables.get(SKILLS_FILE):
            for column in NUMBER_COLUMNS[SKILLS_FILE]:
                for level, skill in zip(
                    table["level"].tolist(), table["skill"].tolist(), strict=True
                ):
                    measures.append(
                        Measure(SKILLS_FILE, column, f"{skill}: {column}", level, skill)
                    )
    return list(dict.fromkeys(measures))


def final(group: Group) -> dict[str, Estimate]:
    """A group's final success rate and mean return, each as an estimate with one point."""
    return {
        column: estimate(np.array([[_final_score(run, column)] for run in group.runs], float))
        for column in ("success_rate", "mean_return")
    }


def _final_score(run: Run, column: str) -> float | None:
    """The run's score in its sweep, or else that of its last periodic evaluation."""
    if run.score:
        return getattr(run.score, column)
    values = run.tables["evaluations.csv"][column]
    return values[-1] if len(values) else None


def describe_final(score: Estimate) -> str:
    """A final score as text, such as "0.9 [0.8, 0.95]". A single run has no interval."""
    middle, low, high, runs = (values[0] for values in score)
    if runs == 0:
        return "-"
    digits = ",.0f" if abs(middle) >= 100 else ".3g"
    if runs == 1:
        return f"{middle:{digits}}"
    return f"{middle:{digits}} [{low:{digits}}, {high:{digits}}]"
