"""`Transform`, the base class of what relabels a level's transitions for learning."""

from collections.abc import Callable
from typing import ClassVar, NamedTuple, Protocol

import numpy as np

from rl_coach_lite.core.actions import ActionShape
from rl_coach_lite.core.config import Config
from rl_coach_lite.core.protocols import Decision
from rl_coach_lite.core.transitions import Transitions
from rl_coach_lite.directives.base import Rule
from rl_coach_lite.memories.spans import unpack_spans


class LowerPolicy(Protocol):
    """What decides at the level below, with the weights that it last published."""

    actions: ActionShape
    """The shape of its actions."""
    steps_limit: int | None
    """The most decisions that it makes for one directive."""
    state: int
    """The number of columns that it carries from decision to decision. They start at 0."""

    def decide(
        self, observation: np.ndarray, directive: np.ndarray, state: np.ndarray, rng: None
    ) -> Decision:
        """Returns its greedy decisions for a batch."""


class LevelContext(NamedTuple):
    """What a transform knows about the level that it works on.

    Attributes:
        rule: The rule of the level's own directive.
        steps_limit: The decisions after which the level hands back, if it has a limit.
        below: The rule of the level below, or None at the bottom.
        policy_below: What decides at the level below, or None at the bottom. Its weights are kept
            up to date only for a transform that sets `reads_span`.
    """

    rule: Rule
    steps_limit: int | None
    below: Rule | None
    policy_below: LowerPolicy | None

    def steps_below(self, block: Transitions) -> tuple[np.ndarray, np.ndarray]:
        """Returns the observations and the actions of the level below during some transitions.

        They come transition by transition, `block.span[i]` rows for the i-th. Only a transform
        that sets `reads_span` has them.

        Args:
            block: Transitions of this level.
        """
        policy = self.policy_below
        assert policy and policy.steps_limit
        return unpack_spans(block, policy.steps_limit, policy.actions.width)


class Transform(Config):
    """A change to a level's transitions, made when they are stored or when they are sampled.

    Override any of `extra`, `stored` and `sampled`. They must be pure: they keep nothing, change no
    array in place, and draw only from `rng`. Rewards are worked out afterwards, from the result.
    """

    reads_span: ClassVar[bool] = False
    """Whether it uses `LevelContext.steps_below` or `LevelContext.policy_below`."""

    @property
    def looks_ahead(self) -> bool:
        """Whether `sampled` calls `later`. The memory then takes in whole episodes."""
        return False

    @property
    def test_rate(self) -> float:
        """The share of the level's decisions that the levels below must carry out without noise."""
        return 0

    def misfit(self, context: LevelContext) -> str | None:
        """Returns what the transform needs and the level lacks, or None if the level will do.

        Args:
            context: The level.
        """
        return None

    def measures(self, block: Transitions, context: LevelContext) -> dict[str, float]:
        """Returns numbers by name, whose means go into `measures.csv`.

        Args:
            block: The level's transitions of one job, as they happened.
            context: The level.
        """
        return {}

    def extra(self, block: Transitions, context: LevelContext) -> Transitions | None:
        """Returns further transitions to store, or None.

        Args:
            block: The level's transitions of one job, as they happened.
            context: The level.
        """
        return None

    def stored(self, block: Transitions, context: LevelContext) -> Transitions:
        """Returns the transitions to store in place of `block`, row for row.

        Args:
            block: The level's transitions of one job, after the transforms before this one.
            context: The level.
        """
        return block

    def sampled(
        self,
        batch: Transitions,
        ahead: np.ndarray,
        later: Callable[[np.ndarray], np.ndarray],
        context: LevelContext,
        rng: np.random.Generator,
    ) -> Transitions:
        """Returns the transitions to learn from in place of `batch`, row for row.

        Args:
            batch: Transitions drawn from the memory, after the transforms before this one.
            ahead: For each, how many more transitions of its episode the memory holds.
            later: `later(n)` gives each row's `next_observation` n transitions on, for n <= ahead.
            context: The level.
            rng: The source of any randomness.
        """
        return batch
