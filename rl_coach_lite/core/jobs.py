"""Jobs, which the trainer gives to a runner, and the results that come back."""

from collections.abc import Mapping
from enum import StrEnum
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from rl_coach_lite.core.scores import SideResult, SideScore, side_scores
from rl_coach_lite.core.skill_use import SkillUse
from rl_coach_lite.core.transitions import Transitions

Weights = dict[str, np.ndarray]
"""The arrays that a level acts with, by name."""

EVALUATION = -1  # the slot whose environment serves evaluations
SKILLS = "skills"  # the key of the skills' figures among an evaluation's findings
GAMES = "games"  # and that of the sides' results in a game of several players


class Phase(StrEnum):
    """How the levels act in a job."""

    HEATUP = "heatup"  # random actions
    TRAIN = "train"  # the policy, with exploration
    TEST = "test"  # the greedy policy


class Job(NamedTuple):
    """A stretch of acting for one slot, with fixed weights.

    A training job carries on from its slot's state. An evaluation job starts with a reset.
    """

    slot: int
    number: int  # the round, or for an evaluation the run's steps
    phase: Phase
    amount: int  # steps of each of the slot's environments, or episodes of an evaluation
    seed: int
    steps: int  # the run's steps before this round, which schedules read
    weights: list[Weights]  # per level, top first; in a game, as `Lineup` says
    question: dict[str, Any] | None = None  # a rollout request, which is served in place of steps

    def to_data(self) -> dict[str, Any]:
        """The job as plain data."""
        return self._asdict()

    @staticmethod
    def from_data(data: dict[str, Any]) -> "Job":
        """The job that `to_data` described."""
        return Job(**{**data, "phase": Phase(data["phase"])})


class Episode(NamedTuple):
    """The summary of a finished episode.

    Attributes:
        step: Primitive steps into its job at which it ended.
        total_reward: Its return.
        length: Its primitive steps.
        success: Whether it succeeded, or None where the environment does not say.
        info: The last value of each logged `info` key.
    """

    step: int
    total_reward: float
    length: int
    success: bool | None
    info: list[float | str | None]


class Result(NamedTuple):
    """What a job has collected.

    Attributes:
        steps: Primitive steps in the real environment.
        transitions: Those of each level, top first; None for a level that finished no decision.
        episodes: The episodes that ended.
        findings: What a rollout request returned, for the learner that made it; or of an
            evaluation, how the skills were used. In a game, the results of the sides.
        simulated_steps: Steps in models of the environment.
        seconds: How long the job took.
        environment_seconds: The part of that which the environments took.
        wrapper_statistics: The running statistics of its first environment, if that keeps any.
    """

    steps: int
    transitions: list[Transitions | None]
    episodes: list[Episode]
    findings: dict[str, Any] | None = None
    simulated_steps: int = 0
    seconds: float = 0.0
    environment_seconds: float = 0.0
    wrapper_statistics: Weights | None = None

    @staticmethod
    def from_data(data: list[Any]) -> "Result":
        """Rebuilds a result from `data`, the nested lists that it is sent and stored as."""
        raw = Result(*data)
        return raw._replace(
            transitions=[
                None if block is None else Transitions(*block) for block in raw.transitions
            ],
            episodes=[Episode(*episode) for episode in raw.episodes],
            findings=None if raw.findings is None else dict(raw.findings),
            simulated_steps=int(raw.simulated_steps),
            seconds=float(raw.seconds),
            environment_seconds=float(raw.environment_seconds),
        )


class _Score(NamedTuple):
    episodes: int
    mean_return: float
    success_rate: float | None


class Evaluation(_Score):
    """How a policy did over some episodes.

    Attributes:
        episodes: How many were played.
        mean_return: The mean of their summed rewards.
        success_rate: The share that succeeded, or None if the task does not tell of success.
        skills: Each skill's `share`, `duration` and `success`, by level and skill name. It is not
            part of the tuple, which unpacks into the other three. Nor are the following.
        sides: In a game whose players compete, each side's `episodes`, `mean_return` and shares of
            `wins`, `draws` and `losses`, by its name. Against an opponent, a success is a win.
        opponent: Whom those sides played: "random", "self", or the name of a run or a function.
        rating: In a run with self-play, the Elo rating against its pool of past versions.
    """

    skills: Mapping[str, Mapping[str, SkillUse]] = MappingProxyType({})
    sides: Mapping[str, SideScore] = MappingProxyType({})
    opponent: str | None = None
    rating: float | None = None

    @staticmethod
    def of(episodes: list[Episode]) -> "Evaluation":
        """The evaluation that `episodes` make, which are finished `Episode`s."""
        mean_return = float(np.mean([episode.total_reward for episode in episodes]))
        success_rate = None
        if any(episode.success is not None for episode in episodes):
            success_rate = float(np.mean([bool(episode.success) for episode in episodes]))
        return Evaluation(len(episodes), mean_return, success_rate)


def evaluation_of(result: Result) -> Evaluation:
    """The evaluation that an evaluation job's result makes."""
    evaluation = Evaluation.of(result.episodes)
    if result.findings:
        evaluation.skills = {
            level: {name: SkillUse(*use) for name, use in uses.items()}
            for level, uses in result.findings[SKILLS].items()
        }
        if GAMES in result.findings:
            evaluation.sides = side_scores(side_results(result))
            evaluation.opponent = result.findings[GAMES]["opponent"]
    return evaluation


def side_results(result: Result) -> list[SideResult]:
    """How each side did in the games of a job, if they compete."""
    if not result.findings or GAMES not in result.findings:
        return []
    return [SideResult(*fields) for fields in result.findings[GAMES]["results"]]
