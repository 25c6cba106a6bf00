"""Amounts that say their unit, and values that change over a run."""

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt

from rl_coach_lite.core.config import Config


class Amount(Config):
    count: NonNegativeInt = Field(kw_only=False)

    def __init__(self, count: int) -> None:
        super().__init__(count=count)


class Steps(Amount):
    """Primitive environment steps, summed over all environments."""


class Decisions(Amount):
    """Decisions of one level, summed over all environments."""


class Episodes(Amount):
    """Finished episodes, summed over all environments."""


class Schedule(Config):
    """A value that goes from `start` to `end` over the run's first `steps` primitive steps.

    The steps are absolute, so a longer budget does not change what came before.
    """

    start: NonNegativeFloat
    end: NonNegativeFloat
    steps: PositiveInt

    def at(self, steps: int) -> float:
        return self.start + (self.end - self.start) * self.progress(min(steps / self.steps, 1.0))

    def progress(self, elapsed: float) -> float:
        """The share of the change that is made after a share `elapsed` of the steps."""
        return elapsed


class Linear(Schedule):
    """Changes at a constant rate."""


class Exponential(Schedule):
    """Changes by a constant factor, so neither end may be 0."""

    def model_post_init(self, context: object) -> None:
        if not self.start or not self.end:
            raise ValueError("start and end must be above 0")

    def progress(self, elapsed: float) -> float:
        ratio = self.end / self.start
        return elapsed if ratio == 1 else float((ratio**elapsed - 1) / (ratio - 1))


def value_at(setting: float | Schedule, steps: int) -> float:
    return setting.at(steps) if isinstance(setting, Schedule) else setting
