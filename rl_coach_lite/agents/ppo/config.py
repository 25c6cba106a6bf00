from dataclasses import replace

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from rl_coach_lite.agents.common.config import NetworkAgent
from rl_coach_lite.agents.ppo.actor import PPOActor
from rl_coach_lite.core.config import Share
from rl_coach_lite.core.protocols import Actor, Learner, Task
from rl_coach_lite.core.schedules import Decisions, Schedule
from rl_coach_lite.networks.layers import Activation
from rl_coach_lite.networks.network import Network
from rl_coach_lite.networks.parts import Recurrence


class StochasticAgent(NetworkAgent):
    """A policy over any mix of action entries, and a state-value network."""

    hidden: tuple[PositiveInt, ...] = (64, 64)
    activation: Activation = "tanh"
    recurrence: Recurrence | None = None
    """`LSTM()` or `GRU()`, one in each network, between the encoders and the hidden layers."""
    batch_size: PositiveInt = 64
    gae_lambda: Share = 0.95
    value_weight: PositiveFloat = 0.5
    max_gradient_norm: PositiveFloat | None = 0.5
    log_std: float = 0
    """The first log standard deviation of continuous entries, in half action ranges."""

    def model_post_init(self, context: object) -> None:
        super().model_post_init(context)
        if self.recurrence and self.model:
            raise ValueError("with recurrence, give your Keras model as one of the encoders")
        if self.rows % self.sequence:
            raise ValueError(f"a batch of {self.rows} is not a multiple of recurrence.sequence")

    @property
    def rows(self) -> int:
        """In each batch."""
        return self.batch_size

    @property
    def sequence(self) -> int:
        return self.recurrence.sequence if self.recurrence else 1

    def policy_network(self, task: Task) -> Network:
        """Its outputs are the means of the continuous entries, then every choice's logit."""
        outputs = task.actions.continuous + sum(task.actions.choices)
        return replace(self.network("policy", task, outputs, gain=0.01), recurrence=self.recurrence)

    def value_network(self, task: Task) -> Network:
        return replace(self.network("value", task, 1, gain=1), recurrence=self.recurrence)

    def actor(self, task: Task) -> Actor:
        return PPOActor(self.policy_network(task), task.actions)


class ClippedPPO(StochasticAgent):
    """Proximal policy optimisation (Schulman et al. 2017)."""

    update_every: Decisions = Decisions(2048)
    """The length of a rollout."""
    epochs: PositiveInt = 10
    clip: PositiveFloat | Schedule = 0.2
    entropy_weight: NonNegativeFloat = 0

    @property
    def rows(self) -> int:
        return min(self.batch_size, self.update_every.count)

    def learner(self, task: Task, rng: np.random.Generator) -> Learner:
        from rl_coach_lite.agents.ppo.learner import PPOLearner

        return PPOLearner(self, task, rng)
