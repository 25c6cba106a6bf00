"""Tells from a level's transitions whether it misses its subgoals, and why."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from rl_coach_lite.core.transitions import End, Transitions
from rl_coach_lite.directives.base import LevelFacts

if TYPE_CHECKING:
    from rl_coach_lite.directives.goal_rule import GoalRule

SELDOM = 0.2  # a level that reaches fewer of its subgoals is failing,
UNRELIABLE = 0.5  # or fewer than this while the task fails too,
PROGRESS = 0.05  # unless that share has grown by this much
PATIENCE = 8000  # steps that a level with sound settings gets for learning to move,
PATIENT_SHARE = 0.7  # or this share of the budget if that is more: an ant learns slowly
LONGEST_STRIDE = 2  # tolerances in one decision; with more, a level can jump over its subgoal
SPARE_STEPS = 1.5  # a limit should allow so many times the decisions that the way needs


def tally_subgoals(rule: "GoalRule", block: Transitions, above: Transitions) -> dict[str, float]:
    """The sums that `advise_on_subgoals` reads. Distances are in tolerances."""
    # A level that was called away has neither reached its subgoal nor missed it.
    was_called_away = above.below & (End.INTERRUPTED | End.SUCCEEDED) != 0
    reached = above.below & End.REACHED != 0
    missed = above.take(np.flatnonzero(~reached & ~was_called_away))
    sums: dict[str, float] = {"reached": int(reached.sum()), "missed": missed.size}
    if missed.size:
        subgoal = rule.accept(missed.observation, missed.action)
        sums["way"] = float(rule.distance(missed.observation, subgoal).sum())
        sums["way left"] = float(rule.distance(missed.next_observation, subgoal).sum())
        strides = rule.distance(block.observation, rule.achieved(block.next_observation))
        sums["strides"] = float(strides.sum())
        sums["decisions"] = block.size
    return sums


def share_reached(sums: Mapping[str, float]) -> float:
    """The share of subgoals that were reached, or 1 if there were none."""
    if not sums["missed"]:
        return 1
    return sums["reached"] / (sums["reached"] + sums["missed"])


def advise_on_subgoals(
    rule: "GoalRule", periods: Sequence[Mapping[str, float]], level: LevelFacts
) -> str | None:
    """See `Rule.advice`."""
    shares = [share_reached(sums) for sums in periods]
    enough = UNRELIABLE if level.task_fails else SELDOM
    if max(shares) >= enough or shares[-1] >= shares[0] + PROGRESS:
        return None
    sums = periods[-1]
    way = sums["way"] / sums["missed"]
    stride = sums["strides"] / sums["decisions"]

    lacks = rule.learning_remedies(level) if level.agents else []
    is_early = level.steps < max(PATIENCE, PATIENT_SHARE * level.budget)
    if level.agents and is_early and not lacks and stride <= LONGEST_STRIDE:
        return None

    remedies = []
    if stride > LONGEST_STRIDE:
        wider = ", ".join(f"{value:.2g}" for value in stride * _distinct(rule.tolerance))
        remedies.append(f"a tolerance of about {wider}, the way that it makes in one decision")
    if 0 < stride * level.steps_limit < way:
        limit = math.ceil(SPARE_STEPS * way / stride)
        remedies.append(
            f"a steps_limit of about {limit} (or nearer subgoals, as of a RelativeGoal)"
        )
    remedies += lacks
    if not remedies and level.agents:
        remedies.append("more `updates` or steps, since it has not learned to get there")
    if not remedies:
        remedies.append("a driver that learns, since this one does not get there")
    return (
        f"Level {level.name!r} reaches only {shares[-1]:.0%} of its subgoals, and is not getting "
        f"better: try {', and '.join(remedies)}."
    )


def _distinct(tolerance: np.ndarray) -> np.ndarray:
    """One radius if all dimensions have the same, or else each one's."""
    return tolerance[:1] if (tolerance == tolerance[0]).all() else tolerance
