"""`LevelManager`: a user's handle on one level of a run that is being trained."""

from collections.abc import Callable
from typing import Any

import gymnasium

from rl_coach_lite.core.jobs import Weights
from rl_coach_lite.core.protocols import Saver
from rl_coach_lite.graph.level_trainer import LevelTrainer
from rl_coach_lite.levels.config import AnyAgent
from rl_coach_lite.levels.policy import Policy

GymEnv = gymnasium.Env[Any, Any]


class LevelManager:
    """One level of a run: its agent, its savers, and a view of it as a `gymnasium.Env`.

    `GraphManager.level_managers` holds one for each level.

    Attributes:
        name: The level's name in the preset. That of a flat preset is "agent".
        agent: The settings of the level's agent, as the preset gives them.
    """

    def __init__(
        self,
        trainer: LevelTrainer,
        agent: AnyAgent,
        present_policy: Callable[[], Policy],
        make_env: Callable[[], GymEnv],
    ) -> None:
        self.name = trainer.name
        self.agent = agent
        self._trainer = trainer
        self._present_policy = present_policy
        self._make_env = make_env

    @property
    def updates(self) -> int:
        """The gradient steps that the level has taken."""
        return self._trainer.updates

    @property
    def weights(self) -> Weights:
        """A copy of the arrays that the level acts with, by name."""
        return {name: array.copy() for name, array in self._trainer.weights.items()}

    @property
    def savers(self) -> dict[str, Saver]:
        """What a checkpoint holds of the level, each with `state()` and `restore(state)`.

        "policy" is what acting needs, "networks" is every network, and "learner" is the rest:
        optimisers, memory and counters.
        """
        return self._trainer.collect_savers()

    def as_env(self, env: GymEnv | None = None) -> GymEnv:
        """This level and those below it as an environment, whose action is the level's directive.

        The levels act greedily, with the weights that they have at this call. Stepping the view
        does not affect the run.

        Args:
            env: The environment that they act in. By default, a new instance of the run's.
        """
        return self._present_policy().as_env(self.name, self._make_env() if env is None else env)
