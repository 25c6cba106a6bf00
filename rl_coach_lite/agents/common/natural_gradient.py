"""The base of agents that move their policy as one flat vector, such as TRPO and PicCoLO.

Their learner gives the gradient of a surrogate objective, and products with the policy's Fisher
matrix, over batches of any size.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from rl_coach_lite.agents.common.losses import mask_scores
from rl_coach_lite.agents.common.policy_batches import PolicyBatch
from rl_coach_lite.agents.common.stochastic_agent import OnPolicyAgent
from rl_coach_lite.agents.common.stochastic_learner import OnPolicyLearner
from rl_coach_lite.core.protocols import Inputs, Task
from rl_coach_lite.core.schedules import Schedule
from rl_coach_lite.core.weak import weakly
from rl_coach_lite.exploration.distribution import ActionDistribution
from rl_coach_lite.exploration.sampling import segments
from rl_coach_lite.networks.compiling import Compiled
from rl_coach_lite.networks.fused import Settings
from rl_coach_lite.networks.lazy import Tensor, tf
from rl_coach_lite.networks.numpy_network import NumpyNetwork
from rl_coach_lite.networks.weight_layout import WeightLayout

# A compiled call has fixed shapes, so a batch goes through it in parts of these sizes.
ROWS_PER_CALL = 512
IMAGES_PER_CALL = 64
LARGEST_RATIO = 20.0  # of importance weights

Objective = Callable[[np.ndarray], tuple[float, np.ndarray]]
"""A surrogate objective. From each sample's log probability, it gives its value and its derivative
with respect to each."""


class PolicySamples(NamedTuple):
    """States, with an action in each, on which a policy's objective is estimated."""

    inputs: Inputs
    """What the policy network takes: the vectors, then any images."""
    mask: np.ndarray
    """1 for each allowed choice. It has no columns if the environment has no mask."""
    action: np.ndarray
    """As the agent emits it."""


def single_path(batch: PolicyBatch) -> tuple[PolicySamples, Objective]:
    """Returns a batch's samples, and the objective mean(A p(a) / p_acting(a)) on them.

    The advantages A are standardized, and no ratio counts as more than 20.

    Args:
        batch: Decisions of this policy, or of an earlier one.
    """
    advantage = batch.advantage.astype(float)
    advantage = (advantage - advantage.mean()) / (advantage.std() + 1e-8)
    advantage *= batch.sampled / len(advantage)

    def objective(log_prob: np.ndarray) -> tuple[float, np.ndarray]:
        ratio = np.exp(np.minimum(log_prob - batch.log_prob, math.log(LARGEST_RATIO)))
        terms = advantage * ratio
        return float(terms.sum()), terms

    return PolicySamples(batch.inputs, batch.mask, batch.action), objective


def conjugate_gradient(
    multiply: Callable[[np.ndarray], np.ndarray], target: np.ndarray, iterations: int
) -> np.ndarray:
    """Approaches the x for which multiply(x) = target, for a positive definite matrix."""
    x = np.zeros_like(target)
    residual = target
    direction = target
    error = residual @ residual
    tolerance = 1e-12 * error
    for _ in range(iterations):
        if error <= tolerance:
            break
        product = multiply(direction)
        length = error / (direction @ product)
        x = x + length * direction
        residual = residual - length * product
        previous_error = error
        error = residual @ residual
        direction = residual + error / previous_error * direction
    return x


class NaturalGradientAgent(OnPolicyAgent):
    """The settings of an agent whose policy takes one step on all the decisions since the last.

    Its critic takes many. A subclass adds `learner`, which returns a `NaturalGradientLearner`.
    """

    recurrence: None = None
    """These agents are not recurrent."""
    learning_rate: PositiveFloat | Schedule = 1e-3
    """The critic's, like `batch_size`, `epochs` and `max_gradient_norm`."""
    epochs: PositiveInt = 5
    """The critic's passes over the decisions of an update."""
    cg_iterations: PositiveInt = 10
    """Of the conjugate gradients that invert the Fisher matrix."""
    damping: PositiveFloat = 0.01
    """Added to that matrix's diagonal."""


NaturalGradientConfig = TypeVar("NaturalGradientConfig", bound=NaturalGradientAgent)


class NaturalGradientLearner(OnPolicyLearner[NaturalGradientConfig]):
    """An `OnPolicyLearner` whose `step` fits only the critic.

    A subclass writes an `update` that moves the policy with `move_to`, and calls `fit_epochs`.

    Args:
        config: The agent's settings.
        task: The level as its agent sees it.
        rng: The source of all the learner's random numbers.

    Attributes:
        layout: Where each of the policy's weights lies in `parameters` and in gradients.
    """

    optimizes_policy = False

    def __init__(self, config: NaturalGradientConfig, task: Task, rng: np.random.Generator) -> None:
        super().__init__(config, task, rng)
        variables = {**self.policy.variables, "policy/log_std": self.log_std}
        self._policy_variables = {
            name: variable
            for name, variable in variables.items()
            if variable.trainable and math.prod(variable.shape)
        }
        self.layout = WeightLayout({name: self.weights[name] for name in self._policy_variables})
        self._gradient = Compiled(weakly(self._weighted_log_prob_gradient))
        self._fisher_product = Compiled(weakly(self._weighted_fisher_product))

    @property
    def parameters(self) -> np.ndarray:
        """The policy's weights, as one new vector."""
        return self.layout.flatten(self.weights)

    def move_to(self, parameters: np.ndarray) -> None:
        """Gives the policy new weights and publishes them. That counts as one update.

        Args:
            parameters: The weights, as one vector.
        """
        weights = self.layout.unflatten(parameters)
        for name, variable in self._policy_variables.items():
            variable.assign(weights[name])
        self.weights = {**self.weights, **weights}
        self.updates += 1

    def distribution(
        self, samples: PolicySamples, parameters: np.ndarray | None = None
    ) -> ActionDistribution:
        """Returns the policy's distribution over actions.

        Args:
            samples: The states.
            parameters: Weights to try in place of the present ones, as one vector.
        """
        weights = self.weights
        if parameters is not None:
            weights = weights | self.layout.unflatten(parameters)
        outputs = NumpyNetwork(self.policy.network, weights).predict(samples.inputs)
        mask = samples.mask if samples.mask.size else None
        return ActionDistribution(outputs, weights["policy/log_std"], self.task.actions, mask)

    def gradient(self, samples: PolicySamples, objective: Objective) -> np.ndarray:
        """Returns an objective's gradient with respect to the present `parameters`.

        Args:
            samples: The states and actions.
            objective: A function of their log probabilities.
        """
        _, derivatives = objective(self.distribution(samples).log_prob(samples.action))
        gradients = [self._gradient(*part) for part in self._parts(samples, derivatives)]
        return np.sum(gradients, 0, float)

    def fisher(self, samples: PolicySamples) -> Callable[[np.ndarray], np.ndarray]:
        """Returns a function that multiplies a vector by the policy's damped Fisher matrix.

        Args:
            samples: The states over which the matrix is averaged.
        """
        size = len(samples.action)
        parts = list(self._parts(samples, np.full(size, 1 / size)))

        def multiply(vector: np.ndarray) -> np.ndarray:
            single_precision = vector.astype(np.float32)
            product = self.config.damping * vector
            for part, weights in parts:
                product = product + self._fisher_product(part, weights, single_precision)
            return product

        return multiply

    def natural_gradient(self, samples: PolicySamples, gradient: np.ndarray) -> np.ndarray:
        """Returns F^-1 g, for the policy's damped Fisher matrix F (Kakade 2001).

        Args:
            samples: The states over which F is averaged.
            gradient: The vector g.
        """
        return conjugate_gradient(self.fisher(samples), gradient, self.config.cg_iterations)

    def step(self, batch: PolicyBatch, settings: Settings) -> dict[str, Tensor]:
        """Takes one gradient step of the critic.

        Args:
            batch: One minibatch, as tensors.
            settings: With the "learning_rate".
        """
        with tf.GradientTape() as tape:
            value_loss = self.value_loss(batch)
            loss = self.config.value_weight * value_loss
        self.optimizer.minimize(tape, loss, settings["learning_rate"])
        return {"value_loss": value_loss}

    def _parts(
        self, samples: PolicySamples, weights: np.ndarray
    ) -> Iterator[tuple[PolicySamples, np.ndarray]]:
        """The samples and their weights in parts of one size. Rows of weight 0 fill the last."""
        part_size = IMAGES_PER_CALL if len(samples.inputs) > 1 else ROWS_PER_CALL
        for first in range(0, len(weights), part_size):
            rows = np.arange(first, first + part_size)
            part = PolicySamples(
                tuple(array.take(rows, 0, mode="clip") for array in samples.inputs),
                samples.mask.take(rows, 0, mode="clip"),
                samples.action.take(rows, 0, mode="clip"),
            )
            part_weights = weights.take(rows, mode="clip") * (rows < len(weights))
            yield part, part_weights.astype(np.float32)

    def _flat_gradient(self, tape: Any, value: Tensor) -> Tensor:
        variables = [variable.value for variable in self._policy_variables.values()]
        gradients = tape.gradient(value, variables, unconnected_gradients="zero")
        return tf.concat([tf.reshape(gradient, [-1]) for gradient in gradients], 0)

    def _weighted_log_prob_gradient(self, samples: PolicySamples, weights: Tensor) -> Tensor:
        with tf.GradientTape() as tape:
            outputs = self.policy(samples.inputs)
            log_prob, _ = self._log_prob_and_entropy(outputs, samples.mask, samples.action)
            total = tf.reduce_sum(weights * log_prob)
        return self._flat_gradient(tape, total)

    def _weighted_fisher_product(
        self, samples: PolicySamples, weights: Tensor, vector: Tensor
    ) -> Tensor:
        """The Fisher matrix is the Hessian of the cross-entropy from the present policy."""
        with tf.GradientTape() as outer:
            with tf.GradientTape() as inner:
                total = tf.reduce_sum(weights * self._cross_entropy_from_present(samples))
            slope = tf.reduce_sum(self._flat_gradient(inner, total) * vector)
        return self._flat_gradient(outer, slope)

    def _cross_entropy_from_present(self, samples: PolicySamples) -> Tensor:
        """In each state, between the policy with its gradient stopped and the policy itself."""
        continuous = self.task.actions.continuous
        outputs = self.policy(samples.inputs)
        log_std = self.log_std.value
        shift = outputs[:, :continuous] - tf.stop_gradient(outputs[:, :continuous])
        second_moment = tf.exp(2 * tf.stop_gradient(log_std)) + tf.square(shift)
        cross_entropy = tf.reduce_sum(log_std + 0.5 * second_moment * tf.exp(-2 * log_std), 1)
        logits = mask_scores(outputs[:, continuous:], samples.mask)
        for part in segments(self.task.actions.choices):
            log_probs = tf.nn.log_softmax(logits[:, part])
            cross_entropy -= tf.reduce_sum(tf.stop_gradient(tf.exp(log_probs)) * log_probs, 1)
        return cross_entropy
