from typing import Annotated

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveInt

from rl_coach_lite.agents.common.config import ActorCriticAgent
from rl_coach_lite.core.config import Share
from rl_coach_lite.core.protocols import Actor, Learner, Task
from rl_coach_lite.core.schedules import Schedule


class TD3(ActorCriticAgent):
    """Twin delayed DDPG (Fujimoto et al. 2018). Noise is in units of half the action range."""

    ddpg: bool = False
    """Plain DDPG: one critic, no delay and no target noise."""
    policy_delay: PositiveInt = 2
    """Critic updates for each of the policy."""
    target_noise: NonNegativeFloat = 0.2
    noise: NonNegativeFloat | Schedule = 0.1
    noise_correlation: Annotated[float, Field(ge=0, lt=1)] = 0
    """Between consecutive decisions of an attempt (Ornstein-Uhlenbeck noise)."""
    epsilon: Share | Schedule = 0
    """The share of uniformly random actions."""
    saturation_penalty: NonNegativeFloat = 0
    """The weight of the policy's squared outputs before tanh."""
    imitation_weight: NonNegativeFloat = 0
    """Pulls the policy towards stored actions, by as much as the critic prefers them. Unlike the
    critic's gradient, that leads out of a local optimum."""

    def model_post_init(self, context: object) -> None:
        super().model_post_init(context)
        if not self.ddpg and self.updates % self.policy_delay:
            raise ValueError("updates must be a multiple of policy_delay")

    def actor(self, task: Task) -> Actor:
        from rl_coach_lite.agents.td3.actor import TD3Actor

        return TD3Actor(self, task)

    def learner(self, task: Task, rng: np.random.Generator) -> Learner:
        from rl_coach_lite.agents.td3.learner import TD3Learner

        return TD3Learner(self, task, rng)
