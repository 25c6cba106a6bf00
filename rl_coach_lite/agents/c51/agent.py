"""C51 (Bellemare et al. 2017, "A distributional perspective on reinforcement learning"), and
Rainbow (Hessel et al. 2018, "Rainbow: combining improvements in deep reinforcement learning")."""

from typing import Annotated

import numpy as np
from pydantic import Field

from rl_coach_lite.extending import (
    Actor,
    FixedOnResume,
    Learner,
    Prioritized,
    QActor,
    QAgent,
    QLearner,
    Replay,
    ReplayAgent,
    ReplayBatch,
    ReplayLearner,
    Schedule,
    Share,
    Task,
    Tensor,
    td_target,
    tf,
)

ATARI_RANGE = (-10.0, 10.0)


class C51(QAgent, ReplayAgent):
    """Categorical DQN (Bellemare et al. 2017), which learns the probabilities of fixed returns.

    Example:
        ```python
        Preset(env="CartPole-v1", agent=C51(value_range=(0, 100)), steps=50_000)
        ```
    """

    atoms: Annotated[int, Field(ge=2), FixedOnResume("it shapes the stored networks")] = 51
    """The number of those returns, which are evenly spaced."""
    value_range: Annotated[
        tuple[float, float] | None, FixedOnResume("it gives the stored networks their meaning")
    ] = None
    """The lowest and the highest of them. A discounted return outside counts as the nearer end. By
    default the range of the level's goal rewards, or without one (-10, 10)."""
    double: bool = False
    """The online network chooses the next action, and the target network values it."""

    def model_post_init(self, context: object) -> None:
        super().model_post_init(context)
        if self.value_range and self.value_range[0] >= self.value_range[1]:
            raise ValueError("value_range must go from a lower return to a higher one")

    @property
    def output_shape(self) -> tuple[int, ...]:
        """A logit for each atom."""
        return (self.atoms,)

    def actor(self, task: Task) -> Actor:
        return C51Actor(self, task)

    def learner(self, task: Task, rng: np.random.Generator) -> Learner:
        return C51Learner(self, task, rng)


class Rainbow(C51):
    """C51 with double and dueling networks, noisy layers, priorities and three-step returns.

    That is Rainbow (Hessel et al. 2018). Each part is a setting, and can be turned off.
    """

    epsilon: Share | Schedule = 0
    """The share of random actions. It needs none while it is `noisy`."""
    double: bool = True
    """The online network chooses the next action, and the target network values it."""
    dueling: bool = True
    """The network gives logits for the state, and for each action's advantage."""
    noisy: bool = True
    """The layers after the encoders have learned noise on their weights, which explores."""
    memory: Replay = Replay(n_step=3, prioritized=Prioritized(alpha=0.5))
    """Its capacity, n-step returns and priorities."""


class C51Actor(QActor):
    """Ranks the actions by their expected atom, which orders them as their expected returns do."""

    def scores(self, outputs: np.ndarray) -> np.ndarray:
        odds = np.exp(outputs - outputs.max(2, keepdims=True))
        atoms = np.arange(outputs.shape[2], dtype=np.float32)
        return (odds * atoms).sum(2) / odds.sum(2)


class C51Learner(QLearner[C51], ReplayLearner[C51]):
    """Moves the distribution of Z(s, a) towards that of r + d Z_target(s', a')."""

    def __init__(self, config: C51, task: Task, rng: np.random.Generator) -> None:
        super().__init__(config, task, rng)
        low, high = config.value_range or self.bounds or ATARI_RANGE
        self.atoms = np.linspace(low, high, config.atoms, dtype=np.float32)

    def q_values(self, outputs: Tensor) -> Tensor:
        return tf.reduce_sum(tf.nn.softmax(outputs) * self.atoms, -1)

    def errors(
        self, output: Tensor, next_output: Tensor, batch: ReplayBatch
    ) -> tuple[Tensor, dict[str, Tensor]]:
        next_probabilities = tf.nn.softmax(next_output)
        returns = td_target(batch.reward[:, None], batch.discount[:, None], self.atoms, self.bounds)
        clipped = tf.clip_by_value(returns, self.atoms[0], self.atoms[-1])
        target = self._project(clipped, next_probabilities)
        cross_entropy = -tf.reduce_sum(target * tf.nn.log_softmax(output), 1)

        entropy = -tf.reduce_sum(tf.math.xlogy(target, target), 1)
        outside = tf.where(clipped != returns, next_probabilities, 0.0)
        return cross_entropy, {
            "td_error": self.q_values(output) - tf.reduce_sum(target * self.atoms, 1),
            "priority": cross_entropy - entropy,  # the KL divergence
            "clipped_returns": tf.reduce_mean(tf.reduce_sum(outside, 1)),
        }

    def _project(self, returns: Tensor, probabilities: Tensor) -> Tensor:
        """Shares each return's probability between the two atoms around it, by their nearness."""
        spacing = (self.atoms[-1] - self.atoms[0]) / (len(self.atoms) - 1)
        distance = tf.abs(returns[:, None, :] - self.atoms[:, None]) / spacing
        return tf.reduce_sum(tf.nn.relu(1 - distance) * probabilities[:, None, :], 2)
