"""Rollout requests: how a top agent has episodes played from starts and actions of its choice.

The learner puts a request in each slot's job (`RolloutLearner.request_rollouts`). Wherever the job
runs, the agent serves it with the slot's levels and environments (`RolloutAgent.serve_request`).
What that returns reaches the learner as the `findings` of the job's result
(`RolloutLearner.receive_results`).
"""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import ClassVar, Protocol

import numpy as np
from pydantic import PositiveInt

from rl_coach_lite.agents.common.config import Agent, StackPosition
from rl_coach_lite.core.config import Config
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.jobs import Weights
from rl_coach_lite.core.protocols import Inputs, State, Task
from rl_coach_lite.core.seeding import EVALUATION_SEEDS
from rl_coach_lite.core.transitions import Transitions
from rl_coach_lite.environments.batch import EpisodeStart
from rl_coach_lite.environments.config import Env

STATISTICS = "statistics"
"""The key of the findings under which the result of `RolloutService.measure` is merged."""

ActionOverride = Callable[[np.ndarray, np.ndarray, Inputs, np.ndarray | None], np.ndarray]
"""Decides in place of the actor. It takes the indices of the rollouts that need an action, the
number of decisions that each has made, their inputs and their masks. It returns their actions."""


class RolloutService(Protocol):
    """A slot's levels and environments, lent to the top agent while it serves a request."""

    size: int
    """How many rollouts are played at once."""

    def play(
        self,
        starts: Sequence[EpisodeStart],
        override: ActionOverride | None = None,
        decisions: int | None = None,
        length: int | None = None,
    ) -> list[Transitions]:
        """Plays a rollout from each start, until its episode ends or it meets a limit.

        Args:
            starts: For each rollout, the seed of a reset or a fork of an earlier episode.
            override: Chooses the actions. Without it, the actor explores as in training.
            decisions: The most decisions of a rollout.
            length: The most primitive steps of a rollout.

        Returns:
            The top level's transitions in each rollout.
        """

    def measure(self, block: Transitions) -> Weights:
        """What transitions add to the level's filter statistics.

        Args:
            block: The transitions.
        """

    def inside(self, model: Callable[[Env], Env]) -> AbstractContextManager["RolloutService"]:
        """The same levels in another environment, whose steps count as simulated.

        Args:
            model: Makes the config of that environment from the real one's.
        """


class RolloutAgent(Agent):
    """The base of an agent that can request rollouts. Its learner is a `RolloutLearner`."""

    has_ordinary_rounds: ClassVar[bool] = True
    """Some of its rounds collect transitions as any agent's do."""

    @property
    def requests_rollouts(self) -> bool:
        """Whether it does so with these settings."""
        return True

    @property
    def fork_every(self) -> int:
        """Above 0, the findings of ordinary jobs hold "forks": one in so many decisions."""
        return 0

    def check_position(self, position: StackPosition) -> None:
        """Refuses to request rollouts unless it is the top level, and the only agent that learns.

        Args:
            position: Where it stands, and what else learns.
        """
        if not self.requests_rollouts:
            return
        reason = f"{type(self).__name__} plays episodes of its own, so"
        if not position.is_whole_top:
            raise InputError(f"{reason} it must be the only agent of the top level.")
        if position.other_learners:
            other = position.other_learners[0]
            raise InputError(f"{reason} level {other!r} must be Frozen or Scripted.")
        if position.directive_learns:
            raise InputError(f"{reason} its level cannot have a directive that learns.")
        if position.has_helpers and not self.has_ordinary_rounds:
            raise InputError(f"{reason} its level's helpers would get no transitions.")

    def check_environment(self, env: Env, instance: int) -> None:
        """Raises `InputError` before the run starts, if the environment cannot serve its requests.

        Args:
            env: The environment's config.
            instance: The number of the instance that the check may open.
        """

    @abstractmethod
    def serve_request(
        self,
        request: State,
        service: RolloutService,
        task: Task,
        weights: Weights,
        rng: np.random.Generator,
    ) -> State:
        """Plays what the learner requested. It runs wherever the job does, without TensorFlow.

        Args:
            request: One of those that `RolloutLearner.request_rollouts` returned.
            service: Plays the rollouts.
            task: The agent's level.
            weights: The level's published weights.
            rng: The job's generator.

        Returns:
            Plain data, which the learner receives as the `findings` of the job's result.
        """


def requests_rollouts(agent: Agent) -> bool:
    """Whether an agent's learner requests rollouts."""
    return isinstance(agent, RolloutAgent) and agent.requests_rollouts


class Rollouts(Config):
    """An amount of whole episodes to play. It is reached at the first of its two limits."""

    samples: PositiveInt | None = None
    """Play until there are this many decisions."""
    episodes: PositiveInt | None = None
    """Play until there are this many episodes."""
    length: PositiveInt | None = None
    """Primitive steps after which an episode is truncated."""

    def model_post_init(self, context: object) -> None:
        if self.samples is None and self.episodes is None:
            raise ValueError("give samples, episodes or both")

    def collect(self, service: RolloutService, rng: np.random.Generator) -> list[Transitions]:
        """Plays this amount, and returns the transitions of each episode.

        Args:
            service: Plays the episodes.
            rng: Draws their seeds.
        """
        episodes: list[Transitions] = []
        samples = 0
        while not self._is_reached(len(episodes), samples):
            count = service.size
            if self.episodes is not None:
                count = min(count, self.episodes - len(episodes))
            starts = [EpisodeStart(int(rng.integers(EVALUATION_SEEDS))) for _ in range(count)]
            played = service.play(starts, length=self.length)
            episodes += played
            samples += sum(episode.size for episode in played)
        return episodes

    def _is_reached(self, episodes: int, samples: int) -> bool:
        enough_samples = self.samples is not None and samples >= self.samples
        return enough_samples or episodes == self.episodes


def as_streams(rollouts: Sequence[Transitions]) -> Transitions:
    """Joins rollouts into one block, in which each is a stream of its own.

    Args:
        rollouts: The transitions of each rollout.
    """
    numbered = [
        rollout._replace(stream=np.full_like(rollout.stream, index))
        for index, rollout in enumerate(rollouts)
    ]
    return Transitions.join(numbered)


def discounted_return(task: Task, rollout: Transitions, discount: float) -> tuple[float, float]:
    """A rollout's discounted return, and the discount on what follows it.

    Args:
        task: The level whose rewards count.
        rollout: Its transitions, in order.
        discount: The agent's, per decision.
    """
    rewards, discounts = task.pay(rollout, discount)
    products = np.cumprod(np.append(1.0, discounts))
    return float(products[:-1] @ rewards), float(products[-1])
