"""Action-value networks for continuous actions."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

from rl_coach_lite.agents.common.keras_learner import KerasLearner
from rl_coach_lite.memories.replay import ReplayBatch
from rl_coach_lite.networks.keras_network import KerasNetwork
from rl_coach_lite.networks.lazy import Tensor, tf


class CriticFit(NamedTuple):
    """How far the first critic was from its targets, before a gradient step."""

    loss: Tensor
    """The mean squared error."""
    td_error: Tensor
    """Each transition's Q(s, a) - target."""


class Critics:
    """Networks Q(s, a) with their target networks and one optimizer, as SAC and TD3 have.

    Args:
        learner: Gets the networks, named "critic0" and so on. Its config is a `NetworkAgent`.
        count: The number of critics. The lowest of their values counts (Fujimoto et al. 2018).
        bounds: The lowest and the highest return, as from `task.value_range`. With them, a network
            gives a logit, which a sigmoid takes into that range.

    Attributes:
        online: The networks that learn.
        targets: Their target networks.
    """

    def __init__(
        self,
        learner: KerasLearner[Any],
        count: int = 2,
        bounds: tuple[float, float] | None = None,
    ) -> None:
        task = learner.task
        self.online: list[KerasNetwork] = []
        for index in range(count):
            network = learner.config.network(
                f"critic{index}", task, outputs=1, extra_inputs=task.actions.continuous
            )
            self.online.append(learner.add_network(network, publish=False))
        self.targets = [learner.add_target(critic) for critic in self.online]
        self._optimizer = learner.add_optimizer(*self.online)
        self._bounds = bounds

    def q_value(self, inputs: Sequence[Tensor], action: Tensor) -> Tensor:
        """Returns each row's lowest Q(s, a) among the online critics.

        Args:
            inputs: The states, as in `batch.inputs`.
            action: An action for each, in [-1, 1].
        """
        return self._lowest(self.online, inputs, action)

    def target_q_value(self, inputs: Sequence[Tensor], action: Tensor) -> Tensor:
        """Returns each row's lowest Q(s, a) among the target networks.

        Args:
            inputs: The states, as in `batch.next_inputs`.
            action: An action for each, in [-1, 1].
        """
        return self._lowest(self.targets, inputs, action)

    def policy_objective(self, inputs: Sequence[Tensor], action: Tensor) -> Tensor:
        """Returns what a deterministic policy maximizes: the first critic's Q(s, a).

        With bounds, it is the logarithm of Q's place between them. For a goal, that is linear in
        the decisions still needed, so far goals teach as much as near ones.

        Args:
            inputs: The states, as in `batch.inputs`.
            action: An action for each, in [-1, 1].
        """
        output = _output(self.online[0], inputs, action)
        return output if self._bounds is None else tf.math.log_sigmoid(output)

    def fit(self, batch: ReplayBatch, target: Tensor, learning_rate: Tensor) -> CriticFit:
        """Takes one gradient step that moves every critic's Q(s, a) towards a target.

        Args:
            batch: The states, the actions and their importance weights.
            target: A value for each transition.
            learning_rate: For this step.
        """
        with tf.GradientTape() as tape:
            outputs = [_output(critic, batch.inputs, batch.action) for critic in self.online]
            losses = [critic_loss(output, target, self._bounds) for output in outputs]
            loss = tf.reduce_mean(batch.weight * tf.add_n(losses))
        self._optimizer.minimize(tape, loss, learning_rate)
        td_error = self._value(outputs[0]) - target
        return CriticFit(tf.reduce_mean(tf.square(td_error)), td_error)

    def soft_update(self, rate: float) -> None:
        """Moves each target network towards its critic.

        Args:
            rate: The share of the way to go.
        """
        for target, critic in zip(self.targets, self.online, strict=True):
            target.soft_update(critic, rate)

    def _lowest(
        self, critics: Sequence[KerasNetwork], inputs: Sequence[Tensor], action: Tensor
    ) -> Tensor:
        outputs = [_output(critic, inputs, action) for critic in critics]
        return self._value(functools.reduce(tf.minimum, outputs))

    def _value(self, output: Tensor) -> Tensor:
        if self._bounds is None:
            return output
        low, high = self._bounds
        return low + (high - low) * tf.sigmoid(output)


def critic_loss(output: Tensor, target: Tensor, bounds: tuple[float, float] | None) -> Tensor:
    """The squared error, or for a critic that a sigmoid bounds, the cross-entropy.

    Both are least at the mean target. A squared error through the sigmoid would stop learning
    wherever the critic is sure and wrong.
    """
    if bounds is None:
        return tf.square(output - target)
    low, high = bounds
    return tf.nn.softplus(output) - output * (target - low) / (high - low)


def _output(critic: KerasNetwork, inputs: Sequence[Tensor], action: Tensor) -> Tensor:
    vector, *images = inputs
    return critic([tf.concat([vector, action], 1), *images])[:, 0]
