"""The base configs of agents with a stochastic policy and a state-value network."""

from dataclasses import replace
from typing import Annotated

from pydantic import PositiveFloat, PositiveInt

from rl_coach_lite.agents.common.config import NetworkAgent
from rl_coach_lite.agents.common.stochastic_actor import StochasticActor
from rl_coach_lite.agents.common.workload import Workload
from rl_coach_lite.core.config import Share
from rl_coach_lite.core.markers import FixedOnResume
from rl_coach_lite.core.protocols import Actor, Task
from rl_coach_lite.core.schedules import Decisions
from rl_coach_lite.networks.layers import Activation
from rl_coach_lite.networks.network import Network
from rl_coach_lite.networks.parts import Recurrence

INDEX_BYTES = 8  # of a row's number in the shuffled order


class StochasticAgent(NetworkAgent):
    """The settings of an agent with a stochastic policy and a state-value network, the critic.

    It takes any mix of continuous and discrete actions, and has its actor. A subclass adds
    `learner`, which returns a `StochasticLearner`.
    """

    hidden: Annotated[tuple[PositiveInt, ...], FixedOnResume("it shapes the stored networks")] = (
        64,
        64,
    )
    """Units in each hidden layer."""
    activation: Annotated[Activation, FixedOnResume("it shapes the stored networks")] = "tanh"
    """Of the hidden layers."""
    recurrence: Annotated[
        Recurrence | None, FixedOnResume("the stored networks were made for it", whole=False)
    ] = None
    """`LSTM()` or `GRU()`, one in each network, between the encoders and the hidden layers."""
    batch_size: PositiveInt = 64
    """Transitions in each gradient step."""
    gae_lambda: Share = 0.95
    """From 0, for one-step advantages, to 1, for whole returns."""
    value_weight: PositiveFloat = 0.5
    """Of the critic's loss."""
    max_gradient_norm: PositiveFloat | None = 0.5
    """Longer gradients are scaled down to this norm."""
    log_std: float = 0
    """The first log standard deviation of continuous entries, in half action ranges."""

    def model_post_init(self, context: object) -> None:
        super().model_post_init(context)
        if self.recurrence and self.model:
            raise ValueError("with recurrence, give your Keras model as one of the encoders")
        if self.minibatch_size % self.sequence_length:
            raise ValueError(
                f"a batch of {self.minibatch_size} is not a multiple of recurrence.sequence"
            )

    @property
    def minibatch_size(self) -> int:
        """The transitions that each gradient step really gets."""
        return self.batch_size

    @property
    def sequence_length(self) -> int:
        """The consecutive decisions that stay together in a minibatch."""
        return self.recurrence.sequence if self.recurrence else 1

    def policy_network(self, task: Task) -> Network:
        """Describes the policy: it gives the continuous entries' means, then every choice's logit.

        Args:
            task: The level as its agent sees it.
        """
        outputs = task.actions.continuous + sum(task.actions.choices)
        network = self.network("policy", task, outputs, output_gain=0.01)
        return replace(network, recurrence=self.recurrence)

    def value_network(self, task: Task) -> Network:
        """Describes the critic, V(s).

        Args:
            task: The level as its agent sees it.
        """
        network = self.network("value", task, 1, output_gain=1)
        return replace(network, recurrence=self.recurrence)

    def actor(self, task: Task) -> Actor:
        return StochasticActor(self.policy_network(task), task.actions)


class OnPolicyAgent(StochasticAgent):
    """The settings of a `StochasticAgent` that learns from its latest decisions and drops them.

    A subclass adds `learner`, which returns an `OnPolicyLearner`.
    """

    update_every: Decisions = Decisions(2048)
    """The decisions that are collected for each update."""
    epochs: PositiveInt = 10
    """Passes over those decisions."""

    def memory_needs(self, task: Task, workload: Workload) -> dict[str, int]:
        """Adds the rollout, and the order of its rows in all epochs. See `Agent.memory_needs`.

        Args:
            task: The level as its agent sees it.
            workload: The size of the run.
        """
        needs = super().memory_needs(task, workload)
        decisions = min(self.update_every.count, workload.steps)
        needs["batch_size"] = needs["batch_size"] // self.batch_size * self.minibatch_size
        needs["update_every"] = decisions * 2 * workload.transition_bytes  # in blocks, and joined
        needs["epochs"] = 0
        larger_factor = "epochs" if self.epochs > decisions else "update_every"
        needs[larger_factor] += self.epochs * decisions * INDEX_BYTES
        return needs
