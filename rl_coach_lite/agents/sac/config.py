import numpy as np
from pydantic import PositiveFloat

from rl_coach_lite.agents.common.config import ActorCriticAgent
from rl_coach_lite.agents.sac.actor import SACActor
from rl_coach_lite.core.protocols import Actor, Learner, Task
from rl_coach_lite.networks.network import Network


class SAC(ActorCriticAgent):
    """Soft actor-critic (Haarnoja et al. 2018)."""

    temperature: PositiveFloat = 1
    """The weight of entropy, or its first value if it is learned."""
    learn_temperature: bool = True
    target_entropy: float = -1
    """Per entry of the action."""

    def policy_network(self, task: Task) -> Network:
        """Its outputs are the means, then the logarithms of the standard deviations."""
        return self.network("policy", task, 2 * task.actions.continuous)

    def actor(self, task: Task) -> Actor:
        return SACActor(self.policy_network(task))

    def learner(self, task: Task, rng: np.random.Generator) -> Learner:
        from rl_coach_lite.agents.sac.learner import SACLearner

        return SACLearner(self, task, rng)
