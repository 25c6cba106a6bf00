"""The base learners of agents with a stochastic policy and a state-value network."""

import math
from abc import abstractmethod
from typing import TypeVar

import numpy as np

from rl_coach_lite.agents.common.keras_learner import KerasLearner, mean_measures
from rl_coach_lite.agents.common.losses import gaussian_log_prob, mask_scores, pick
from rl_coach_lite.agents.common.policy_batches import (
    PolicyBatch,
    make_policy_batch,
    shuffled_rows,
    unroll,
)
from rl_coach_lite.agents.common.stochastic_agent import OnPolicyAgent, StochasticAgent
from rl_coach_lite.core.protocols import State, Task
from rl_coach_lite.core.schedules import value_at
from rl_coach_lite.core.transitions import Transitions
from rl_coach_lite.exploration.sampling import segments
from rl_coach_lite.networks.fused import Settings
from rl_coach_lite.networks.lazy import Tensor, tf
from rl_coach_lite.networks.numpy_network import NumpyNetwork

StochasticConfig = TypeVar("StochasticConfig", bound=StochasticAgent)
OnPolicyConfig = TypeVar("OnPolicyConfig", bound=OnPolicyAgent)


class StochasticLearner(KerasLearner[StochasticConfig]):
    """A `KerasLearner` that has the networks of a `StochasticAgent`, and one optimizer for them.

    Args:
        config: The agent's settings.
        task: The level as its agent sees it.
        rng: The source of all the learner's random numbers.

    Attributes:
        policy: The policy network.
        log_std: The variable with the log standard deviations of the continuous entries.
        value: The critic.
        optimizer: For all three.
        learns_std: Set it to False in a subclass to keep `log_std` as it starts.
        optimizes_policy: Set it to False in a subclass whose optimizer is for the critic alone.
    """

    learns_std = True
    optimizes_policy = True

    def __init__(self, config: StochasticConfig, task: Task, rng: np.random.Generator) -> None:
        super().__init__(config, task, rng)
        self.policy = self.add_network(config.policy_network(task), publish=True)
        log_std = np.full(task.actions.continuous, config.log_std)
        self.log_std = self.add_variable(
            "policy/log_std", log_std, publish=True, trainable=self.learns_std
        )
        # The critic is published too, which spares reading it back for the advantages.
        self.value = self.add_network(config.value_network(task), publish=True)
        trained = [self.policy, self.log_std, self.value] if self.optimizes_policy else [self.value]
        self.optimizer = self.add_optimizer(
            *trained, max_gradient_norm=config.max_gradient_norm, epsilon=1e-5
        )

    @abstractmethod
    def step(self, batch: PolicyBatch, settings: Settings) -> dict[str, Tensor]:
        """Takes one gradient step, in TensorFlow operations. See `KerasLearner.step`.

        Args:
            batch: One minibatch, as tensors.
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

    def make_batch(self, block: Transitions) -> PolicyBatch:
        """Works out advantages, with the present critic, for episodes that anyone has played.

        Args:
            block: Whole episodes, such as demonstrations.
        """
        critic = NumpyNetwork(self.value.network, self.weights)
        batch = make_policy_batch(self.config, self.task, critic, block, {})
        if not self.config.recurrence:
            return batch
        policy = NumpyNetwork(self.policy.network, self.weights)
        unrolled = unroll(policy, batch.inputs, batch.restart, batch.policy_state)
        return batch._replace(policy_state=unrolled.state_before)

    def fit(self, batch: PolicyBatch, updates: int, steps: int, periods: int) -> dict[str, float]:
        """Calls `step` on shuffled minibatches, and returns the means of what it returned.

        Args:
            batch: The rows to draw from. All are used once before any is used again.
            updates: The gradient steps for each period, whatever the size of `batch`.
            steps: The primitive steps of the run so far, for schedules.
            periods: How many times `update_every` has passed.
        """
        size = self.config.minibatch_size
        count = self.steps_per_call(updates, size)
        needed = periods * updates * size
        order = shuffled_rows(len(batch.action), needed, self.config.sequence_length, self.rng)
        settings = self.settings(steps)
        calls = [
            self.run_steps(batch.take(rows), count, settings)
            for rows in order.reshape(-1, count * size)
        ]
        return mean_measures(calls)

    def evaluate_actions(self, batch: PolicyBatch) -> tuple[Tensor, Tensor]:
        """Returns each action's log probability under the present policy, and the mean entropy.

        Args:
            batch: As `step` gets it.
        """
        outputs = self.policy(batch.inputs, batch.policy_state, batch.restart)
        return self._log_prob_and_entropy(outputs, batch.mask, batch.action)

    def value_loss(self, batch: PolicyBatch) -> Tensor:
        """Returns the critic's mean squared error.

        Args:
            batch: As `step` gets it.
        """
        values = self.value(batch.inputs, batch.value_state, batch.restart)[:, 0]
        return tf.reduce_mean(tf.square(values - batch.value_target))

    def _log_prob_and_entropy(
        self, outputs: Tensor, mask: Tensor, action: Tensor
    ) -> tuple[Tensor, Tensor]:
        continuous = self.task.actions.continuous
        log_std = self.log_std.value
        noise = (action[:, :continuous] - outputs[:, :continuous]) * tf.exp(-log_std)
        log_prob = gaussian_log_prob(noise, log_std)
        entropy = tf.reduce_sum(log_std + 0.5 * math.log(2 * math.pi * math.e))
        logits = mask_scores(outputs[:, continuous:], mask)
        for column, part in enumerate(segments(self.task.actions.choices), continuous):
            log_probs = tf.nn.log_softmax(logits[:, part])
            log_prob += pick(log_probs, action[:, column])
            entropy -= tf.reduce_mean(tf.reduce_sum(tf.exp(log_probs) * log_probs, 1))
        return log_prob, entropy


class OnPolicyLearner(StochasticLearner[OnPolicyConfig]):
    """A `StochasticLearner` for the decisions since its last update. A subclass writes `step`.

    Args:
        config: The agent's settings.
        task: The level as its agent sees it.
        rng: The source of all the learner's random numbers.
    """

    def __init__(self, config: OnPolicyConfig, task: Task, rng: np.random.Generator) -> None:
        super().__init__(config, task, rng)
        self._blocks: list[Transitions] = []
        self._critic_states: dict[int, np.ndarray] = {}  # by environment, if it is recurrent

    def observe(self, block: Transitions) -> None:
        """Keeps transitions until the next update.

        Args:
            block: The level's decisions of one job.
        """
        self._blocks.append(block)

    def update(self, steps: int, periods: int) -> dict[str, float]:
        """Learns from the transitions since the last update, for `config.epochs` passes.

        Args:
            steps: The primitive steps of the run so far, for schedules.
            periods: How many times `update_every` has passed since the last call.
        """
        return self.fit_epochs(self.make_batch(self.take_transitions()), steps, periods)

    def take_transitions(self) -> Transitions:
        """Returns the transitions since the last call as one block, and forgets them."""
        block = Transitions.join(self._blocks)
        self._blocks = []
        return block

    def make_batch(self, block: Transitions) -> PolicyBatch:
        """Works out advantages, with the present critic, for the agent's own decisions.

        Args:
            block: As from `take_transitions`. Its episodes may have begun in the block before.
        """
        critic = NumpyNetwork(self.value.network, self.weights)
        return make_policy_batch(self.config, self.task, critic, block, self._critic_states)

    def fit_epochs(self, batch: PolicyBatch, steps: int, periods: int) -> dict[str, float]:
        """Calls `fit` with as many gradient steps as `config.epochs` passes take.

        To its measures it adds "explained_variance": the share of the returns' variance that the
        critic foresaw, before this update.

        Args:
            batch: As from `make_batch`.
            steps: The primitive steps of the run so far, for schedules.
            periods: How many times `update_every` has passed.
        """
        minibatches = math.ceil(self.config.update_every.count / self.config.minibatch_size)
        measures = self.fit(batch, self.config.epochs * minibatches, steps, periods)
        if variance := batch.value_target.var(dtype=float):
            measures["explained_variance"] = float(1 - batch.advantage.var(dtype=float) / variance)
        return measures

    def state(self) -> State:
        """Returns all that a resume needs, apart from `networks`. Extend it with your own state."""
        return {
            **super().state(),
            "blocks": list(self._blocks),
            "carried": sorted(self._critic_states.items()),
        }

    def restore(self, state: State) -> None:
        """Goes back to an earlier state.

        Args:
            state: What `state` returned.
        """
        super().restore(state)
        self._blocks = [Transitions(*block) for block in state["blocks"]]
        self._critic_states = dict(state.get("carried", ()))
