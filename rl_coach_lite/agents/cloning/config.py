import numpy as np
from pydantic import PositiveFloat, PositiveInt

from rl_coach_lite.agents.common.config import Demonstrations, Imitating
from rl_coach_lite.agents.ppo.config import StochasticAgent
from rl_coach_lite.core.protocols import Learner, Task
from rl_coach_lite.core.schedules import Decisions, Schedule, Steps


class BehaviorCloning(StochasticAgent, Imitating):
    """Learns to act as the demonstrations do. Its own episodes only show how well that goes.

    It has `ClippedPPO`'s networks and fits the critic too, so that PPO can go on from its weights.
    """

    demonstrations: Demonstrations
    update_every: Steps | Decisions = Steps(1000)
    updates: PositiveInt = 250
    """Gradient steps in each period."""
    learning_rate: PositiveFloat | Schedule = 1e-3
    max_gradient_norm: PositiveFloat | None = None
    log_std: float = -1
    """Not learned, or a steady demonstrator would leave PPO nothing to explore with."""

    def learner(self, task: Task, rng: np.random.Generator) -> Learner:
        from rl_coach_lite.agents.cloning.learner import CloningLearner

        return CloningLearner(self, task, rng)
