"""Turns flat logs into the transitions that a level would have recorded, had it been there."""

from typing import TYPE_CHECKING, cast

import numpy as np

from rl_coach_lite.core.dataset import Dataset
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.transitions import End, Transitions
from rl_coach_lite.directives.goal_rule import GoalRule
from rl_coach_lite.relabeling.base import LevelContext

if TYPE_CHECKING:
    from rl_coach_lite.levels.controllers import Controller

LOGGED = -(2**31)  # the stream of such transitions, which is that of no environment


def decision_steps(context: LevelContext) -> int:
    """The primitive steps of a decision for which every level below uses up its `steps_limit`."""
    steps = 1
    below = context.policy_below
    while below is not None:
        if not below.steps_limit:
            raise InputError("A level above others can learn from logs if they have a steps_limit.")
        steps *= below.steps_limit
        below = cast("Controller", below).binding.context.policy_below
    return steps


def logged_transitions(
    data: Dataset,
    rows: np.ndarray,
    context: LevelContext,
    obeys_level_above: bool,
    extras: int,
    rng: np.random.Generator,
) -> Transitions:
    """A decision that starts in each row.

    A level above another is taken to have asked for the goal that the log reached when the level
    below had used up its steps. A level below another is taken to have sought a goal that the log
    reached within its own `steps_limit`.
    """
    size = len(rows)
    stride = decision_steps(context)
    after = rows + 1 if stride == 1 else data.later(rows, stride)
    observation = data.observations(rows)
    next_observation = data.observations(after)
    duration = (after - rows).astype(np.int32)
    reward = data.rewards(rows)
    if data.has_rewards:
        for step in range(1, stride):
            reward = reward + data.rewards(np.minimum(rows + step, after - 1)) * (step < duration)

    below = context.below
    if below is None:
        action = data.actions(rows)
    elif isinstance(below, GoalRule):
        action = below.propose(observation, below.nearest(below.achieved(next_observation)))
    else:
        raise InputError("Logs name no skill, so the level below must obey goals.")

    rule = context.rule
    if not (obeys_level_above and rule.width):
        directive = rule.accept(observation, np.zeros((size, 0), np.float32))
    elif isinstance(rule, GoalRule):
        decisions = rng.integers(context.steps_limit or 1, size=size) + 1
        goal_observation = data.observations(data.later(rows, decisions * stride))
        directive = rule.nearest(rule.achieved(goal_observation))
    else:
        raise InputError("Logs name no skill, so this level must obey goals.")

    end = data.ends(after - 1)
    return Transitions(
        stream=np.full(size, LOGGED, np.int32),
        observation=observation,
        directive=directive,
        action=action,
        extras=np.full((size, extras), np.nan, np.float32),
        next_observation=next_observation,
        reward=reward,
        duration=duration,
        span=duration,
        end=end,
        below=np.full(size, 0 if below is None else End.REACHED, np.uint8),
    )
