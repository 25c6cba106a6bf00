"""Pure changes to a level's transitions, made when they are stored or sampled."""

from collections.abc import Callable
from typing import ClassVar, NamedTuple, Protocol

import numpy as np

from rl_coach_lite.core.actions import ActionShape
from rl_coach_lite.core.config import Config
from rl_coach_lite.core.protocols import Decision
from rl_coach_lite.core.transitions import Transitions
from rl_coach_lite.directives.base import Rule


class LowerLevel(Protocol):
    """The level below, with the weights that it last published."""

    actions: ActionShape
    steps_limit: int | None
    state: int
    remembers: bool

    def decide(
        self, observation: np.ndarray, directive: np.ndarray, state: np.ndarray, rng: None
    ) -> Decision: ...


class LevelContext(NamedTuple):
    """Where in the stack a transform works."""

    rule: Rule
    steps_limit: int | None
    below: Rule | None
    lower: LowerLevel | None


class Transform(Config):
    reads_span: ClassVar[bool] = False
    """It uses `LevelContext.lower`, and needs that level's transitions: see `unpack_spans`."""

    @property
    def looks_ahead(self) -> bool:
        return False

    @property
    def test_rate(self) -> float:
        """The share of decisions that the levels below must carry out without noise."""
        return 0

    def misfit(self, place: LevelContext) -> str | None:
        """What this transform needs, if `place` lacks it."""
        return None

    def extra(self, block: Transitions, place: LevelContext) -> Transitions | None:
        """Further transitions to store, made from the raw ones."""
        return None

    def stored(self, block: Transitions, place: LevelContext) -> Transitions:
        return block

    def sampled(
        self,
        batch: Transitions,
        ahead: np.ndarray,
        later: Callable[[np.ndarray], np.ndarray],
        place: LevelContext,
        rng: np.random.Generator,
    ) -> Transitions:
        """See `Task.sampled`."""
        return batch
