"""The trainer's side of a helper network."""

import numpy as np

from rl_coach_lite.core.dataset import DataRound, Dataset
from rl_coach_lite.core.jobs import Weights
from rl_coach_lite.core.protocols import DataLearner, State
from rl_coach_lite.core.transitions import Transitions
from rl_coach_lite.filters.statistics import Statistics
from rl_coach_lite.graph.learning import Measures, UpdateClock
from rl_coach_lite.helpers.base import STATISTICS, Helper


class FrozenHelper:
    """Keeps the weights of a helper network that does not learn. It is also its saver."""

    def __init__(self, helper: Helper) -> None:
        self.helper = helper
        self.weights: Weights = {}

    def take(self, weights: Weights, networks: State | None) -> None:
        """Starts from another run's helper: its published weights, and its `networks_state`."""
        self.weights = weights

    def observe(self, block: Transitions | None, steps: int, learn: bool) -> None:
        """Takes in the level's transitions of a job of `steps` steps."""

    def train(self, steps: int) -> None:
        """Does the learning that is due, `steps` into the run."""

    def use_data(self, data: Dataset) -> bool:
        """Takes the run's logs. Returns whether the helper learns from them."""
        return False

    def learn_from_data(self, data_round: DataRound) -> None:
        """Does one round of learning from the logs alone."""

    def publish(self) -> None:
        """Brings `weights` up to date. It is a new dict only after a change."""

    def networks_state(self) -> State:
        """What another run needs to go on from this helper."""
        return {"weights": self.weights}

    def restore_networks(self, state: State) -> None:
        """Goes back to what `networks_state` gave."""
        self.weights = state["weights"]

    def state(self) -> State:
        """The rest of what a resume needs."""
        return {}

    def restore(self, state: State) -> None:
        """Goes back to what `state` gave."""


class HelperTrainer(FrozenHelper):
    """Feeds a helper network's learner, and publishes its weights with its input statistics."""

    def __init__(self, helper: Helper, rng: np.random.Generator, measures: Measures) -> None:
        super().__init__(helper)
        self._learner = helper.config.learner(helper, rng)
        self._clock = UpdateClock(helper.config.update_every)
        self._measures = measures
        self._seen = helper.seen
        self._is_taken = False  # from another run
        self._published: Weights | None = None
        self.publish()

    def take(self, weights: Weights, networks: State | None) -> None:
        """See `FrozenHelper.take`. A helper that the other run lacked starts afresh."""
        if networks is not None:
            self.restore_networks(networks)
            self._is_taken = True

    def observe(self, block: Transitions | None, steps: int, learn: bool) -> None:
        """See `FrozenHelper.observe`."""
        if learn:
            self._clock.advance(block, steps)
        if block is None:
            return
        self._learner.observe(block)
        if self.helper.uses_statistics:
            self._seen = self._seen.merged(self.helper.input_statistics(block.next_observation))
            self._published = None
        self._measures.add(self._named(self.helper.measures(block)))

    def train(self, steps: int) -> None:
        """See `FrozenHelper.train`."""
        periods = self._clock.take_periods()
        if periods:
            losses = self._named(self._learner.update(steps, periods))
            self._measures.add_losses(losses, self._learner.weights, steps)

    def use_data(self, data: Dataset) -> bool:
        """See `FrozenHelper.use_data`. A checkpoint's statistics replace those of the logs."""
        if not isinstance(self._learner, DataLearner):
            return False
        if self.helper.uses_statistics and not self._is_taken:
            for rows in data.spread():
                self._seen = self._seen.merged(
                    self.helper.input_statistics(data.observations(rows))
                )
            self._published = None
        self._learner.use_data(data)
        return True

    def learn_from_data(self, data_round: DataRound) -> None:
        """See `FrozenHelper.learn_from_data`."""
        if isinstance(self._learner, DataLearner):
            losses = self._named(self._learner.learn_from_data(data_round))
            self._measures.add_losses(losses, self._learner.weights, data_round.done, "update")

    def publish(self) -> None:
        """See `FrozenHelper.publish`."""
        if self._published is self._learner.weights:
            return
        self._published = self._learner.weights
        self.weights = dict(self._published)
        if self.helper.uses_statistics:
            self.weights[STATISTICS] = self._seen.table

    def networks_state(self) -> State:
        """See `FrozenHelper.networks_state`."""
        return {"networks": self._learner.networks.state(), "statistics": self._seen.table}

    def restore_networks(self, state: State) -> None:
        """See `FrozenHelper.restore_networks`."""
        self._learner.networks.restore(state["networks"])
        self._seen = Statistics(state["statistics"])
        self._published = None

    def state(self) -> State:
        """See `FrozenHelper.state`."""
        return {"learner": self._learner.state(), "credit": self._clock.credit}

    def restore(self, state: State) -> None:
        """See `FrozenHelper.restore`."""
        self._learner.restore(state["learner"])
        self._clock.credit = state["credit"]

    def _named(self, measures: dict[str, float]) -> dict[str, float]:
        return {f"{self.helper.name}/{name}": value for name, value in measures.items()}
