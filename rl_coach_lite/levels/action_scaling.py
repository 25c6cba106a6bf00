"""`ActionScaling`, which maps an agent's actions in [-1, 1] to the action space below it."""

import logging
from collections.abc import Sequence

import numpy as np

from rl_coach_lite.core.actions import ActionLayout
from rl_coach_lite.filters.filters import Filter
from rl_coach_lite.filters.statistics import Statistics

log = logging.getLogger(__name__)
UNBOUNDED = 1e9  # many environments write "no bound" as a huge number


class ActionScaling:
    """Scales and clips the continuous entries of a level's actions. Choices pass unchanged.

    Args:
        actions: The action space of the environment, or of the level below.
        filters: The level's filters, which may set another range.
        is_bottom: Whether the actions go to a real environment.
        start_at_bound: Whether the range of an entry with one bound starts at that bound.
        unit: What an action of 1 stands for, if the agent has coordinates of its own.
    """

    def __init__(
        self,
        actions: ActionLayout,
        filters: Sequence[Filter],
        is_bottom: bool,
        start_at_bound: bool,
        unit: np.ndarray | None,
    ) -> None:
        self._actions = actions
        self._start_at_bound = start_at_bound
        self._unit = unit
        low = actions.low
        high = actions.high
        for filter_ in filters:
            low, high = filter_.action_range(low, high)
        self._bounds = (low, high)
        self._is_open = np.abs(self._bounds) >= UNBOUNDED
        self.has_open_side = bool(self._is_open.any())
        # A real environment clips to its own space, which leaves nothing to clip here.
        self._clips = not is_bottom or low is not actions.low
        self.fit(Statistics.empty(len(low)))

    def fit(self, reached: Statistics) -> None:
        """Works out the range. An open side ends at the furthest goal that has been `reached`."""
        low, high = self._bounds
        if reached.count:
            low, high = np.where(self._is_open, (reached.low, reached.high), self._bounds)
        if self._start_at_bound:
            # All that has been reached may lie on the wrong side of an entry's only bound.
            is_empty = (low >= high) & (self._is_open[0] != self._is_open[1])
            low, high = np.where(is_empty, self._bounds, (low, high))
        self._low = self._with_choices(np.maximum(low, -UNBOUNDED), -np.inf)
        self._high = self._with_choices(np.minimum(high, UNBOUNDED), np.inf)

        # What the agent's -1 and 1 stand for.
        if self._unit is None:
            start, stop = self._finite_range(low, high)
        else:
            start = -self._unit
            stop = self._unit
        self._centre = self._with_choices((start + stop) / 2, 0)
        self._scale = self._with_choices(np.where(stop > start, (stop - start) / 2, 1), 1)
        self._rescales = bool(self._centre.any() or (self._scale != 1).any())

    def from_agent(self, action: np.ndarray) -> np.ndarray:
        """Scales the agent's actions to the units of the space below."""
        return action * self._scale + self._centre if self._rescales else action

    def to_agent(self, action: np.ndarray) -> np.ndarray:
        """The inverse of `from_agent`."""
        return (action - self._centre) / self._scale if self._rescales else action

    def clipped(self, action: np.ndarray) -> np.ndarray:
        """Cuts scaled actions to their range."""
        return np.minimum(np.maximum(action, self._low), self._high) if self._clips else action

    def suggested_filter(self) -> str:
        """A filter that would close the open sides, as a user would type it."""
        low, high = self._finite_range(*self._bounds)
        return f"RescaleAction(low={_as_setting(low)}, high={_as_setting(high)})"

    def warn_if_all_is_clipped(self, level: str) -> None:
        """Warns if the agent's range lies wholly outside the space's bounds, in some entry."""
        size = self._actions.shape.continuous
        start = (self._centre - self._scale)[:size]
        stop = (self._centre + self._scale)[:size]
        low = self._actions.low
        high = self._actions.high
        outside = np.flatnonzero(((stop <= low) | (start >= high)) & (low < high))
        if outside.size:
            entry = outside[0]
            log.warning(
                "Level %r explores entry %d of its actions from %g to %g, but its bounds are %g "
                "and %g, so nearly every action is clipped. Choose a range with RescaleAction.",
                level,
                entry,
                start[entry],
                stop[entry],
                low[entry],
                high[entry],
            )

    def _finite_range(self, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The bounds where there are two, and otherwise a range of length 2."""
        has_low = np.abs(low) < UNBOUNDED
        has_high = np.abs(high) < UNBOUNDED
        start = np.where(has_low & has_high, low, -1)
        stop = np.where(has_low & has_high, high, 1)
        if not self._start_at_bound:
            return start, stop
        only_one = [has_low & ~has_high, has_high & ~has_low]
        start = np.select(only_one, [low, high - 2], start)
        stop = np.select(only_one, [low + 2, high], stop)
        return start, stop

    def _with_choices(self, continuous: np.ndarray, for_choices: float) -> np.ndarray:
        """A value for every column of an action, given those of the continuous columns."""
        choices = [for_choices] * len(self._actions.shape.choices)
        return np.append(continuous, choices).astype(np.float32)


def _as_setting(bounds: np.ndarray) -> str:
    """Bounds as a user would type them: one number if all are the same."""
    texts = [f"{bound:.9g}" for bound in bounds]
    return texts[0] if len(set(texts)) == 1 else f"({', '.join(texts)})"
