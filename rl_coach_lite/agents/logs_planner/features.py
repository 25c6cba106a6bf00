"""The scales of some logs: their slow features, and the number of steps that counts as near.

Slow feature analysis (Wiskott and Sejnowski 2002) finds the linear combinations of the entries
that change least between nearby steps. Those say where the agent is. Noise and gait do not.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rl_coach_lite.extending import Dataset, InputError

PAIRS = 50_000  # of rows, from which changes are measured
USUAL_HORIZON = 10  # steps
LEAST_HORIZON = 2

# A feature's "change" is its root mean square difference over some steps, in standard deviations.
# It is 1.41 for white noise.
LEAST_CHANGE = 0.04  # over one horizon. With less, the graph would need too many landmarks
MOST_CHANGE = 0.3  # over one horizon. With more, it would be too coarse
FAST_CHANGE = 0.25  # over one horizon. No slower feature is dropped
NOISE_CHANGE = 1.3  # over one horizon. Such a feature has forgotten where it was
GAP = 2.5  # a feature that changes this many times more than the one before is of another kind

PLACE_SHARE = 0.95  # an entry says where the agent is if the features explain this much of it
GAIT_HORIZON = 1.5  # times the horizon that is found, since legs take some steps to change course

JUMP_SPEED = 4.0  # times the 95th percentile of a step's length

Read = Callable[[np.ndarray], np.ndarray]
"""Gives the goals that some rows of the logs achieve."""


class Scales(NamedTuple):
    """What `measure_scales` finds. The features of a goal are `(goal - mean) @ projection`."""

    mean: np.ndarray
    projection: np.ndarray  # [entries, features]
    horizon: int  # the steps over which distances are learned
    top_speed: float  # features that move further than this in each step have jumped


class _SlowFeatures(NamedTuple):
    """The features that change least over some number of steps."""

    directions: np.ndarray  # [entries, features], each of variance 1, the slowest first
    changes: np.ndarray


def measure_scales(
    data: Dataset,
    read: Read,
    rng: np.random.Generator,
    horizon: int | None,
    features: int | None,
) -> Scales:
    """The scales of the logs. `horizon` and `features` are found unless they are given."""
    rows = data.sample(PAIRS, rng)
    goals = read(rows).astype(float)
    whitening = _whitening(goals)

    def slow_features(steps: int) -> _SlowFeatures:
        differences = (read(data.later(rows, steps)) - goals) @ whitening
        squares, rotation = np.linalg.eigh(differences.T @ differences / len(rows))
        # What never changes within an episode is not for the agent to reach.
        moves = squares > 1e-10
        if not moves.any():
            raise InputError("The logged observations never change within an episode.")
        return _SlowFeatures((whitening @ rotation)[:, moves], np.sqrt(squares[moves]))

    horizon = horizon or _find_horizon(slow_features, data.steps / data.episodes)
    directions, changes = slow_features(horizon)
    count = features or _count_slow(changes)
    # A step moves each feature about as far as any other, and none has a variance above 1.
    gains = np.minimum(max(changes[0], LEAST_CHANGE) / changes, 1)
    projection = (directions * gains)[:, :count]
    lengths = np.linalg.norm((read(rows + 1) - goals) @ projection, axis=1)
    top_speed = JUMP_SPEED * np.quantile(lengths[lengths > 0], 0.95)
    return Scales(goals.mean(0), projection, horizon, float(top_speed))


def measure_gait_scales(
    data: Dataset,
    read: Read,
    rng: np.random.Generator,
    horizon: int | None,
    features: int | None,
) -> Scales:
    """The scales of a body with a gait, from only those entries that say where it is, if any do.

    Otherwise a little of its heading stays in the features, and shifts every subgoal.
    """
    scales = measure_scales(data, read, rng, None, features)
    horizon = horizon or round(GAIT_HORIZON * scales.horizon)
    goals = read(data.sample(PAIRS, rng))
    count = scales.projection.shape[1]
    is_place = is_explained(goals, goals @ scales.projection)
    if is_place.sum() < count:
        return measure_scales(data, read, rng, horizon, count)
    return measure_scales(data, lambda rows: read(rows) * is_place, rng, horizon, count)


def is_explained(entries: np.ndarray, features: np.ndarray) -> np.ndarray:
    """For each column of `entries`: whether it is nearly a linear function of the features."""
    entries = entries - entries.mean(0, dtype=float)
    features = features - features.mean(0, dtype=float)
    residuals = entries - features @ np.linalg.lstsq(features, entries, rcond=1e-6)[0]
    return np.asarray(residuals.var(0) < (1 - PLACE_SHARE) * entries.var(0))


def _whitening(goals: np.ndarray) -> np.ndarray:
    """The matrix that makes the entries uncorrelated and of variance 1. It drops redundant ones."""
    deviations = np.where(np.ptp(goals, axis=0) > 0, goals.std(0), np.inf)
    standard = (goals - goals.mean(0)) / deviations
    variances, axes = np.linalg.eigh(standard.T @ standard / len(goals))
    kept = variances > 1e-6
    return axes[:, kept] / np.sqrt(variances[kept]) / deviations[:, None]


def _find_horizon(slow_features: Callable[[int], _SlowFeatures], episode_steps: float) -> int:
    """The usual horizon, unless the agent gets very far in that many steps, or hardly anywhere."""

    def change(steps: int) -> float:
        # The very slowest feature may be a drift, such as a battery's charge.
        return float(slow_features(steps).changes[:2].max())

    horizon = USUAL_HORIZON
    while horizon < episode_steps / 8 and change(horizon) < LEAST_CHANGE:
        horizon = round(1.5 * horizon)
    while horizon > LEAST_HORIZON and slow_features(horizon).changes[0] > MOST_CHANGE:
        horizon = round(horizon / 1.5)
    return horizon


def _count_slow(changes: np.ndarray) -> int:
    """How many features come before the first that is noise, or of a much faster kind."""
    for index in range(1, len(changes)):
        is_faster_kind = changes[index] > max(GAP * changes[index - 1], FAST_CHANGE)
        # The two sides of a long hall differ as much, so the second feature stays.
        if changes[index] > NOISE_CHANGE or (is_faster_kind and index >= 2):
            return index
    return len(changes)
