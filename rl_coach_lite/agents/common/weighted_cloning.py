"""The base of agents that clone logged decisions, each weighted by how good it was."""

from abc import abstractmethod
from typing import NamedTuple, TypeVar

import numpy as np
from pydantic import NonNegativeFloat, PositiveInt

from rl_coach_lite.agents.common.config import NetworkAgent
from rl_coach_lite.agents.common.keras_learner import KerasLearner, mean_measures
from rl_coach_lite.agents.common.network_actor import NetworkActor
from rl_coach_lite.core.actions import ActionShape
from rl_coach_lite.core.dataset import DataRound, Dataset
from rl_coach_lite.core.jobs import Weights
from rl_coach_lite.core.protocols import Actor, Decision, Inputs, Task
from rl_coach_lite.core.schedules import value_at
from rl_coach_lite.core.transitions import Transitions
from rl_coach_lite.exploration.distribution import draw_action_noise, greedy_actions
from rl_coach_lite.exploration.sampling import segments
from rl_coach_lite.networks.fused import Settings
from rl_coach_lite.networks.lazy import Tensor, tf
from rl_coach_lite.networks.network import Network

MAX_WEIGHT = 100.0
SCALING_ROWS = 10_000  # the examples from which the inputs' means and deviations are taken


class Examples(NamedTuple):
    """Logged decisions to clone, with a row for each.

    Attributes:
        inputs: What `task.encode` gave.
        action: As the agent would emit it: see `task.to_agent`.
        advantage: How much better than usual the decision was.
    """

    inputs: Inputs
    action: np.ndarray
    advantage: np.ndarray


class WeightedCloningAgent(NetworkAgent):
    """The settings of a policy that is fitted to logs, with weights of exp(beta * advantage).

    A subclass adds `learner`, which returns a `WeightedCloningLearner`. It learns from logs alone:
    steps in an environment leave it as it is.
    """

    needs_bounds = True

    beta: NonNegativeFloat = 3.0
    """How strongly it prefers the better decisions. With 0 it clones all alike."""
    updates: PositiveInt = 50
    """Gradient steps in each compiled call."""
    noise: NonNegativeFloat = 0.1
    """The standard deviation with which it explores, on continuous actions in [-1, 1]."""

    def policy_network(self, task: Task) -> Network:
        """Describes the policy, whose outputs are the continuous entries and then all logits.

        Args:
            task: The level as its agent sees it.
        """
        return self.network("policy", task, task.actions.continuous + sum(task.actions.choices))

    def actor(self, task: Task) -> Actor:
        """Returns an actor that runs the policy.

        Args:
            task: The level as its agent sees it.
        """
        return ClonedActor(self.policy_network(task), task.actions, self.noise)


class ClonedActor(NetworkActor):
    """Runs a cloned policy on standardised inputs."""

    def __init__(self, network: Network, actions: ActionShape, noise: float) -> None:
        super().__init__(network)
        self._actions = actions
        self._noise_scale = np.ones(network.outputs, np.float32)
        self._noise_scale[: actions.continuous] = noise

    def load(self, weights: Weights, steps: int) -> None:
        """See `Actor.load`."""
        super().load(weights, steps)
        self._mean = weights["inputs/mean"]
        self._gain = weights["inputs/gain"]

    def act(
        self,
        inputs: Inputs,
        mask: np.ndarray | None,
        state: np.ndarray,
        rng: np.random.Generator | None,
    ) -> Decision:
        """See `Actor.act`."""
        vector, *images = inputs
        outputs = self.forward(((vector - self._mean) * self._gain, *images))
        if rng is not None:
            outputs += self._noise_scale * draw_action_noise(self._actions, len(outputs), rng)
        continuous = slice(self._actions.continuous)
        outputs[:, continuous] = outputs[:, continuous].clip(-1, 1)
        return Decision(greedy_actions(outputs, self._actions, mask))


AgentType = TypeVar("AgentType", bound=WeightedCloningAgent)


class WeightedCloningLearner(KerasLearner[AgentType]):
    """Fits a policy to the `examples` that a subclass draws from the logs.

    The learning rate falls to 0 over the updates in which it learns.

    Args:
        config: The agent's settings.
        task: The level as its agent sees it.
        rng: The source of all the learner's random numbers.
        unscaled: How many of the vector's last columns are not to be standardised.

    Attributes:
        data: The run's logs.
    """

    data: Dataset

    def __init__(
        self, config: AgentType, task: Task, rng: np.random.Generator, unscaled: int = 0
    ) -> None:
        super().__init__(config, task, rng)
        (width,) = task.inputs[0]
        self._scaled = slice(width - unscaled)
        self._policy = self.add_network(config.policy_network(task), publish=True)
        self._optimizer = self.add_optimizer(self._policy)
        self._mean = self.add_variable("inputs/mean", np.zeros(width), publish=True)
        self._gain = self.add_variable("inputs/gain", np.zeros(width), publish=True)

    @abstractmethod
    def examples(self, rows: np.ndarray) -> Examples:
        """Returns the decisions to clone.

        Args:
            rows: Rows of `data` with an action, one for each decision.
        """

    def first_update(self, budget: int) -> int:
        """Returns how many of the run's updates pass before it begins to learn: by default none.

        Args:
            budget: The run's updates from data.
        """
        return 0

    def use_data(self, data: Dataset) -> None:
        """Keeps the run's logs.

        Args:
            data: Primitive steps.
        """
        self.data = data

    def learn_from_data(self, data_round: DataRound) -> dict[str, float]:
        """Takes the round's gradient steps, and returns their losses.

        Args:
            data_round: How many are due, and how far the run has come.
        """
        config = self.config
        first = self.first_update(data_round.budget)
        count = self.steps_per_call(config.updates, config.batch_size)
        if data_round.done < first or not data_round.periods(count):
            return {}
        if not self.weights["inputs/gain"].any():
            self._fit_scaling()
        share_left = (data_round.budget - data_round.done) / (data_round.budget - first)
        settings = {"learning_rate": share_left * value_at(config.learning_rate, 0)}
        calls = []
        for _ in range(data_round.periods(count)):
            examples = self.examples(self.data.sample(count * config.batch_size, self.rng))
            calls.append(self.run_steps(examples, count, settings))
        return mean_measures(calls)

    def step(self, batch: Examples, settings: Settings) -> dict[str, Tensor]:
        """Lowers the weighted squared error of continuous entries, and cross-entropy of choices.

        Args:
            batch: `batch_size` examples, as tensors.
            settings: "learning_rate", as a tensor.
        """
        actions = self.task.actions
        size = actions.continuous
        weight = tf.minimum(tf.exp(self.config.beta * batch.advantage), MAX_WEIGHT)
        weight /= tf.reduce_sum(weight) + 1e-8
        vector, *images = batch.inputs
        inputs = ((vector - self._mean.value) * self._gain.value, *images)
        with tf.GradientTape() as tape:
            outputs = self._policy(inputs)
            error = tf.reduce_sum(tf.square(outputs[:, :size] - batch.action[:, :size]), 1)
            for column, part in enumerate(segments(actions.choices), size):
                log_probs = tf.nn.log_softmax(outputs[:, size:][:, part])
                chosen = tf.one_hot(tf.cast(batch.action[:, column], tf.int32), log_probs.shape[1])
                error -= tf.reduce_sum(chosen * log_probs, 1)
            loss = tf.reduce_sum(weight * error)
        self._optimizer.minimize(tape, loss, settings["learning_rate"])
        return {"policy_loss": loss, "advantage": tf.reduce_mean(batch.advantage)}

    def observe(self, block: Transitions) -> None:
        """Ignores the agent's own decisions.

        Args:
            block: The level's decisions of one job.
        """

    def update(self, steps: int, periods: int) -> dict[str, float]:
        """Does nothing, since it learns from logs alone.

        Args:
            steps: The primitive steps of the run so far.
            periods: How many times `update_every` has passed since the last call.
        """
        return {}

    def _fit_scaling(self) -> None:
        vector = self.examples(self.data.sample(SCALING_ROWS, self.rng)).inputs[0]
        scaled = vector[:, self._scaled].astype(float)
        mean = np.zeros(vector.shape[1], np.float32)
        gain = np.ones(vector.shape[1], np.float32)
        mean[self._scaled] = scaled.mean(0)
        # The logs teach nothing about an entry that never changes, so it is left out.
        gain[self._scaled] = 1 / np.where(np.ptp(scaled, axis=0) > 0, scaled.std(0), np.inf)
        self._mean.assign(mean)
        self._gain.assign(gain)
