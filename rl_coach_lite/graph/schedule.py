"""A run's schedule: how long it trains, and when it heats up, evaluates and saves."""

import os
from collections.abc import Iterable, Mapping
from typing import Annotated, Any

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, field_validator

from rl_coach_lite.core.config import Config, Share
from rl_coach_lite.core.jobs import Evaluation
from rl_coach_lite.core.markers import AbsentMeans
from rl_coach_lite.core.schedules import Episodes, Steps

MARK_EPISODES = 100


class Mark(Config):
    """The score at which a preset counts as solved, as the mean over fresh episodes.

    Example:
        ```python
        Preset(env="CartPole-v1", agent=DQN(), steps=50_000, mark=Mark(mean_return=475))
        ```
    """

    success_rate: Share | None = None
    """The least share of episodes that succeed."""
    mean_return: float | None = None
    """The least mean return."""
    episodes: PositiveInt = MARK_EPISODES
    """How many episodes confirm it."""

    def model_post_init(self, context: object) -> None:
        """Refuses a mark without a target."""
        if self.success_rate is None and self.mean_return is None:
            raise ValueError("give success_rate or mean_return")

    @property
    def targets(self) -> dict[str, float]:
        """The least value of each measure that the mark names."""
        return {name: value for name, value in self if name != "episodes" and value is not None}

    def met_by(self, evaluation: Evaluation) -> bool:
        """Whether an evaluation reaches every target.

        Args:
            evaluation: What `evaluate` returned.
        """
        for name, target in self.targets.items():
            value = getattr(evaluation, name)
            if value is None or not value >= target:
                return False
        return True

    def __str__(self) -> str:
        return ", ".join(f"{name} >= {target:g}" for name, target in self.targets.items())


class RunSchedule(Config):
    """The settings of a `Preset` that say how long a run is, and when it does what."""

    steps: NonNegativeInt
    """The budget in primitive steps, rounded up to whole rounds. With 0, only `data` is learned."""
    data: tuple[str, ...] = ()
    """Logged episodes to learn from: files, folders, Minari ids or s3:// addresses."""
    updates: NonNegativeInt = 10_000
    """The budget in updates from `data`, which come before any step."""
    seed: NonNegativeInt | None = None
    """Decides every random draw. By default 0, or that of the run that is continued."""
    mark: Mark | None = None
    """The pass mark, for `validate` and `-asc`."""
    heatup: Steps | Episodes | None = None
    """Random actions before learning. By default 1,000 steps if an agent is off-policy. A run
    that has learned from `data` has none."""
    round_steps: PositiveInt | None = None
    """Steps of each slot in a round. By default the lowest learning agent's `update_every`."""
    split_round: bool = False
    """The slots share `round_steps`, so that an update has the same rollout whatever `-n` is."""
    slots: Annotated[int, Field(ge=1, le=1024)] = 1
    """Jobs in each round. `-n` raises it."""
    lag: Annotated[int, Field(ge=0, le=16)] = 0
    """Round r acts with the weights of round r - lag, so that it runs beside the learning."""
    evaluate_every: Steps | Episodes = Steps(10_000)
    """The period of evaluations, and of reports on the levels' health. Steps also count the
    updates from `data`."""
    periodic_episodes: NonNegativeInt = 10
    """Episodes of each periodic evaluation."""
    eval_episodes: NonNegativeInt = 20
    """Episodes of the closing evaluation. 0 turns off the periodic ones too."""
    checkpoint_seconds: PositiveFloat = 60
    """The period of checkpoints, in seconds."""
    checkpoint_steps: PositiveInt | None = None
    """A second period of checkpoints, in steps and in updates from `data`."""
    keep_checkpoints: PositiveInt = 5
    """How many of the newest checkpoints are kept."""
    threads: Annotated[int | None, Field(ge=1, le=256), AbsentMeans(1)] = None
    """TensorFlow's threads. By default they follow from the networks' size and the free CPUs, and
    a resumed run keeps its own."""

    @field_validator("data", mode="before")
    @classmethod
    def _as_names(cls, data: Any) -> Any:
        """Takes one source in place of several, and paths in place of text."""
        if isinstance(data, str | os.PathLike):
            data = [data]
        if not isinstance(data, Iterable) or isinstance(data, Mapping):
            return data
        return tuple(os.fspath(each) if isinstance(each, os.PathLike) else each for each in data)

    @property
    def update_budget(self) -> int:
        """The updates that the run takes before its steps."""
        return self.updates if self.data else 0

    def model_post_init(self, context: object) -> None:
        """Refuses a period of nothing."""
        if not self.evaluate_every.count:
            raise ValueError("evaluate_every must be at least 1")
