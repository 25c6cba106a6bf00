"""The base of off-policy learners, which draw their batches from a replay memory."""

from abc import abstractmethod
from typing import TypeVar

import numpy as np

from rl_coach_lite.agents.common.config import ReplayAgent
from rl_coach_lite.agents.common.keras_learner import KerasLearner, mean_measures
from rl_coach_lite.core.dataset import DataRound, Dataset
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.protocols import State, Task
from rl_coach_lite.core.schedules import value_at
from rl_coach_lite.core.transitions import Transitions
from rl_coach_lite.memories.replay import ReplayBatch, ReplayMemory
from rl_coach_lite.networks.fused import Settings
from rl_coach_lite.networks.lazy import Tensor

ReplayConfig = TypeVar("ReplayConfig", bound=ReplayAgent)


class ReplayLearner(KerasLearner[ReplayConfig]):
    """A `KerasLearner` with a replay memory. A subclass adds its networks and writes `step`.

    The level's transforms, n-step returns, priorities, demonstrations and logged data are all dealt
    with before a batch reaches `step`.

    Args:
        config: The agent's settings.
        task: The level as its agent sees it.
        rng: The source of all the learner's random numbers.

    Attributes:
        memory: The `ReplayMemory`.
        noise_columns: Set it to get so many standard normal numbers a row, in `batch.noise`.
    """

    noise_columns = 0

    def __init__(self, config: ReplayConfig, task: Task, rng: np.random.Generator) -> None:
        super().__init__(config, task, rng)
        self.memory = ReplayMemory(config.memory, task, config.discount)

    @abstractmethod
    def step(self, batch: ReplayBatch, settings: Settings) -> dict[str, Tensor]:
        """Takes one gradient step, in TensorFlow operations. See `KerasLearner.step`.

        Args:
            batch: `batch_size` transitions for each of `batches_per_step`, as tensors.
            settings: What the method `settings` returned, as tensors.

        Returns:
            Tensors by name, whose means are logged. "td_error" has an entry for each transition,
            and sets the priorities of a prioritized memory. Its mean size is logged. A "priority"
            of the same shape sets them in its place, and is not logged.
        """

    def settings(self, steps: int) -> dict[str, float]:
        """Returns the numbers for `step` that change over a run. Extend it with your own.

        Args:
            steps: The primitive steps of the run so far.
        """
        return {"learning_rate": value_at(self.config.learning_rate, steps)}

    def draw_noise(self, positions: np.ndarray) -> np.ndarray:
        """Returns the float32 `batch.noise`. Extend it with random numbers of another kind.

        Args:
            positions: Each drawn transition's lasting place in the memory, or -1 if it is logged.
        """
        return self.rng.standard_normal((len(positions), self.noise_columns), np.float32)

    def observe(self, block: Transitions) -> None:
        """Adds transitions to the memory.

        Args:
            block: The level's decisions of one job.
        """
        self.memory.add(block)

    def observe_demonstration(self, block: Transitions) -> None:
        """Adds a demonstration to the memory.

        Args:
            block: One whole episode.
        """
        self.observe(block)

    def use_data(self, data: Dataset) -> None:
        """Lets the memory draw from the run's logs.

        Args:
            data: The logs.
        """
        self.memory.use_data(data)

    def learn_from_data(self, data_round: DataRound) -> dict[str, float]:
        """Calls `update` for the periods that are due. Its schedules stay at their start.

        Args:
            data_round: How many updates are due.
        """
        periods = data_round.periods(self.config.updates)
        return self.update(0, periods) if periods else {}

    def update(self, steps: int, periods: int) -> dict[str, float]:
        """Takes `config.updates` gradient steps for each period, once the memory holds a batch.

        Args:
            steps: The primitive steps of the run so far, for schedules.
            periods: How many times `update_every` has passed since the last call.
        """
        config = self.config
        steps_per_period, left_over = divmod(config.updates, self.batches_per_step)
        if left_over:
            raise InputError(f"updates must be a multiple of {self.batches_per_step}.")
        if self.memory.size < config.batch_size and not self.memory.has_data:
            return {}
        rows_per_step = self.batches_per_step * config.batch_size
        count = self.steps_per_call(steps_per_period, 2 * rows_per_step)
        rows = count * rows_per_step
        calls = []
        for _ in range(periods * steps_per_period // count):
            batches, positions = self.memory.sample(rows, steps, self.rng)
            noise = self.draw_noise(positions)
            measures = self.run_steps(batches._replace(noise=noise), count, self.settings(steps))
            self._reprioritize(positions, measures.pop("priority", measures.get("td_error")))
            if "td_error" in measures:
                measures["td_error"] = np.abs(measures["td_error"]).mean(keepdims=True)
            calls.append(measures)
        return mean_measures(calls)

    def state(self) -> State:
        """Returns all that a resume needs, apart from `networks`. Extend it with your own state."""
        return {**super().state(), "memory": self.memory.state()}

    def restore(self, state: State) -> None:
        """Goes back to an earlier state.

        Args:
            state: What `state` returned.
        """
        super().restore(state)
        self.memory.restore(state["memory"])

    def _reprioritize(self, positions: np.ndarray, td_error: np.ndarray | None) -> None:
        if not self.config.memory.prioritized:
            return
        if td_error is None or td_error.size != positions.size:
            raise InputError(
                f'A prioritized memory needs {type(self).__name__}.step to return "td_error", '
                "with one entry for each transition of its batch."
            )
        self.memory.reprioritize(positions, td_error.ravel())
