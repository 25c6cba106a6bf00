"""The learning side of one level."""

from collections import Counter

import numpy as np

from rl_coach_lite.core.errors import CoachError
from rl_coach_lite.core.jobs import Weights
from rl_coach_lite.core.protocols import Saver, State
from rl_coach_lite.core.schedules import Decisions
from rl_coach_lite.core.transitions import End, Transitions
from rl_coach_lite.filters.statistics import Statistics
from rl_coach_lite.graph.events import Health
from rl_coach_lite.levels.task import LevelTask
from rl_coach_lite.levels.transforms import failed_tests


class LevelTrainer:
    """Also the saver of the level's learner."""

    def __init__(self, task: LevelTask, rng: np.random.Generator) -> None:
        self.task, self.name = task, task.name
        self.learner = task.level.agent.learner(task, rng)
        self._period = task.level.agent.update_every
        self._credit = 0
        self._deltas: list[dict[str, Statistics]] = []
        self._counts: Counter[str] = Counter()
        self._losses: dict[str, list[float]] = {}
        self.weights: Weights = {}
        self._published: Weights | None = None

    def emulate_step_on_trainer(self, block: Transitions | None, steps: int, learn: bool) -> None:
        """Takes in the transitions of a job of `steps` steps, wherever it ran."""
        if learn:
            decisions = block.size if block else 0
            self._credit += decisions if isinstance(self._period, Decisions) else steps
        if block is None:
            return
        self.learner.observe(block)
        if deltas := self.task.measure(block):
            self._deltas.append(deltas)
        count = self._counts
        count["decisions"] += block.size
        count["steps"] += int(block.duration.sum())
        count["attempts"] += int(np.count_nonzero(block.end))
        count["reached"] += int(np.count_nonzero(block.end & End.REACHED))
        if self.task.place.below:
            count["tests"] += int(np.count_nonzero(block.below & End.TESTED))
            count["failed"] += int(np.count_nonzero(failed_tests(block)))

    def train(self, steps: int) -> None:
        periods, self._credit = divmod(self._credit, self._period.count)
        losses = self.learner.update(steps, periods) if periods else {}
        for name, loss in losses.items():
            if not np.isfinite(loss):
                raise self._diverged(f"its {name} is {loss}", steps)
            total, count = self._losses.get(name, (0.0, 0))
            self._losses[name] = [total + loss, count + 1]
        # The last update of a call can ruin the weights before any loss shows it.
        if losses and not all(np.isfinite(w).all() for w in self.learner.weights.values()):
            raise self._diverged("its weights hold NaN", steps)

    def sync(self) -> None:
        """Publishes. Statistics merge only now, so an update sees the inputs that the actor saw."""
        for deltas in self._deltas:
            self.task.merge(deltas)
        if self._deltas or self._published is not self.learner.weights:
            self._published = self.learner.weights
            self.weights = {**self._published, **self.task.statistics()}
        self._deltas = []

    def report(self) -> Health:
        count, self._counts = self._counts, Counter()
        losses, self._losses = self._losses, {}

        def share(part: str, whole: str) -> float | None:
            return count[part] / count[whole] if count[whole] else None

        return Health(
            self.name,
            self.learner.updates,
            count["decisions"],
            share("reached", "attempts") if self.task.rule.width else None,
            share("steps", "attempts"),
            share("failed", "tests"),
            {name: total / calls for name, (total, calls) in losses.items()},
        )

    def collect_savers(self) -> dict[str, Saver]:
        return {"policy": _PolicySaver(self), "networks": self.learner.networks, "learner": self}

    def state(self) -> State:
        return {
            "learner": self.learner.state(),
            "credit": self._credit,
            "counts": self._counts,
            "losses": self._losses,
        }

    def restore(self, state: State) -> None:
        self.learner.restore(state["learner"])
        self._credit, self._losses = state["credit"], state["losses"]
        self._counts = Counter(state["counts"])

    def _diverged(self, symptom: str, steps: int) -> CoachError:
        return CoachError(
            f"Level {self.name!r} diverged at step {steps}: {symptom}. The last checkpoint is "
            "untouched. Try a lower learning_rate, or scale the rewards and observations."
        )


class _PolicySaver:
    """All that acting needs. Training takes only the filters back, as the networks have a saver."""

    def __init__(self, level: LevelTrainer) -> None:
        self._level = level

    def state(self) -> State:
        return self._level.weights

    def restore(self, state: State) -> None:
        self._level.task.load(state)
