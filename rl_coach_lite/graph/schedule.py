"""How long a run trains, and when it heats up, evaluates and saves."""

from typing import Annotated

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from rl_coach_lite.core.config import Config, Share
from rl_coach_lite.core.jobs import Evaluation
from rl_coach_lite.core.schedules import Episodes, Steps

MARK_EPISODES = 100


class Mark(Config):
    """What a preset must reach, as the mean over fresh episodes."""

    success_rate: Share | None = None
    """The least share of episodes that succeed."""
    mean_return: float | None = None
    """The least mean return."""
    episodes: PositiveInt = MARK_EPISODES

    def model_post_init(self, context: object) -> None:
        if self.success_rate is None and self.mean_return is None:
            raise ValueError("give success_rate or mean_return")

    @property
    def targets(self) -> dict[str, float]:
        return {name: value for name, value in self if name != "episodes" and value is not None}

    def met_by(self, evaluation: Evaluation) -> bool:
        return all(
            getattr(evaluation, name) is not None and getattr(evaluation, name) >= target
            for name, target in self.targets.items()
        )

    def __str__(self) -> str:
        return ", ".join(f"{name} >= {target:g}" for name, target in self.targets.items())


class RunSchedule(Config):
    steps: PositiveInt
    """The budget in primitive steps, rounded up to whole rounds."""
    seed: NonNegativeInt | None = None
    """By default 0, or that of the run that is continued."""
    mark: Mark | None = None
    """The pass mark, for `validate` and `-asc`."""
    heatup: Steps | Episodes | None = None
    """Random actions before learning. By default 1,000 steps if an agent is off-policy."""
    round_steps: PositiveInt | None = None
    """Steps of each slot in a round. By default the lowest learning agent's `update_every`."""
    slots: Annotated[int, Field(ge=1, le=1024)] = 1
    """Jobs in each round. `-n` raises it."""
    lag: Annotated[int, Field(ge=0, le=16)] = 0
    """Round r acts with the weights of round r - lag, so that it runs beside the learning."""
    evaluate_every: Steps | Episodes = Steps(10_000)
    """The period of evaluations, and of reports on the levels' health."""
    periodic_episodes: NonNegativeInt = 10
    """Episodes of each periodic evaluation."""
    eval_episodes: NonNegativeInt = 20
    """Episodes of the closing evaluation. 0 turns off the periodic ones too."""
    checkpoint_seconds: PositiveFloat = 60
    """The period of checkpoints."""
    checkpoint_steps: PositiveInt | None = None
    """A second period of checkpoints, in steps."""
    keep_checkpoints: PositiveInt = 5
    """How many of the newest are kept."""
    threads: Annotated[int, Field(ge=1, le=256)] = 1
    """TensorFlow's. One is fastest for small networks."""

    def model_post_init(self, context: object) -> None:
        if not self.evaluate_every.count:
            raise ValueError("evaluate_every must be at least 1")
