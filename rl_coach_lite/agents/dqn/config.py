import math

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from rl_coach_lite.agents.common.config import ReplayAgent
from rl_coach_lite.agents.dqn.actor import DQNActor
from rl_coach_lite.core.actions import ActionShape
from rl_coach_lite.core.config import Share
from rl_coach_lite.core.protocols import Actor, Learner, Task
from rl_coach_lite.core.schedules import Linear, Schedule
from rl_coach_lite.networks.network import Network

MOST_ACTIONS = 4096


class DQN(ReplayAgent):
    """Deep Q-learning (Mnih et al. 2015). It scores each combination of discrete entries."""

    batch_size: PositiveInt = 64
    epsilon: Share | Schedule = Linear(start=1, end=0.05, steps=10_000)
    """The share of random actions."""
    double: bool = True
    dueling: bool = False
    target_every: PositiveInt = 256
    """Updates between copies to the target network. A copy waits for its period's end."""
    max_gradient_norm: PositiveFloat | None = 10

    def misfit(self, actions: ActionShape) -> str | None:
        if actions.continuous:
            return "discrete actions"
        if math.prod(actions.choices) > MOST_ACTIONS:
            return f"at most {MOST_ACTIONS} combinations of discrete actions"
        return None

    def q_network(self, task: Task) -> Network:
        """A dueling network's last output is the state's value."""
        return self.network("q", task, math.prod(task.actions.choices) + self.dueling)

    def actor(self, task: Task) -> Actor:
        return DQNActor(self.q_network(task), task.actions.choices, self.epsilon)

    def learner(self, task: Task, rng: np.random.Generator) -> Learner:
        from rl_coach_lite.agents.dqn.learner import DQNLearner

        return DQNLearner(self, task, rng)
