"""What agents and helper networks share while they learn: a clock for updates, and a log."""

import math
from collections.abc import Mapping

import numpy as np

from rl_coach_lite.core.errors import NotFiniteError
from rl_coach_lite.core.jobs import Weights
from rl_coach_lite.core.schedules import Decisions, Steps
from rl_coach_lite.core.transitions import Transitions


class UpdateClock:
    """Counts the steps or decisions that have not been learned from, in periods of `period`."""

    def __init__(self, period: Steps | Decisions) -> None:
        self.credit = 0
        self._period = period

    def advance(self, block: Transitions | None, steps: int) -> None:
        """Counts a job of `steps` primitive steps, in which the level finished `block`."""
        if not isinstance(self._period, Decisions):
            self.credit += steps
        elif block is not None:
            self.credit += block.size

    def take_periods(self) -> int:
        """Returns the number of whole periods that are due, and keeps the rest."""
        periods, self.credit = divmod(self.credit, self._period.count)
        return periods


class Measures:
    """Gathers a level's losses and other measures until the next report takes their means."""

    def __init__(self, level: str) -> None:
        self.sums: dict[str, list[float]] = {}  # by name: the sum of its values, and their number
        self._level = level

    def add(self, measures: Mapping[str, float]) -> None:
        """Notes one value of each measure."""
        for name, value in measures.items():
            total, count = self.sums.get(name, (0.0, 0))
            self.sums[name] = [total + float(value), count + 1]

    def add_losses(
        self, losses: Mapping[str, float], weights: Weights, count: int, unit: str = "step"
    ) -> None:
        """Notes what an update returned, `count` steps or other units into the run.

        Raises:
            NotFiniteError: It has diverged.
        """
        if not losses:
            return
        for name, loss in losses.items():
            if not math.isfinite(loss):
                raise self._diverged(f"its {name} is {loss}", f"{unit} {count}")
        # The last step of an update can ruin the weights before any loss shows it.
        if not all(_is_finite(array) for array in weights.values()):
            raise self._diverged("its weights hold NaN", f"{unit} {count}")
        self.add(losses)

    def means(self) -> dict[str, float]:
        """Returns the mean of each measure."""
        return {name: total / count for name, (total, count) in self.sums.items()}

    def _diverged(self, symptom: str, when: str) -> NotFiniteError:
        return NotFiniteError(
            f"Level {self._level!r} diverged at {when}: {symptom}. The last checkpoint is "
            "untouched. Try a lower learning_rate, or scale the rewards and observations."
        )


def _is_finite(array: np.ndarray) -> bool:
    # The product is the quick test. It can overflow where every entry is finite.
    return bool(np.vdot(array, array) < math.inf or np.isfinite(array).all())
