"""The trainer of a level with one agent that learns."""

from typing import Any

import numpy as np

from rl_coach_lite.core.dataset import DataRound, Dataset
from rl_coach_lite.core.jobs import Weights
from rl_coach_lite.core.protocols import DataLearner, Imitator, State
from rl_coach_lite.core.transitions import Transitions
from rl_coach_lite.graph.events import Health
from rl_coach_lite.graph.learning import UpdateClock
from rl_coach_lite.graph.level_trainer import LevelTrainer
from rl_coach_lite.levels.controllers import AgentController
from rl_coach_lite.levels.task import INPUTS
from rl_coach_lite.memories.spans import Spans


class AgentTrainer(LevelTrainer):
    """Feeds an agent's learner, updates it once in each period, and gathers the statistics."""

    def __init__(self, controller: AgentController, seed: int) -> None:
        super().__init__(controller, seed)
        self.task = controller.task
        self.task.warn_of_clipped_actions()
        self.learner = controller.agent.learner(self.task, np.random.default_rng(seed))
        self.agent_networks = self.learner.networks
        self._clock = UpdateClock(controller.agent.update_every)
        self._new_statistics: list[dict[str, Any]] = []  # results of `task.measure`, to be merged
        self._learner_weights: Weights | None = None  # those that `_agent_weights` holds
        self._agent_weights: Weights = {}
        self._spans = Spans(self.task.span_length)

    @property
    def updates(self) -> int:
        """The learner's gradient steps so far."""
        return self.learner.updates

    def take_agent(self, weights: Weights, networks: State) -> None:
        """Starts from another run's networks and statistics."""
        self.agent_networks.restore(networks)
        self.load_filters(weights)

    def load_filters(self, weights: Weights) -> None:
        """See `LevelTrainer.load_filters`."""
        self.task.load(weights)
        self._learner_weights = None

    def observe_below(self, block: Transitions) -> None:
        """See `LevelTrainer.observe_below`."""
        self.learner.observe_below(block)
        if self.task.span_length:
            self._spans.observe_below(block)

    def emulate_step_on_trainer(self, block: Transitions | None, steps: int, learn: bool) -> None:
        """See `LevelTrainer.emulate_step_on_trainer`."""
        super().emulate_step_on_trainer(block, steps, learn)
        if learn:
            self._clock.advance(block, steps)
        if block is None:
            return
        self.learner.observe(self._spans.attached(block) if self.task.span_length else block)
        self.measures.add(self.task.measures(block))
        self._gather_statistics(block)

    def observe_demonstration(self, block: Transitions) -> None:
        """Takes in one whole episode of demonstrations, before the run's first round."""
        assert isinstance(self.learner, Imitator)
        self.learner.observe_demonstration(block)
        self._gather_statistics(block)

    def train(self, steps: int) -> None:
        """See `LevelTrainer.train`."""
        periods = self._clock.take_periods()
        if periods:
            losses = self.learner.update(steps, periods)
            self.measures.add_losses(losses, self.learner.weights, steps)
        super().train(steps)

    def use_data(self, data: Dataset) -> list[str]:
        """See `LevelTrainer.use_data`."""
        names = super().use_data(data)
        if not isinstance(self.learner, DataLearner):
            return names
        self.learner.use_data(data)
        return [self.name, *names]

    def measure_data(self, data: Dataset) -> None:
        """See `LevelTrainer.measure_data`. A level from another run keeps the statistics it has."""
        if self.task.has_statistics and isinstance(self.learner, DataLearner) and not self.pinned:
            rng = np.random.default_rng(0)
            for rows in data.spread():
                self.task.merge(self.task.measure(self.task.logged(data, rows, rng)))
            self._learner_weights = None

    def learn_from_data(self, data_round: DataRound) -> None:
        """See `LevelTrainer.learn_from_data`."""
        if isinstance(self.learner, DataLearner):
            losses = self.learner.learn_from_data(data_round)
            self.measures.add_losses(losses, self.learner.weights, data_round.done, "update")
        super().learn_from_data(data_round)

    def publish_agent(self) -> Weights:
        """The learner's weights, and the level's statistics."""
        # Statistics merge only now, so that an update sees the inputs that the actor saw.
        for statistics in self._new_statistics:
            self.task.merge(statistics)
        if self._new_statistics or self._learner_weights is not self.learner.weights:
            self._learner_weights = self.learner.weights
            self._agent_weights = {**self._learner_weights, **self.task.statistics()}
        self._new_statistics = []
        return self._agent_weights

    def health(self) -> list[Health]:
        """The level's health in the present period, with what its filters measure."""
        (health,) = super().health()
        for filter_ in self.task.level.filters:
            measures = filter_.measures(self.task.seen[INPUTS])
            health.losses.update({name: float(value) for name, value in measures.items()})
        return [health]

    def state(self) -> State:
        """See `LevelTrainer.state`."""
        return {
            **super().state(),
            "learner": self.learner.state(),
            "credit": self._clock.credit,
            "spans": self._spans.state() if self.task.span_length else None,
        }

    def restore(self, state: State) -> None:
        """See `LevelTrainer.restore`."""
        super().restore(state)
        self.learner.restore(state["learner"])
        self._clock.credit = state["credit"]
        if state.get("spans"):
            self._spans.restore(state["spans"])

    def _gather_statistics(self, block: Transitions) -> None:
        statistics = self.task.measure(block)
        if statistics:
            self._new_statistics.append(statistics)
