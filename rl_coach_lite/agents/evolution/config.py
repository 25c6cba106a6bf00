import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from rl_coach_lite.agents.common.rollout_requests import RolloutAgent, RolloutService
from rl_coach_lite.agents.common.stochastic_actor import StochasticActor
from rl_coach_lite.core.config import Share
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.jobs import Weights
from rl_coach_lite.core.protocols import Actor, Learner, State, Task
from rl_coach_lite.core.schedules import Schedule
from rl_coach_lite.networks.layers import Activation
from rl_coach_lite.networks.network import Network


class EvolutionStrategies(RolloutAgent):
    """Salimans et al. (2017). Each round is one generation, to which every slot adds a job."""

    discount: Share = 1
    hidden: tuple[PositiveInt, ...] = (32, 32)
    """Units in each hidden layer. With none, the policy is linear."""
    activation: Activation = "tanh"
    pairs: PositiveInt = 16
    """Mirrored perturbations in a job. With twice that in `env.count`, they are one batch."""
    min_task_runtime: PositiveFloat | None = None
    """Seconds for which a job goes on adding `pairs`. Such a run cannot be reproduced."""
    noise_std: PositiveFloat = 0.02
    """Of the perturbations of the weights."""
    action_noise: NonNegativeFloat = 0.01
    """Its standard deviation, in half action ranges or in logits."""
    learning_rate: PositiveFloat | Schedule = 0.01
    weight_decay: NonNegativeFloat = 0.005
    filter_update_prob: Share = 0.1
    """The chance that an episode adds to the observation filter's statistics."""
    eval_prob: Share = 0.03
    """The chance that a pair brings an episode with neither kind of noise, for the log."""
    table_size: PositiveInt = 4_000_000
    """Entries in the table of noise, from which each perturbation is a slice."""

    def policy_network(self, task: Task) -> Network:
        if len(task.inputs) > 1:
            raise InputError(
                "EvolutionStrategies takes no images. Choose other keys in `observes`."
            )
        outputs = task.actions.continuous + sum(task.actions.choices)
        return Network("policy", task.inputs, self.hidden, outputs, self.activation, 0.01)

    def actor(self, task: Task) -> Actor:
        return StochasticActor(self.policy_network(task), task.actions)

    def serve_request(
        self,
        request: State,
        service: RolloutService,
        task: Task,
        weights: Weights,
        rng: np.random.Generator,
    ) -> State:
        from rl_coach_lite.agents.evolution.generation import play_generation

        return play_generation(self, request, service, task, weights, rng)

    def learner(self, task: Task, rng: np.random.Generator) -> Learner:
        from rl_coach_lite.agents.evolution.learner import EvolutionLearner

        return EvolutionLearner(self, task, rng)
