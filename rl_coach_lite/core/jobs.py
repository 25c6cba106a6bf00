"""What a runner is asked to do, and what it gives back."""

from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np

from rl_coach_lite.core.transitions import Transitions

Weights = dict[str, np.ndarray]
EVALUATION = -1  # the slot whose environment serves evaluations


class Phase(StrEnum):
    HEATUP = "heatup"  # random actions
    TRAIN = "train"  # the policy, with exploration
    TEST = "test"  # the greedy policy


class Job(NamedTuple):
    """Training jobs carry on from their slot's state; evaluation jobs start with a reset.

    A job with a `question` is the top learner's own, and its agent says what is played.
    """

    slot: int
    number: int  # the round, or for an evaluation the run's steps
    phase: Phase
    amount: int  # steps of each of the slot's environments, or episodes of an evaluation
    seed: int
    steps: int  # the run's steps before this round, which schedules read
    weights: list[Weights]  # per level, top first
    question: dict[str, Any] | None = None

    def to_data(self) -> dict[str, Any]:
        return self._asdict()

    @staticmethod
    def from_data(data: dict[str, Any]) -> "Job":
        return Job(**{**data, "phase": Phase(data["phase"])})


class Episode(NamedTuple):
    step: int  # primitive steps into the job at which it ended
    total_reward: float
    length: int
    success: bool | None  # None where the task does not say
    info: list[float | str | None]  # the last value of each logged `info` key


class Result(NamedTuple):
    steps: int
    transitions: list[Transitions | None]  # per level; None if it finished no decision
    episodes: list[Episode]
    findings: dict[str, Any] | None = None  # for a learner that asks questions
    simulated_steps: int = 0
    seconds: float = 0.0  # that the job took
    environment_seconds: float = 0.0  # among them

    @staticmethod
    def from_data(data: list[Any]) -> "Result":
        steps, blocks, episodes, findings, simulated_steps, *seconds = data
        return Result(
            steps,
            [None if block is None else Transitions(*block) for block in blocks],
            [Episode(*episode) for episode in episodes],
            None if findings is None else dict(findings),
            int(simulated_steps),
            *map(float, seconds),
        )


class Evaluation(NamedTuple):
    episodes: int
    mean_return: float
    success_rate: float | None

    @staticmethod
    def of(episodes: list[Episode]) -> "Evaluation":
        judged = any(episode.success is not None for episode in episodes)
        return Evaluation(
            len(episodes),
            float(np.mean([episode.total_reward for episode in episodes])),
            float(np.mean([bool(episode.success) for episode in episodes])) if judged else None,
        )
