"""DQN's gradient step, in parts that its variations override."""

import math
from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from rl_coach_lite.agents.common.epsilon_greedy import JointActions
from rl_coach_lite.agents.common.keras_learner import KerasLearner
from rl_coach_lite.agents.common.losses import huber_loss, mask_scores, pick, td_target
from rl_coach_lite.agents.common.q_agent import QAgent, by_action
from rl_coach_lite.core.protocols import Task
from rl_coach_lite.core.schedules import value_at
from rl_coach_lite.memories.replay import ReplayBatch
from rl_coach_lite.networks.fused import Settings
from rl_coach_lite.networks.keras_network import KerasNetwork
from rl_coach_lite.networks.lazy import Tensor, tf

QConfig = TypeVar("QConfig", bound=QAgent)
PASSES = 3  # through a network in one step, each with noise of its own


class QLearner(KerasLearner[QConfig]):
    """Moves Q(s, a) towards r + d Q_target(s', a'), for the best allowed a' (Mnih et al. 2015).

    For a replay memory, derive from `ReplayLearner` too, after this class. A variation overrides
    `errors`, and `q_values` if an action's value is not the mean of its outputs.

    Args:
        config: The agent's settings.
        task: The level as its agent sees it.
        rng: The source of all the learner's random numbers.

    Attributes:
        online: The network that learns, and that the actors get.
        target: Its periodic copy.
        optimizer: For `online`.
        actions: The `JointActions`.
        bounds: The lowest and the highest return, or None if they are unknown.
        noise_columns: The standard normal numbers that a noisy network needs in `batch.noise`.
    """

    def __init__(self, config: QConfig, task: Task, rng: np.random.Generator) -> None:
        super().__init__(config, task, rng)
        self.online = self.add_network(config.q_network(task), publish=True)
        self.target = self.add_target(self.online, copy_every=config.target_every)
        self.optimizer = self.add_optimizer(
            self.online, max_gradient_norm=config.max_gradient_norm, epsilon=config.adam_epsilon
        )
        self.actions = JointActions(task.actions.choices)
        self.bounds = task.value_range(config.discount)
        self.noise_columns = math.ceil(PASSES * self.online.network.noise_size / config.batch_size)

    def settings(self, steps: int) -> dict[str, float]:
        """Returns the numbers for `step` that change over a run. Extend it with your own.

        Args:
            steps: The primitive steps of the run so far.
        """
        return {
            "learning_rate": value_at(self.config.learning_rate, steps),
            "epsilon": value_at(self.config.epsilon, steps),
        }

    def step(self, batch: ReplayBatch, settings: Settings) -> dict[str, Tensor]:
        """Takes one gradient step, and returns what `errors` does, with the loss and mean value.

        Args:
            batch: `batch_size` transitions, as tensors.
            settings: What the method `settings` returned, as tensors.
        """
        target_noise, ranking_noise, online_noise = self._noise_of_each_pass(batch)
        next_outputs = self.outputs(self.target, batch.next_inputs, target_noise)
        ranking = next_outputs
        if self.config.double:
            ranking = self.outputs(self.online, batch.next_inputs, ranking_noise)
        allowed = self.actions.allowed(batch.next_mask)
        next_action = tf.argmax(mask_scores(self.q_values(ranking), allowed), 1)
        next_output = pick(next_outputs, next_action)

        action = self.actions.index(batch.action)
        with tf.GradientTape() as tape:
            output = pick(self.outputs(self.online, batch.inputs, online_noise), action)
            losses, measures = self.errors(output, next_output, batch)
            loss = tf.reduce_mean(batch.weight * losses)
        self.optimizer.minimize(tape, loss, settings["learning_rate"])
        return {
            "value_loss": loss,
            "q_value": tf.reduce_mean(self.q_values(output)),
            "epsilon": settings["epsilon"],
            **measures,
        }

    def outputs(self, network: KerasNetwork, inputs: Sequence[Tensor], noise: Tensor) -> Tensor:
        """Returns a network's outputs, of shape [rows, actions.count, *output_shape].

        Args:
            network: `online` or `target`.
            inputs: The vectors, then any images.
            noise: For a noisy network, or None.
        """
        return by_action(self.config, network(inputs, noise=noise), tf.reshape, tf.reduce_mean)

    def q_values(self, outputs: Tensor) -> Tensor:
        """Returns the expected return that each action's outputs stand for.

        Args:
            outputs: Their last axes are the config's `output_shape`.
        """
        return tf.reduce_mean(outputs, -1) if self.config.output_shape else outputs

    def errors(
        self, output: Tensor, next_output: Tensor, batch: ReplayBatch
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """Returns each transition's loss, and measures by name, among them each one's "td_error".

        Args:
            output: The online network's, for the action taken: [rows, *output_shape].
            next_output: The target network's, for the best next action.
            batch: The transitions.
        """
        td_error = output - td_target(batch.reward, batch.discount, next_output, self.bounds)
        return huber_loss(td_error), {"td_error": td_error}

    def _noise_of_each_pass(self, batch: ReplayBatch) -> Sequence[Tensor]:
        if not self.config.noisy:
            return [None] * PASSES
        # The whole batch shares a draw, so the numbers of all its rows make one supply.
        supply = tf.reshape(batch.noise[:, : self.noise_columns], [-1])
        return tf.split(supply[: PASSES * self.online.network.noise_size], PASSES)
