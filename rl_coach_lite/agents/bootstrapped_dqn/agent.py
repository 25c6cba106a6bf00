"""Bootstrapped DQN (Osband et al. 2016, "Deep exploration via bootstrapped DQN")."""

import math
from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveInt

from rl_coach_lite.extending import (
    Actor,
    Decision,
    FixedOnResume,
    Inputs,
    KerasNetwork,
    Learner,
    Network,
    NumpyNetwork,
    QActor,
    QAgent,
    QLearner,
    ReplayAgent,
    ReplayBatch,
    ReplayLearner,
    Schedule,
    Share,
    State,
    Task,
    Tensor,
    Weights,
    huber_loss,
    td_target,
    tf,
)

MASKS = 10_007  # places in the memory that are this far apart have the same mask


class BootstrappedDQN(QAgent, ReplayAgent):
    """Bootstrapped DQN (Osband et al. 2016): several heads, each an estimate of the action values.

    While exploring, it follows one random head for a whole episode of its level. So it can pursue a
    distant guess, which random actions cannot. A greedy policy takes the heads' vote.
    """

    heads: Annotated[PositiveInt, FixedOnResume("it shapes the stored networks")] = 10
    """Each is a last layer of its own, on the hidden layers that all share."""
    mask_probability: Annotated[
        float,
        Field(gt=0, le=1),
        FixedOnResume("the stored masks were drawn with it", weights_still_fit=True),
    ] = 0.5
    """The chance that a head ever learns from a given transition. All learn from logged data."""
    prior_scale: Annotated[
        NonNegativeFloat, FixedOnResume("it gives the stored networks their meaning")
    ] = 0
    """A fixed random network is added to the heads with this factor, so that they disagree wherever
    they have no data (Osband et al. 2018)."""
    epsilon: Share | Schedule = 0
    """The share of random actions."""

    @property
    def output_shape(self) -> tuple[int, ...]:
        """A value from each head."""
        return (self.heads,)

    def prior_network(self, task: Task) -> Network:
        """Describes the fixed network that `prior_scale` adds.

        Args:
            task: The level as its agent sees it.
        """
        outputs = math.prod(task.actions.choices) * self.heads
        return self.network("prior", task, outputs, output_gain=1)

    def actor(self, task: Task) -> Actor:
        return BootstrappedActor(self, task)

    def learner(self, task: Task, rng: np.random.Generator) -> Learner:
        return BootstrappedLearner(self, task, rng)


class BootstrappedActor(QActor):
    """Follows one head for an episode, or without a generator takes the heads' vote."""

    state = 1  # the episode's head, counting from 1, or 0 until it is drawn

    def __init__(self, config: BootstrappedDQN, task: Task) -> None:
        super().__init__(config, task)
        self._prior_scale = config.prior_scale
        self._prior_network = config.prior_network(task)

    def load(self, weights: Weights, steps: int) -> None:
        super().load(weights, steps)
        if self._prior_scale:
            self._prior = NumpyNetwork(self._prior_network, weights)

    def outputs(self, inputs: Inputs, rng: np.random.Generator | None) -> np.ndarray:
        values = super().outputs(inputs, rng)
        if not self._prior_scale:
            return values
        return values + self._prior_scale * self._prior(inputs).reshape(values.shape)

    def act(
        self,
        inputs: Inputs,
        mask: np.ndarray | None,
        state: np.ndarray,
        rng: np.random.Generator | None,
    ) -> Decision:
        values = self.outputs(inputs, rng)
        if rng is None:
            return Decision(self.choose(self._vote(values, mask), mask, None), state=state)
        rows, _, heads = values.shape
        drawn = rng.integers(1, heads + 1, (rows, 1)).astype(np.float32)
        state = np.where(state > 0, state, drawn)
        scores = values[np.arange(rows), :, state[:, 0].astype(int) - 1]
        return Decision(self.choose(scores, mask, rng), state=state)

    def _vote(self, values: np.ndarray, mask: np.ndarray | None) -> np.ndarray:
        """Returns scores by which the most heads' choice wins, and in a tie the best mean value."""
        mean = values.mean(2)
        penalty = self.only_allowed(np.zeros_like(mean), mask)
        allowed_values = values + penalty[:, :, None]
        is_choice = allowed_values == allowed_values.max(1, keepdims=True)
        votes = is_choice.astype(np.float32).sum(2)
        return np.where(votes == votes.max(1, keepdims=True), mean, mean.min(1, keepdims=True) - 1)


class BootstrappedLearner(QLearner[BootstrappedDQN], ReplayLearner[BootstrappedDQN]):
    """Takes DQN's step for each head, with its own target and on its own share of the data."""

    def __init__(self, config: BootstrappedDQN, task: Task, rng: np.random.Generator) -> None:
        super().__init__(config, task, rng)
        self._masks = rng.random((MASKS, config.heads)) < config.mask_probability
        if config.prior_scale:
            self.prior = self.add_network(config.prior_network(task), publish=True)

    def draw_noise(self, positions: np.ndarray) -> np.ndarray:
        """Adds a last column for each head, which is 1 if that head learns from the transition."""
        is_logged = positions[:, None] < 0
        return np.hstack(
            [super().draw_noise(positions), self._masks[positions % MASKS] | is_logged]
        )

    def outputs(self, network: KerasNetwork, inputs: Sequence[Tensor], noise: Tensor) -> Tensor:
        values = super().outputs(network, inputs, noise)
        if not self.config.prior_scale:
            return values
        return values + self.config.prior_scale * tf.reshape(self.prior(inputs), values.shape)

    def q_values(self, outputs: Tensor) -> Tensor:
        """Keeps the heads apart, so that each chooses its own next action."""
        return outputs

    def errors(
        self, output: Tensor, next_output: Tensor, batch: ReplayBatch
    ) -> tuple[Tensor, dict[str, Tensor]]:
        target = td_target(batch.reward[:, None], batch.discount[:, None], next_output, self.bounds)
        td_error = output - target
        mask = batch.noise[:, -self.config.heads :]
        loss = tf.reduce_mean(mask * huber_loss(td_error), 1)
        return loss, {"td_error": tf.reduce_mean(tf.abs(td_error), 1)}

    def state(self) -> State:
        return {**super().state(), "masks": self._masks}

    def restore(self, state: State) -> None:
        super().restore(state)
        self._masks = state["masks"]
