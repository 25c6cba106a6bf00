"""The slot's side of rollout requests (see `agents/common/rollout_requests.py`)."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from rl_coach_lite.agents.common.rollout_requests import RolloutAgent
from rl_coach_lite.collection.forks import ForkSampler
from rl_coach_lite.collection.rollouts import SlotRollouts
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.jobs import Job, Result
from rl_coach_lite.core.seeding import derive
from rl_coach_lite.environments.batch import Batch, describe
from rl_coach_lite.environments.config import Env
from rl_coach_lite.environments.spec import Spec
from rl_coach_lite.environments.vector import VectorBatch
from rl_coach_lite.levels.config import Frozen, Level
from rl_coach_lite.levels.controllers import AgentController, Controller
from rl_coach_lite.levels.goal_needs import goal_needs
from rl_coach_lite.levels.lineup import level_learns


def requesting_agent(levels: Mapping[str, Level]) -> RolloutAgent | None:
    """The top level's agent, if its learner requests rollouts."""
    top = next(iter(levels.values()))
    if isinstance(top.agent, Frozen):
        return None
    agent = top.settled().agent
    if isinstance(agent, RolloutAgent) and agent.requests_rollouts:
        return agent
    return None


def check_environment(env: Env, levels: Mapping[str, Level], instance: int) -> Spec:
    """Describes the environment, and refuses one that cannot do what the preset needs of it."""
    spec = describe(env, instance, goal_needs(levels))
    if spec.players:
        _check_game_agents(levels, spec)
        return spec
    agent = requesting_agent(levels)
    if env.vector:
        if agent:
            raise InputError(f"{type(agent).__name__} starts single episodes: turn env.vector off.")
        _check_vector_goals(spec)
        VectorBatch(env, spec).close()
    if agent:
        agent.check_environment(env, instance)
    return spec


def _check_game_agents(levels: Mapping[str, Level], spec: Spec) -> None:
    """In a game, rollouts are whole games, and take the place of every ordinary round."""
    learners = [name for name, level in levels.items() if level_learns(level)]
    for name in learners:
        agent = requesting_agent({name: levels[name]})
        if agent is None:
            continue
        kind = type(agent).__name__
        if agent.has_ordinary_rounds:
            raise InputError(
                f"With these settings {kind} plays branches or models of one player's environment, "
                f"and {spec.name} has several players."
            )
        if learners != list(levels)[:1]:
            raise InputError(
                f"{kind} plays games of its own, so its policy must come first, and all other "
                "policies and levels must be Frozen or Scripted."
            )


def _check_vector_goals(spec: Spec) -> None:
    """A vector entry point has no single step's `info` to give to `compute_reward`."""
    contract = spec.goal_contract
    region = spec.goal_region
    if contract is None or region is None or region.is_ball:
        return
    if spec.goal_info or (contract.success_from and not contract.reports_success):
        raise InputError(
            f"The compute_reward of {spec.name} must see each single step: turn env.vector off."
        )


class RequestServer:
    """Does a slot's jobs that hold a rollout request, by lending the slot to the top agent."""

    def __init__(
        self, agent: RolloutAgent, env: Env, spec: Spec, new_batch: Callable[[], Batch]
    ) -> None:
        """`new_batch` builds a second set of the slot's environments."""
        self._agent = agent
        self._env = env
        self._spec = spec
        self._new_batch = new_batch
        self._branches: Batch | None = None

    def fork_sampler(self, job: Job) -> ForkSampler | None:
        """What takes the forks of an ordinary job, if the agent wants any."""
        if not self._agent.fork_every:
            return None
        return ForkSampler(self._agent.fork_every, derive(job.seed, "forks"))

    def serve(
        self, job: Job, batch: Batch, controllers: Sequence[Controller], rng: np.random.Generator
    ) -> Result:
        """The result of a job with a request. The controllers have the job's weights already."""
        top = controllers[0]
        assert job.question is not None and isinstance(top, AgentController)
        if self._agent.fork_every:
            # The episodes that were forked must stay where they are.
            if self._branches is None:
                self._branches = self._new_batch()
            batch = self._branches
        batch.seconds = 0.0
        service = SlotRollouts(self._env, self._spec, batch, controllers, rng)
        findings = self._agent.serve_request(job.question, service, top.task, job.weights[0], rng)
        return Result(
            steps=service.steps,
            transitions=[None] * len(controllers),
            episodes=service.episodes,
            findings=findings,
            simulated_steps=service.simulated_steps,
            environment_seconds=batch.seconds,
        )

    def close(self) -> None:
        """Closes the environments that it has built."""
        if self._branches is not None:
            self._branches.close()
