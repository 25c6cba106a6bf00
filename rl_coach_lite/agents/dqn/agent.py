"""Deep Q-learning (Mnih et al. 2015, "Human-level control through deep reinforcement learning")."""

import numpy as np

from rl_coach_lite.extending import Learner, QAgent, QLearner, ReplayAgent, ReplayLearner, Task


class DQN(QAgent, ReplayAgent):
    """Deep Q-learning (Mnih et al. 2015), over every combination of discrete entries."""

    def learner(self, task: Task, rng: np.random.Generator) -> Learner:
        return DQNLearner(self, task, rng)


class DQNLearner(QLearner[DQN], ReplayLearner[DQN]):
    """Takes `QLearner`'s step on batches from a replay memory."""
