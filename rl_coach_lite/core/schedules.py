"""Amounts that say their unit, such as `Steps`, and values that change over a run."""

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt

from rl_coach_lite.core.config import Config

PAST_EVERY_SCHEDULE = 10**15  # steps


class Amount(Config):
    """A count whose class says what is counted.

    Args:
        count: How many.
    """

    count: NonNegativeInt = Field(kw_only=False)
    """How many."""

    def __init__(self, count: int) -> None:
        super().__init__(count=count)


class Steps(Amount):
    """A number of primitive environment steps, summed over all environments."""


class Decisions(Amount):
    """A number of decisions of one level, summed over all environments."""


class Episodes(Amount):
    """A number of finished episodes, summed over all environments."""


class Schedule(Config):
    """A value that goes from `start` to `end` over the run's first `steps` primitive steps.

    The steps are absolute, so a longer budget does not change what came before.
    """

    start: NonNegativeFloat
    """The value at step 0."""
    end: NonNegativeFloat
    """The value from step `steps` on."""
    steps: PositiveInt
    """How long the change takes."""

    def at(self, steps: int) -> float:
        """The value at some point of the run.

        Args:
            steps: The run's primitive steps so far.
        """
        elapsed = min(steps / self.steps, 1.0)
        return self.start + (self.end - self.start) * self.progress(elapsed)

    def progress(self, elapsed: float) -> float:
        """The share of the change that has been made, from 0 to 1.

        Args:
            elapsed: The share of `steps` that has passed.
        """
        return elapsed


class Linear(Schedule):
    """A schedule that changes at a constant rate.

    Example:
        ```python
        DQN(epsilon=Linear(start=1, end=0.05, steps=10_000))
        ```
    """


class Exponential(Schedule):
    """A schedule that changes by a constant factor each step, so neither end may be 0."""

    def model_post_init(self, context: object) -> None:
        """Refuses an end of 0."""
        if self.start == 0 or self.end == 0:
            raise ValueError("start and end must be above 0")

    def progress(self, elapsed: float) -> float:
        """The share of the change that has been made, from 0 to 1.

        Args:
            elapsed: The share of `steps` that has passed.
        """
        ratio = self.end / self.start
        if ratio == 1:
            return elapsed
        return float((ratio**elapsed - 1) / (ratio - 1))


def value_at(setting: float | Schedule, steps: int) -> float:
    """The present value of a setting that may be a schedule.

    Args:
        setting: A constant, or a `Schedule`.
        steps: The run's primitive steps so far.
    """
    return setting.at(steps) if isinstance(setting, Schedule) else setting


def exploration_steps(steps: int, updates: int) -> int:
    """The steps at which actors read their schedules.

    A policy that has had `updates` from logged data is no beginner, so its schedules have ended.
    """
    return steps + PAST_EVERY_SCHEDULE if updates else steps
