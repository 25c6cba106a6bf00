from typing import Annotated

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from rl_coach_lite.agents.common.rollout_requests import RolloutAgent, RolloutService
from rl_coach_lite.agents.common.stochastic_agent import OnPolicyAgent
from rl_coach_lite.agents.trpo.branches import play_branches
from rl_coach_lite.core.errors import SnapshotError
from rl_coach_lite.core.jobs import Weights
from rl_coach_lite.core.protocols import Learner, State, Task
from rl_coach_lite.core.schedules import Decisions, Schedule
from rl_coach_lite.environments.config import Env
from rl_coach_lite.environments.exactness import check_exact


class BatchAgent(OnPolicyAgent):
    """The policy takes one step on all the decisions since the last. The critic takes many."""

    update_every: Decisions = Decisions(2048)
    recurrence: None = None
    learning_rate: PositiveFloat | Schedule = 1e-3
    """The critic's, like `batch_size`, `epochs` and `max_gradient_norm`."""
    epochs: PositiveInt = 5
    cg_iterations: PositiveInt = 10
    """Of the conjugate gradients that invert the Fisher matrix."""
    damping: PositiveFloat = 0.01
    """Added to that matrix's diagonal."""


class TRPO(BatchAgent):
    """Trust region policy optimisation (Schulman et al. 2015), on generalised advantages."""

    max_kl: PositiveFloat = 0.01
    """Bounds the mean KL divergence of each step."""

    def learner(self, task: Task, rng: np.random.Generator) -> Learner:
        from rl_coach_lite.agents.trpo.learner import TRPOLearner

        return TRPOLearner(self, task, rng)


class VineTRPO(TRPO, RolloutAgent):
    """It judges actions by trying several from the same state. The trunks teach the critic."""

    states: PositiveInt = 64
    """About so many of each `update_every` decisions on the trunks are branched from."""
    branches: Annotated[int, Field(ge=2)] = 4
    """Actions tried in each state. A `Discrete` space with no more than these has all tried."""
    horizon: PositiveInt = 20
    """Decisions in a branch. The critic's value stands for the rest."""
    common_noise: bool = True
    """The branches of a state share the environment's and the policy's random numbers."""

    @property
    def fork_every(self) -> int:
        return max(self.update_every.count // self.states, 1)

    def check_environment(self, env: Env, instance: int) -> None:
        check_exact(env, instance, "VineTRPO")

    def serve_request(
        self,
        request: State,
        service: RolloutService,
        task: Task,
        weights: Weights,
        rng: np.random.Generator,
    ) -> State:
        networks = self.policy_network(task), self.value_network(task)
        forks, limits = request["forks"], (self.horizon, self.discount)
        try:
            return {"values": play_branches(forks, service, task, networks, weights, *limits)}
        except SnapshotError as error:  # only the learner knows whether that is to be expected
            return {"error": str(error)}

    def learner(self, task: Task, rng: np.random.Generator) -> Learner:
        from rl_coach_lite.agents.trpo.learner import VineLearner

        return VineLearner(self, task, rng)
