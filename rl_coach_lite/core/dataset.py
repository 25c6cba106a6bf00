"""`Dataset`: the logged episodes that a run learns from, as its learners read them."""

import math
from typing import NamedTuple, Protocol

import numpy as np

SPREAD_ROWS = 100_000
SPREAD_BATCH = 2000


class RowReader(Protocol):
    """Reads logged values by row, in the layouts of a run's observations and actions."""

    def observations(self, rows: np.ndarray, goals: np.ndarray | None) -> np.ndarray:
        """See `Dataset.observations`."""

    def actions(self, rows: np.ndarray) -> np.ndarray:
        """See `Dataset.actions`."""

    def rewards(self, rows: np.ndarray) -> np.ndarray:
        """See `Dataset.rewards`."""


class Dataset:
    """Logged episodes of primitive steps. All levels of a run share one, and none can change it.

    A row is one observation, with the action that was taken there. An episode of n steps has
    n + 1 consecutive rows, and its last has no action. Methods take arrays of row numbers.

    Attributes:
        size: The number of rows.
        steps: The number of rows with an action.
        episodes: The number of episodes.
        first_rows: The first row of each episode.
        last_rows: The last row of each episode.
        without_rewards: The name of a file that has no rewards, or "" if all have them.
        sha256: A hash of the contents.

    Example:
        ```python
        rows = data.sample(256, rng)
        goals = data.later(rows, rng.integers(1, 50, 256))
        before = data.observations(rows, goals)
        after = data.observations(rows + 1, goals)
        ```
    """

    def __init__(
        self,
        reader: RowReader,
        last_rows: np.ndarray,
        ends: np.ndarray,
        without_rewards: str,
        sha256: str,
    ) -> None:
        self.size = int(last_rows[-1]) + 1
        self.episodes = len(last_rows)
        self.steps = self.size - self.episodes
        self.last_rows = last_rows
        self.first_rows = np.append(0, last_rows[:-1] + 1)
        self.first_rows.flags.writeable = False
        self.without_rewards = without_rewards
        self.sha256 = sha256
        self._reader = reader
        self._ends = ends
        self._steps_until_end = last_rows - np.arange(self.episodes)

    @property
    def has_rewards(self) -> bool:
        """Whether rewards were logged."""
        return not self.without_rewards

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Returns rows with an action, drawn evenly and with replacement.

        Args:
            count: How many.
            rng: For the draw.
        """
        return self.row_of_step(rng.integers(self.steps, size=count))

    def row_of_step(self, steps: np.ndarray) -> np.ndarray:
        """Returns the rows in which steps begin.

        Args:
            steps: Their numbers, counted over all episodes from 0 to `steps` - 1.
        """
        return steps + np.searchsorted(self._steps_until_end, steps, "right")

    def spread(self) -> list[np.ndarray]:
        """Returns batches of evenly spaced rows with an action, enough for statistics."""
        steps = np.linspace(0, self.steps - 1, min(self.steps, SPREAD_ROWS)).astype(int)
        return np.array_split(self.row_of_step(steps), math.ceil(len(steps) / SPREAD_BATCH))

    def last_row(self, rows: np.ndarray) -> np.ndarray:
        """Returns the last row of each row's episode.

        Args:
            rows: Any rows.
        """
        return self.last_rows[np.searchsorted(self.last_rows, rows)]

    def later(self, rows: np.ndarray, steps: np.ndarray | int) -> np.ndarray:
        """Returns the rows some steps later, or their episode's last if it ends before that.

        Args:
            rows: Any rows.
            steps: One number for all, or one for each.
        """
        return np.minimum(rows + steps, self.last_row(rows))

    def observations(self, rows: np.ndarray, goals: np.ndarray | None = None) -> np.ndarray:
        """Returns observation rows, as `Transitions.observation` has them.

        Args:
            rows: Any rows.
            goals: If observations have a `desired_goal`: for each row, the row whose achieved goal
                it is to be. By default it is the logged goal, or else where the episode ended.
        """
        return self._reader.observations(rows, goals)

    def actions(self, rows: np.ndarray) -> np.ndarray:
        """Returns action rows in the environment's units, as `Transitions.action` has them.

        Args:
            rows: Rows with an action.
        """
        return self._reader.actions(rows)

    def rewards(self, rows: np.ndarray) -> np.ndarray:
        """Returns the reward of the step from each row. It is 0 if no rewards were logged.

        Args:
            rows: Rows with an action.
        """
        return self._reader.rewards(rows)

    def ends(self, rows: np.ndarray) -> np.ndarray:
        """Returns the `End` flags of the step from each row: 0 unless it is its episode's last.

        Args:
            rows: Rows with an action.
        """
        episodes = np.searchsorted(self.last_rows, rows)
        return self._ends[episodes] * (self.last_rows[episodes] == rows + 1)


class DataRound(NamedTuple):
    """One round of learning from logged episodes.

    Attributes:
        done: The run's updates before this round.
        updates: The updates that this round adds.
        budget: The updates after which learning from the logs alone ends.
    """

    done: int
    updates: int
    budget: int

    def periods(self, length: int) -> int:
        """Returns how many periods of some updates begin in this round.

        A learner that takes that many updates for each keeps up with the run.

        Args:
            length: The updates in one period.
        """
        return math.ceil((self.done + self.updates) / length) - math.ceil(self.done / length)
