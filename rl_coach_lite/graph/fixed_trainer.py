"""The trainer of a level whose agent does not learn: a `Scripted` or a `Frozen` one."""

from rl_coach_lite.checkpoints.savers import Value
from rl_coach_lite.core.jobs import Weights
from rl_coach_lite.core.protocols import State
from rl_coach_lite.graph.level_trainer import LevelTrainer
from rl_coach_lite.levels.controllers import Controller


class FixedTrainer(LevelTrainer):
    """Publishes the weights that it was given, if any, and stores them in place of networks."""

    def __init__(self, controller: Controller, seed: int) -> None:
        super().__init__(controller, seed)
        self._fixed = Value()
        self.agent_networks = self._fixed

    def take_agent(self, weights: Weights, networks: State) -> None:
        """Keeps the weights."""
        self._fixed.restore(weights)

    def publish_agent(self) -> Weights:
        """The weights that it was given."""
        return self._fixed.value

    def sync(self) -> None:
        """Also gives the level's rule what it once learned, which the level above relabels with."""
        before = self.weights
        super().sync()
        if self.weights is not before:
            self.controller.load(self.weights, 0)
