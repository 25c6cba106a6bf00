from functools import partial
from typing import ClassVar, Literal

import numpy as np
from pydantic import PositiveFloat

from rl_coach_lite.agents.common.rollout_requests import RolloutAgent, RolloutService, as_streams
from rl_coach_lite.agents.piccolo.oracles import Oracle, SimulationOracle
from rl_coach_lite.agents.trpo.config import BatchAgent
from rl_coach_lite.core.jobs import Weights
from rl_coach_lite.core.protocols import Learner, State, Task
from rl_coach_lite.core.schedules import Schedule
from rl_coach_lite.environments.config import Env
from rl_coach_lite.models.making import as_env, check_model


class PicCoLO(BatchAgent, RolloutAgent):
    """Policy gradients that step along an oracle's guess, and take its error back with the next
    real batch (Cheng et al. 2019)."""

    corrects: ClassVar[bool] = True

    oracle: Oracle | None = None
    """Without one, this is the plain optimiser."""
    optimiser: Literal["sgd", "adam", "natural"] = "adam"
    step_size: PositiveFloat | Schedule = 0.003
    """The policy's learning rate."""

    @property
    def simulation(self) -> SimulationOracle | None:
        return self.oracle if isinstance(self.oracle, SimulationOracle) else None

    @property
    def requests_rollouts(self) -> bool:
        return self.simulation is not None

    def check_environment(self, env: Env, instance: int) -> None:
        assert self.simulation
        cut = self.simulation.rollouts.length or env.training_limit
        check_model(self.simulation.model, env, needs_horizon=not cut)

    def serve_request(
        self,
        request: State,
        service: RolloutService,
        task: Task,
        weights: Weights,
        rng: np.random.Generator,
    ) -> State:
        assert self.simulation
        model = partial(as_env, self.simulation.model, request["seed"], request["model"])
        with service.inside(model) as simulated:
            return {"runs": as_streams(self.simulation.rollouts.collect(simulated, rng))}

    def learner(self, task: Task, rng: np.random.Generator) -> Learner:
        from rl_coach_lite.agents.piccolo.learner import PicCoLOLearner

        return PicCoLOLearner(self, task, rng)


class Dyna(PicCoLO):
    """Steps along the real gradient and the oracle's, and takes nothing back: a bias adds up."""

    corrects = False

    oracle: Oracle
