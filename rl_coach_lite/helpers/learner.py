"""The TensorFlow side of a helper network."""

from abc import abstractmethod
from typing import Any, NamedTuple, cast

import numpy as np

from rl_coach_lite.agents.common.keras_learner import KerasLearner, mean_measures
from rl_coach_lite.core.protocols import Inputs, State, Task
from rl_coach_lite.core.schedules import value_at
from rl_coach_lite.core.transitions import Transitions
from rl_coach_lite.helpers.base import Helper, HelperNetwork
from rl_coach_lite.memories.ring import Ring
from rl_coach_lite.networks.fused import Settings
from rl_coach_lite.networks.lazy import Tensor


class HelperBatch(NamedTuple):
    """Transitions as a helper network learns from them, a row for each.

    Attributes:
        inputs: The helper's inputs before the decision.
        next_inputs: Those after it.
        directive: What the level obeyed.
        action: What it did, in the units of the space below.
    """

    inputs: Inputs
    next_inputs: Inputs
    directive: np.ndarray
    action: np.ndarray


class HelperLearner(KerasLearner[HelperNetwork]):
    """A `KerasLearner` that draws batches evenly from its level's newest transitions.

    A subclass builds the helper's networks with `add_network(..., publish=True)`, adds an
    optimizer, and writes `step`. The transitions are as they happened: no transform changes them.

    Args:
        helper: The NumPy side, which describes the networks and makes their inputs.
        rng: The source of all the learner's random numbers.

    Attributes:
        helper: As given.
        config: The helper's settings.
    """

    def __init__(self, helper: Helper, rng: np.random.Generator) -> None:
        # Of a task, the base class reads only the shapes of the inputs.
        super().__init__(helper.config, cast(Task, helper), rng)
        self.helper = helper
        self._memory = Ring(helper.config.capacity)

    @abstractmethod
    def step(self, batch: Any, settings: Settings) -> dict[str, Tensor]:
        """Takes one gradient step, in TensorFlow operations. See `KerasLearner.step`.

        Args:
            batch: `batch_size` rows of what `make_batch` returned, as tensors.
            settings: What the method `settings` returned, as tensors.

        Returns:
            Tensors by name, whose means are logged.
        """

    def settings(self, steps: int) -> dict[str, float]:
        """Returns the numbers for `step` that change over a run. Extend it with your own.

        Args:
            steps: The primitive steps of the run so far.
        """
        return {"learning_rate": value_at(self.config.learning_rate, steps)}

    def make_batch(self, transitions: Transitions) -> Any:
        """Returns the arrays that `step` gets: a `HelperBatch`, unless you override it.

        Args:
            transitions: Drawn at random. Each array must have a row for each of them.
        """
        return HelperBatch(
            inputs=self.helper.encode(transitions.observation),
            next_inputs=self.helper.encode(transitions.next_observation),
            directive=transitions.directive,
            action=transitions.action,
        )

    def sample(self, rows: int) -> Transitions:
        """Returns transitions that are drawn evenly from the memory.

        Args:
            rows: How many.
        """
        numbers = self._memory.oldest + self.rng.integers(self._memory.size, size=rows)
        positions = self._memory.position(numbers)
        columns = self._memory.columns
        return Transitions(**{name: column.take(positions, 0) for name, column in columns.items()})

    def observe(self, block: Transitions) -> None:
        """Adds transitions to the memory.

        Args:
            block: The level's decisions of one job.
        """
        self._memory.add(block._asdict())

    def update(self, steps: int, periods: int) -> dict[str, float]:
        """Takes `config.updates` gradient steps for each period, once the memory holds a batch.

        Args:
            steps: The primitive steps of the run so far, for schedules.
            periods: How many times `update_every` has passed since the last call.
        """
        config = self.config
        if self._memory.size < config.batch_size:
            return {}
        count = self.steps_per_call(config.updates, 2 * config.batch_size)
        settings = self.settings(steps)
        calls = []
        for _ in range(periods * config.updates // count):
            batches = self.make_batch(self.sample(count * config.batch_size))
            calls.append(self.run_steps(batches, count, settings))
        return mean_measures(calls)

    def state(self) -> State:
        """Returns all that a resume needs, apart from `networks`. Extend it with your own state."""
        return {**super().state(), "memory": self._memory.state()}

    def restore(self, state: State) -> None:
        """Goes back to an earlier state.

        Args:
            state: What `state` returned.
        """
        super().restore(state)
        self._memory.restore(state["memory"])
