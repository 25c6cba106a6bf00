"""The learning side of one agent."""

import math

import numpy as np

from rl_coach_lite.core.errors import NotFiniteError
from rl_coach_lite.core.jobs import Weights
from rl_coach_lite.core.protocols import Imitator, State
from rl_coach_lite.core.schedules import Decisions
from rl_coach_lite.core.transitions import Transitions
from rl_coach_lite.filters.statistics import Statistics
from rl_coach_lite.graph.events import Health
from rl_coach_lite.graph.level_trainer import LevelTrainer
from rl_coach_lite.levels.controllers import AgentController
from rl_coach_lite.levels.task import INPUTS
from rl_coach_lite.memories.spans import Spans


class AgentTrainer(LevelTrainer):
    def __init__(self, controller: AgentController, rng: np.random.Generator) -> None:
        super().__init__(controller)
        self.task = controller.task
        self.learner = controller.agent.learner(self.task, rng)
        self.networks = self.learner.networks
        self._period = controller.agent.update_every
        self._credit = 0
        self._deltas: list[dict[str, Statistics]] = []
        self._published: Weights | None = None
        self._spans = Spans(self.task.span_length)

    @property
    def updates(self) -> int:
        return self.learner.updates

    def take(self, weights: Weights, networks: State) -> None:
        self.networks.restore(networks)
        self.load_filters(weights)

    def load_filters(self, weights: Weights) -> None:
        self.task.load(weights)

    def observe_below(self, block: Transitions) -> None:
        self.learner.observe_below(block)
        if self.task.span_length:
            self._spans.observe_below(block)

    def emulate_step_on_trainer(self, block: Transitions | None, steps: int, learn: bool) -> None:
        super().emulate_step_on_trainer(block, steps, learn)
        if learn:
            decisions = block.size if block else 0
            self._credit += decisions if isinstance(self._period, Decisions) else steps
        if block is None:
            return
        self.learner.observe(self._spans.attached(block) if self.task.span_length else block)
        self._measure(block)

    def observe_demonstration(self, block: Transitions) -> None:
        assert isinstance(self.learner, Imitator)
        self.learner.observe_demonstration(block)
        self._measure(block)

    def train(self, steps: int) -> None:
        periods, self._credit = divmod(self._credit, self._period.count)
        if periods:
            self._note(self.learner.update(steps, periods), steps)

    def _note(self, losses: dict[str, float], steps: int) -> None:
        for name, loss in losses.items():
            if not math.isfinite(loss):
                raise self._diverged(f"its {name} is {loss}", steps)
            total, count = self._losses.get(name, (0.0, 0))
            self._losses[name] = [total + loss, count + 1]
        # The last update of a call can ruin the weights before any loss shows it.
        weights = self.learner.weights.values() if losses else ()
        if not all(np.vdot(w, w) < math.inf or np.isfinite(w).all() for w in weights):
            raise self._diverged("its weights hold NaN", steps)

    def sync(self) -> None:
        # Statistics merge only now, so that an update sees the inputs that the actor saw.
        for deltas in self._deltas:
            self.task.merge(deltas)
        if self._deltas or self._published is not self.learner.weights:
            self._published = self.learner.weights
            self.weights = {**self._published, **self.task.statistics()}
        self._deltas = []

    def report(self) -> list[Health]:
        """The level's health since the last report, with what its filters measure."""
        (health,) = super().report()
        for filter_ in self.task.level.filters:
            measures = filter_.measures(self.task.seen[INPUTS])
            health.losses.update({name: float(value) for name, value in measures.items()})
        return [health]

    def state(self) -> State:
        return {
            **super().state(),
            "learner": self.learner.state(),
            "credit": self._credit,
            "spans": self._spans.state() if self.task.span_length else None,
        }

    def restore(self, state: State) -> None:
        super().restore(state)
        self._spans.restore(state.get("spans") or Spans(0).state())
        self.learner.restore(state["learner"])
        self._credit = state["credit"]

    def _measure(self, block: Transitions) -> None:
        if deltas := self.task.measure(block):
            self._deltas.append(deltas)

    def _diverged(self, symptom: str, steps: int) -> NotFiniteError:
        return NotFiniteError(
            f"Level {self.name!r} diverged at step {steps}: {symptom}. The last checkpoint is "
            "untouched. Try a lower learning_rate, or scale the rewards and observations."
        )
