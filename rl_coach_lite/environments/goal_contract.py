"""What is known of a goal environment's `compute_reward`, as plain data.

A goal environment, as in Gymnasium-Robotics, has `achieved_goal` and `desired_goal` in its
observation, and `compute_reward(achieved_goal, desired_goal, info)` gives the reward for any goal.
`compute_terminated`, with the same arguments, may say whether that goal would end the episode.
"""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict

from rl_coach_lite.core.kept_info import KeptValue

ACHIEVED = "achieved_goal"
DESIRED = "desired_goal"

CallForm = Literal["single", "array of dicts", "dict of arrays"]
"""How a function takes its arguments: one step's, or a batch with `info` in one of two forms."""


class GoalNeeds(NamedTuple):
    """What a preset's levels need of `compute_reward`. If nothing, it is never called."""

    success: bool = False
    """Whether an episode succeeded, unless `info` says."""
    tolerance: bool = False
    """The size of the region in which a goal is reached."""
    rewards: bool = False
    """The rewards for any goal."""


ALL_NEEDS = GoalNeeds(success=True, tolerance=True, rewards=True)
NO_NEEDS = GoalNeeds()


class FrozenModel(BaseModel):
    """A frozen value that converts to and from plain data."""

    model_config = ConfigDict(frozen=True, defer_build=True)


class ArrayForm(FrozenModel):
    """The array that an environment gives for a goal, which may differ from what its space says."""

    shape: tuple[int, ...]
    """Its shape."""
    dtype: str
    """The name of its type of number."""


class Calling(FrozenModel):
    """How one of the two functions is called."""

    form: CallForm
    """The form in which it takes one step: as such, or as a batch of one."""
    batch_form: CallForm | None = None
    """The form in which it takes many steps at once, if it has given the right results so."""


class GoalContract(FrozenModel):
    """How to call an environment's goal functions, and how to read their results."""

    achieved_form: ArrayForm | None
    """The achieved goal's array, or None if it is a dict or a tuple."""
    desired_form: ArrayForm | None
    """The same for the desired goal."""
    reward: Calling
    """How to call `compute_reward`."""
    terminated: Calling | None = None
    """How to call `compute_terminated`, if there is one that can be true."""
    reports_success: bool = False
    """Whether the first step's `info` had a success key."""
    success_from: Literal["reward", "terminated"] | None = None
    """The function that tells where a goal is reached, if either does."""
    sparse_reward: float | None = None
    """The reward at the goal, if there is just one other reward, and neither depends on `info`."""
    missed_achieved: tuple[float, ...] = ()
    """An achieved goal that is far from `missed_desired`, to show what missing a goal earns."""
    missed_desired: tuple[float, ...] = ()
    """See `missed_achieved`."""


class GoalRegion(FrozenModel):
    """The shape of the region around a goal in which it is reached."""

    is_ball: bool
    """Whether it is a ball of `Spec.goal_radius` around every goal, with a sparse reward."""
    half_widths: tuple[float, ...] | None = None
    """How far it reaches along each axis, on the shorter side, if it is bounded along all."""


class GoalFindings(NamedTuple):
    """What probing has shown. The fields are those of `Spec` with the same names."""

    goal_contract: GoalContract | None = None
    goal_region: GoalRegion | None = None
    goal_radius: float | None = None
    goal_info: tuple[KeptValue, ...] = ()


class Verdicts(NamedTuple):
    """What an environment says of some goals."""

    reward: np.ndarray
    reached: np.ndarray
    terminated: np.ndarray


Judge = Callable[[np.ndarray, np.ndarray, np.ndarray], Verdicts]
"""Takes rows of achieved goals, of desired goals and of kept `info`."""
