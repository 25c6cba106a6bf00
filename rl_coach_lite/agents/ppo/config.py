import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from rl_coach_lite.agents.agent import NetworkAgent
from rl_coach_lite.agents.ppo.actor import PPOActor
from rl_coach_lite.core.config import Share
from rl_coach_lite.core.protocols import Actor, Learner, Task
from rl_coach_lite.core.schedules import Decisions, Schedule
from rl_coach_lite.networks.network import Activation, Network


class ClippedPPO(NetworkAgent):
    """Proximal policy optimisation (Schulman et al. 2017), for any mix of action entries."""

    update_every: Decisions = Decisions(2048)
    """The length of a rollout."""
    hidden: tuple[PositiveInt, ...] = (64, 64)
    activation: Activation = "tanh"
    batch_size: PositiveInt = 64
    epochs: PositiveInt = 10
    clip: PositiveFloat | Schedule = 0.2
    gae_lambda: Share = 0.95
    entropy_weight: NonNegativeFloat = 0
    value_weight: PositiveFloat = 0.5
    max_gradient_norm: PositiveFloat | None = 0.5
    log_std: float = 0
    """The first log standard deviation of continuous entries, in half action ranges."""

    def policy_network(self, task: Task) -> Network:
        """Its outputs are the means of the continuous entries, then every choice's logit."""
        outputs = task.actions.continuous + sum(task.actions.choices)
        return self.network("policy", task, outputs, gain=0.01)

    def actor(self, task: Task) -> Actor:
        return PPOActor(self.policy_network(task), task.actions)

    def learner(self, task: Task, rng: np.random.Generator) -> Learner:
        from rl_coach_lite.agents.ppo.learner import PPOLearner

        return PPOLearner(self, task, rng)
