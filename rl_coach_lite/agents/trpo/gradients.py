"""A learner that moves its policy as one flat vector, by gradients over batches of any size."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from rl_coach_lite.agents.common import losses
from rl_coach_lite.agents.common.optimizers import Solve, conjugate_gradient
from rl_coach_lite.agents.common.policy_batches import PolicyBatch
from rl_coach_lite.agents.common.stochastic_learner import OnPolicyLearner
from rl_coach_lite.agents.trpo.config import BatchAgent
from rl_coach_lite.core.protocols import Inputs, Task
from rl_coach_lite.exploration.distribution import Distribution
from rl_coach_lite.exploration.sampling import segments
from rl_coach_lite.networks.compiling import Compiled
from rl_coach_lite.networks.flat import Flat
from rl_coach_lite.networks.lazy import Tensor
from rl_coach_lite.networks.numpy_network import NumpyNetwork
from rl_coach_lite.networks.runtime import tf

ROWS, IMAGE_ROWS = 512, 64  # in each compiled call, whose shapes are fixed
LARGEST_RATIO = 20.0  # of importance weights

Objective = Callable[[np.ndarray], tuple[float, np.ndarray]]
"""From each sample's log probability: the objective, and its derivative in each."""


class Samples(NamedTuple):
    inputs: Inputs
    mask: np.ndarray  # with no columns if there is none
    action: np.ndarray


def single_path(rollout: PolicyBatch) -> tuple[Samples, Objective]:
    """mean(A p(a) / p_acting(a)), with standardised advantages A."""
    advantage = rollout.advantage.astype(float)
    advantage = (advantage - advantage.mean()) / (advantage.std() + 1e-8)
    advantage *= rollout.sampled / len(advantage)

    def objective(log_prob: np.ndarray) -> tuple[float, np.ndarray]:
        terms = advantage * np.exp(np.minimum(log_prob - rollout.log_prob, math.log(LARGEST_RATIO)))
        return float(terms.sum()), terms

    return Samples(rollout.inputs, rollout.mask, rollout.action), objective


class BatchLearner(OnPolicyLearner[BatchAgent]):
    optimizes_policy = False

    def __init__(self, config: BatchAgent, task: Task, rng: np.random.Generator) -> None:
        super().__init__(config, task, rng)
        named = {**self.policy.variables, "policy/log_std": self.log_std}
        self._moved = {name: v for name, v in named.items() if v.trainable and math.prod(v.shape)}
        self.flat = Flat({name: self.weights[name] for name in self._moved})
        self._gradient, self._fisher = (
            Compiled(self._traced_gradient),
            Compiled(self._traced_fisher),
        )

    @property
    def position(self) -> np.ndarray:
        return self.flat.vector(self.weights)

    def move_to(self, position: np.ndarray) -> None:
        moved = self.flat.weights(position)
        for name, variable in self._moved.items():
            variable.assign(moved[name])
        self.weights = {**self.weights, **moved}
        self.updates += 1

    def distribution(self, samples: Samples, position: np.ndarray | None = None) -> Distribution:
        weights = self.weights if position is None else self.weights | self.flat.weights(position)
        outputs = NumpyNetwork(self.policy.network, weights).predict(samples.inputs)
        mask = samples.mask if samples.mask.size else None
        return Distribution(outputs, weights["policy/log_std"], self.task.actions, mask)

    def gradient(self, samples: Samples, objective: Objective) -> np.ndarray:
        slopes = objective(self.distribution(samples).log_prob(samples.action))[1]
        return np.sum([self._gradient(*part) for part in self._parts(samples, slopes)], 0, float)

    def fisher(self, samples: Samples) -> Solve:
        """Multiplies by the damped Fisher matrix of the present policy on these states."""
        size = len(samples.action)
        parts = list(self._parts(samples, np.full(size, 1 / size)))

        def times(vector: np.ndarray) -> np.ndarray:
            short = vector.astype(np.float32)
            return sum((self._fisher(*p, short) for p in parts), self.config.damping * vector)

        return times

    def natural(self, samples: Samples, gradient: np.ndarray) -> np.ndarray:
        return conjugate_gradient(self.fisher(samples), gradient, self.config.cg_iterations)

    def step(self, batch: Any, settings: Mapping[str, Tensor]) -> dict[str, Tensor]:
        with tf.GradientTape() as tape:
            value_loss = self.value_loss(batch)
            loss = self.config.value_weight * value_loss
        self.optimizer.minimize(tape, loss, settings["learning_rate"])
        return {"value_loss": value_loss}

    def _parts(self, samples: Samples, weights: np.ndarray) -> Iterator[tuple[Samples, np.ndarray]]:
        """The last part is filled up with rows of weight 0."""
        size, step = len(weights), IMAGE_ROWS if len(samples.inputs) > 1 else ROWS
        for first in range(0, size, step):
            rows = np.arange(first, first + step)
            part = tf.nest.map_structure(lambda a, rows=rows: a.take(rows, 0, mode="clip"), samples)
            yield part, (weights.take(rows, mode="clip") * (rows < size)).astype(np.float32)

    def _flat_gradient(self, tape: Any, value: Tensor) -> Tensor:
        variables = [variable.value for variable in self._moved.values()]
        gradients = tape.gradient(value, variables, unconnected_gradients="zero")
        return tf.concat([tf.reshape(gradient, [-1]) for gradient in gradients], 0)

    def _traced_gradient(self, samples: Samples, slopes: Tensor) -> Tensor:
        with tf.GradientTape() as tape:
            outputs = self.policy(samples.inputs)
            log_prob, _ = self._log_prob_and_entropy(outputs, samples.mask, samples.action)
            total = tf.reduce_sum(slopes * log_prob)
        return self._flat_gradient(tape, total)

    def _traced_fisher(self, samples: Samples, weights: Tensor, vector: Tensor) -> Tensor:
        """The Hessian of the cross-entropy from the present policy, times `vector`."""
        size = self.task.actions.continuous
        with tf.GradientTape() as outer:
            with tf.GradientTape() as inner:
                outputs, log_std = self.policy(samples.inputs), self.log_std.value
                shift = outputs[:, :size] - tf.stop_gradient(outputs[:, :size])
                spread = tf.exp(2 * tf.stop_gradient(log_std)) + tf.square(shift)
                entropy = tf.reduce_sum(log_std + 0.5 * spread * tf.exp(-2 * log_std), 1)
                logits = losses.mask_scores(outputs[:, size:], samples.mask)
                for part in segments(self.task.actions.choices):
                    log_p = tf.nn.log_softmax(logits[:, part])
                    entropy -= tf.reduce_sum(tf.stop_gradient(tf.exp(log_p)) * log_p, 1)
                total = tf.reduce_sum(weights * entropy)
            slope = tf.reduce_sum(self._flat_gradient(inner, total) * vector)
        return self._flat_gradient(outer, slope)
