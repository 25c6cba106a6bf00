"""Agents that ask "what if": their learners put questions, which slots answer by playing."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Protocol

import numpy as np
from pydantic import PositiveInt

from rl_coach_lite.agents.common.config import Agent
from rl_coach_lite.core.config import Config
from rl_coach_lite.core.jobs import Weights
from rl_coach_lite.core.protocols import Inputs, State, Task
from rl_coach_lite.core.seeding import EVALUATION_SEEDS
from rl_coach_lite.core.transitions import Transitions
from rl_coach_lite.environments.batch import EpisodeStart
from rl_coach_lite.environments.config import Env

STATISTICS = "statistics"  # among the findings: what `RolloutService.measure` gave

ActionOverride = Callable[[np.ndarray, np.ndarray, Inputs, np.ndarray | None], np.ndarray]
"""(runs, the decisions that each has made, inputs, mask) -> the agent's actions."""


class RolloutService(Protocol):
    """A slot's levels and environments, lent to the top agent."""

    size: int  # runs that go at once

    def play(
        self,
        starts: Sequence[EpisodeStart],
        steer: ActionOverride | None = None,
        decisions: int | None = None,
        length: int | None = None,
    ) -> list[Transitions]:
        """Each run's decisions: until its episode ends, or for so many decisions or steps.

        Without `steer`, the agent's actor explores as it does in training.
        """

    def measure(self, block: Transitions) -> Weights:
        """What a block adds to the level's filter statistics."""

    def inside(self, model: Callable[[Env], Env]) -> AbstractContextManager["RolloutService"]:
        """The same levels in another environment, whose steps count as simulated."""


class RolloutAgent(Agent):
    """If it `asks`, its learner is an `RolloutLearner`."""

    @property
    def asks(self) -> bool:
        return True

    @property
    def fork_every(self) -> int:
        """Above 0, ordinary jobs bring back a fork of one in so many decisions."""
        return 0

    def check_environment(self, env: Env, instance: int) -> None:
        """Raises `InputError` before the run starts, if its questions cannot be answered."""

    @abstractmethod
    def answer(
        self,
        question: State,
        ground: RolloutService,
        task: Task,
        weights: Weights,
        rng: np.random.Generator,
    ) -> State:
        """Runs wherever the job does, so it must not need TensorFlow. Returns the findings."""


def asks(agent: Agent) -> bool:
    return isinstance(agent, RolloutAgent) and agent.asks


class Rollouts(Config):
    """Whole episodes, until there are `samples` decisions or `episodes` episodes."""

    samples: PositiveInt | None = None
    episodes: PositiveInt | None = None
    length: PositiveInt | None = None
    """Primitive steps after which an episode is truncated."""

    def model_post_init(self, context: object) -> None:
        if self.samples is None and self.episodes is None:
            raise ValueError("give samples, episodes or both")

    def collect(self, ground: RolloutService, rng: np.random.Generator) -> list[Transitions]:
        runs: list[Transitions] = []
        samples = 0
        while len(runs) != self.episodes and not (self.samples and samples >= self.samples):
            count = min(ground.size, self.episodes - len(runs)) if self.episodes else ground.size
            starts = [EpisodeStart(int(rng.integers(EVALUATION_SEEDS))) for _ in range(count)]
            runs += ground.play(starts, length=self.length)
            samples += sum(run.size for run in runs[-count:])
        return runs


def as_streams(runs: Sequence[Transitions]) -> Transitions:
    """One block, in which each run is a stream."""
    return Transitions.join(
        [run._replace(stream=np.full_like(run.stream, index)) for index, run in enumerate(runs)]
    )


def discounted(task: Task, run: Transitions, discount: float) -> tuple[float, float]:
    """A run's return, and the discount on what follows it."""
    rewards, discounts = task.pay(run, discount)
    products = np.cumprod(np.append(1.0, discounts))
    return float(products[:-1] @ rewards), float(products[-1])
