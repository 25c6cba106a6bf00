"""Acting on action values, for discrete actions."""

import numpy as np

from rl_coach_lite.agents.common.network_actor import NetworkActor
from rl_coach_lite.core.arrays import look_up
from rl_coach_lite.core.jobs import Weights
from rl_coach_lite.core.protocols import Decision, Inputs
from rl_coach_lite.core.schedules import Schedule, value_at
from rl_coach_lite.exploration.sampling import masked, segments
from rl_coach_lite.networks.lazy import Tensor, tf
from rl_coach_lite.networks.network import Network


class JointActions:
    """Numbers every combination of an action's discrete entries, so that each can have a value.

    Args:
        choices: How many choices each entry has, as in `task.actions.choices`.

    Attributes:
        count: The number of combinations.
        table: Each combination's entries, of shape [count, entries].
        mask_columns: For each combination, the columns of a mask that must all allow it.
    """

    def __init__(self, choices: tuple[int, ...]) -> None:
        entries = np.indices(choices).reshape(len(choices), -1).T
        self.count = len(entries)
        self.table = entries.astype(np.float32)
        self.mask_columns = entries + [part.start for part in segments(choices)]
        self._strides = np.cumprod((1, *choices[:0:-1]))[::-1].astype(np.float32)

    def index(self, action: Tensor) -> Tensor:
        """Returns the number of each row's combination as a float32, in a learner's `step`.

        Args:
            action: As in `batch.action`.
        """
        return tf.reduce_sum(action * self._strides, 1)

    def allowed(self, mask: Tensor) -> Tensor:
        """Returns a mask with a column for each combination, in a learner's `step`.

        Args:
            mask: As in `batch.mask`. If it has no columns, neither has the result.
        """
        if not mask.shape[-1]:
            return mask
        return tf.reduce_min(tf.gather(mask, self.mask_columns, axis=1), 2)


class EpsilonGreedyActor(NetworkActor):
    """Takes the allowed action of the highest value, or with some probability a random one.

    Args:
        network: Its first outputs are the values of the `JointActions`, unless you override
            `q_values`.
        choices: How many choices each entry has, as in `task.actions.choices`.
        epsilon: The share of random actions while exploring.

    Attributes:
        actions: The `JointActions`.
    """

    def __init__(
        self, network: Network, choices: tuple[int, ...], epsilon: float | Schedule
    ) -> None:
        super().__init__(network)
        self.actions = JointActions(choices)
        self._epsilon_schedule = epsilon

    def load(self, weights: Weights, steps: int) -> None:
        """Takes new weights, and the present epsilon.

        Args:
            weights: All that the learner publishes.
            steps: The primitive steps of the run so far.
        """
        super().load(weights, steps)
        self._epsilon = value_at(self._epsilon_schedule, steps)

    def q_values(self, inputs: Inputs) -> np.ndarray:
        """Returns a new array of shape [rows, actions.count], by which the actions are ranked.

        Args:
            inputs: A float32 vector for each environment, then any images.
        """
        return self.forward(inputs)[:, : self.actions.count]

    def act(
        self,
        inputs: Inputs,
        mask: np.ndarray | None,
        state: np.ndarray,
        rng: np.random.Generator | None,
    ) -> Decision:
        """Decides for a batch of environments.

        Args:
            inputs: A float32 vector for each environment, then any images.
            mask: 1 for each allowed choice, if the environment has a mask.
            state: Unused: it has none.
            rng: For exploring. Without it, the actor is greedy.
        """
        return Decision(self.choose(self.q_values(inputs), mask, rng))

    def choose(
        self, scores: np.ndarray, mask: np.ndarray | None, rng: np.random.Generator | None
    ) -> np.ndarray:
        """Returns each row's best allowed action, or with probability epsilon a random one.

        Args:
            scores: Of shape [rows, actions.count]. They may be overwritten.
            mask: As for `act`.
            rng: As for `act`.
        """
        if rng is not None:
            explores = rng.random(len(scores)) < self._epsilon
            if count := np.count_nonzero(explores):
                scores[explores] = rng.random((count, scores.shape[1]))
        return look_up(self.actions.table, self.only_allowed(scores, mask).argmax(1))

    def only_allowed(self, scores: np.ndarray, mask: np.ndarray | None) -> np.ndarray:
        """Returns the scores, with one of -1e9 for each forbidden action.

        Args:
            scores: Of shape [rows, actions.count].
            mask: As for `act`.
        """
        allowed = None if mask is None else mask[:, self.actions.mask_columns].min(2)
        return masked(scores, allowed)
