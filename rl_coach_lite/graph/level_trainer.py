"""The trainer's side of one level."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from rl_coach_lite.checkpoints.savers import Value
from rl_coach_lite.core.jobs import Result, Weights
from rl_coach_lite.core.protocols import Saver, State
from rl_coach_lite.core.transitions import End, Transitions
from rl_coach_lite.environments.statistics import statistics_in
from rl_coach_lite.graph.events import Health
from rl_coach_lite.levels.controllers import Controller
from rl_coach_lite.relabeling.subgoal_tests import failed_tests


class LevelTrainer:
    """Keeps a level's weights and its health. As it stands, it serves one that does not learn.

    It is also the saver of the level's learner.
    """

    def __init__(self, controller: Controller) -> None:
        self.controller, self.name = controller, controller.name
        self.weights: Weights = {}
        self.wrapper_statistics: Weights = {}  # the environment's, which a top level publishes
        self.pinned = False  # it has a source of its own, which --weights-only does not replace
        self._fixed = Value()
        self.networks: Saver = self._fixed
        self._counts: Counter[str] = Counter()
        self._losses: dict[str, list[float]] = {}

    @property
    def updates(self) -> int:
        return 0

    @property
    def mid_update(self) -> bool:
        """Whether the level needs another round to finish an update."""
        return False

    def check_lag(self, lag: int) -> None:
        """Raises `InputError` if the level cannot learn from rounds that are planned ahead."""

    def request_rollouts(self, slots: int) -> Sequence[State] | None:
        """A top level's request for each slot's next job, or None for an ordinary round."""
        return None

    def receive_results(self, results: Sequence[Result], steps: int) -> None:
        """Shows a top level the whole results of a round, before any level trains."""

    def take(self, weights: Weights, networks: State) -> None:
        """Starts from the policy and the networks of another run's level."""
        self._fixed.restore(weights)

    def load_filters(self, weights: Weights) -> None:
        pass

    def observe_below(self, block: Transitions) -> None:
        pass

    def emulate_step_on_trainer(self, block: Transitions | None, steps: int, learn: bool) -> None:
        """Takes in the transitions of a job of `steps` steps, wherever it ran."""
        if block is None:
            return
        count = self._counts
        count["decisions"] += block.size
        count["steps"] += int(block.duration.sum())
        count["attempts"] += int(np.count_nonzero(block.end))
        count["reached"] += int(np.count_nonzero(block.end & End.REACHED))
        if self.controller.seat.place.below:
            count["tests"] += int(np.count_nonzero(block.below & End.TESTED))
            count["failed"] += int(np.count_nonzero(failed_tests(block)))

    def train(self, steps: int) -> None:
        pass

    def sync(self) -> None:
        """Publishes `weights`, which is a new dict only after a change."""
        self.weights = self._fixed.value

    def report(self) -> list[Health]:
        count, self._counts = self._counts, Counter()
        losses, self._losses = self._losses, {}

        def share(part: str, whole: str) -> float | None:
            return count[part] / count[whole] if count[whole] else None

        health = Health(
            self.name,
            self.updates,
            count["decisions"],
            share("reached", "attempts") if self.controller.rule.reachable else None,
            share("steps", "attempts"),
            share("failed", "tests"),
            {name: total / calls for name, (total, calls) in losses.items()},
        )
        return [health]

    def collect_savers(self) -> dict[str, Saver]:
        return {"policy": _PolicySaver(self), "networks": self.networks, "learner": self}

    def state(self) -> State:
        return {"counts": self._counts, "losses": self._losses}

    def restore(self, state: State) -> None:
        self._counts, self._losses = Counter(state["counts"]), state["losses"]


class _PolicySaver:
    """All that acting needs. Training takes only the filters back, as the networks have a saver."""

    def __init__(self, level: LevelTrainer) -> None:
        self._level = level

    def state(self) -> State:
        return self._level.weights

    def restore(self, state: State) -> None:
        self._level.load_filters(state)
        self._level.wrapper_statistics = statistics_in(state)
