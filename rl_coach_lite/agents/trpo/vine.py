"""TRPO on the vine (Schulman et al. 2015, "Trust region policy optimization", section 5.2).

Trunks are ordinary episodes, in which the environment is forked now and then. Branches are short
rollouts from those forks, each with another first action.
"""

import logging
from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import Field, PositiveInt

from rl_coach_lite.agents.trpo.agent import TRPO, TRPOLearner
from rl_coach_lite.agents.trpo.branches import play_branches
from rl_coach_lite.extending import (
    Env,
    FixedOnResume,
    Learner,
    NumpyNetwork,
    Objective,
    PolicySamples,
    Result,
    RolloutAgent,
    RolloutService,
    SnapshotError,
    State,
    Task,
    Weights,
    check_exact_snapshots,
    draw_action_noise,
    sample_actions,
)

log = logging.getLogger(__name__)


class VineTRPO(TRPO, RolloutAgent):
    """TRPO that compares actions by trying several from one state (Schulman et al. 2015).

    It needs exact snapshots. Its ordinary episodes, the trunks, teach the critic.
    """

    states: PositiveInt = 64
    """About so many of each `update_every` decisions on the trunks are branched from."""
    branches: Annotated[int, Field(ge=2), FixedOnResume("stored forks may have their actions")] = 4
    """Actions tried in each state. A `Discrete` space with no more than these has all tried."""
    horizon: PositiveInt = 20
    """Decisions in a branch. The critic's value stands for the rest."""
    common_noise: bool = True
    """The branches of a state share the environment's and the policy's random numbers."""

    @property
    def fork_every(self) -> int:
        return max(self.update_every.count // self.states, 1)

    def check_environment(self, env: Env, instance: int) -> None:
        check_exact_snapshots(env, instance, "VineTRPO")

    def serve_request(
        self,
        request: State,
        service: RolloutService,
        task: Task,
        weights: Weights,
        rng: np.random.Generator,
    ) -> State:
        try:
            values = play_branches(
                request["forks"],
                service,
                task,
                policy=NumpyNetwork(self.policy_network(task), weights),
                log_std=weights["policy/log_std"],
                critic=NumpyNetwork(self.value_network(task), weights),
                horizon=self.horizon,
                discount=self.discount,
            )
        except SnapshotError as error:  # only the learner knows whether that is to be expected
            return {"error": str(error)}
        return {"values": values}

    def learner(self, task: Task, rng: np.random.Generator) -> Learner:
        return VineLearner(self, task, rng)


def vine_objective(values: np.ndarray, log_proposal: np.ndarray) -> Objective:
    """Returns the mean over states of sum(w Q) / sum(w), where w = p(a) / proposal(a).

    The arrays are [states, actions]. With all actions and a flat proposal, that is sum(p(a) Q).
    """

    def objective(log_prob: np.ndarray) -> tuple[float, np.ndarray]:
        log_weights = log_prob.reshape(values.shape) - log_proposal
        shares = np.exp(log_weights - np.logaddexp.reduce(log_weights, 1, keepdims=True))
        state_values = (shares * values).sum(1, keepdims=True)
        derivatives = (shares * (values - state_values)).ravel() / len(values)
        return float(state_values.mean()), derivatives

    return objective


class VineLearner(TRPOLearner):
    """An update takes rounds of trunks, which bring forks, and then one round of branches."""

    config: VineTRPO

    def __init__(self, config: VineTRPO, task: Task, rng: np.random.Generator) -> None:
        super().__init__(config, task, rng)
        self.mid_update = False  # the next round plays branches
        self._forks: list[State] = []
        self._forks_are_restored = False
        choices = task.actions.choices
        is_one_choice = not task.actions.continuous and len(choices) == 1
        self._tries_all = is_one_choice and choices[0] <= config.branches
        self._branches = choices[0] if self._tries_all else config.branches

    def update(self, steps: int, periods: int) -> dict[str, float]:
        """Fits the critic on the trunks. The policy moves when the branches come back."""
        self.mid_update = bool(self._forks)
        return self.fit_epochs(self.make_batch(self.take_transitions()), steps, periods)

    def request_rollouts(self, slots: int) -> list[State] | None:
        """Gives each fork its first actions and seeds, and shares the forks out among the slots."""
        if not self.mid_update:
            return None
        states = self._branch_states()
        actions = self._first_actions(states).reshape(len(self._forks), self._branches, -1)
        seeds = self.rng.integers(2**62, size=(len(self._forks), self._branches))
        if self.config.common_noise:
            seeds[:] = seeds[:, :1]
        played = self._played(states.mask)
        requests = []
        for index, fork in enumerate(self._forks):
            fork["actions"] = actions[index]
            own = played[index]
            requests.append(
                {**fork, "actions": actions[index, own], "seeds": seeds[index, own].tolist()}
            )
        shares = np.array_split(np.arange(len(requests)), slots)
        return [{"forks": [requests[index] for index in share]} for share in shares]

    def receive_results(self, results: Sequence[Result], steps: int) -> dict[str, float]:
        """Keeps the forks of a round of trunks, or improves the policy on a round of branches."""
        findings = [result.findings or {} for result in results]
        if not self.mid_update:
            self._forks += [fork for found in findings for fork in found["forks"]]
            return {}
        errors = [found["error"] for found in findings if "error" in found]
        if not errors:
            measures = self._improve_policy_on(np.concatenate([f["values"] for f in findings]))
        elif self._forks_are_restored:
            log.warning("One update is left out, as the stored forks no longer fit: %s", errors[0])
            measures = {}
        else:
            raise SnapshotError(errors[0])
        self.mid_update = False
        self._forks = []
        self._forks_are_restored = False
        return measures

    def state(self) -> State:
        return {**super().state(), "forks": list(self._forks), "mid_update": self.mid_update}

    def restore(self, state: State) -> None:
        super().restore(state)
        self.mid_update = state["mid_update"]
        self._forks = state["forks"]
        self._forks_are_restored = bool(self._forks)

    def _improve_policy_on(self, branch_values: np.ndarray) -> dict[str, float]:
        actions = np.concatenate([fork["actions"] for fork in self._forks])
        samples = self._branch_states()._replace(action=actions)
        played = self._played(samples.mask)
        values = np.zeros(played.shape)
        values[played] = branch_values
        if self._tries_all:
            log_proposal = np.zeros(played.shape)
        else:
            log_proposal = self.distribution(samples).log_prob(actions).reshape(played.shape)
        return self.improve_policy(samples, vine_objective(values, log_proposal))

    def _branch_states(self) -> PolicySamples:
        """A row for each branch, still without its action."""
        observation = np.repeat([fork["observation"] for fork in self._forks], self._branches, 0)
        inputs = self.task.encode(observation, self.task.directive_at(observation))
        mask = self.task.mask(observation)
        no_columns = np.zeros((len(observation), 0), np.float32)
        return PolicySamples(inputs, no_columns if mask is None else mask, no_columns)

    def _first_actions(self, states: PolicySamples) -> np.ndarray:
        """A row for each branch: every choice in turn, or else a sample from the policy."""
        if self._tries_all:
            return np.tile(np.arange(self._branches, dtype=np.float32), len(self._forks))[:, None]
        outputs = NumpyNetwork(self.policy.network, self.weights).predict(states.inputs)
        noise = draw_action_noise(self.task.actions, len(outputs), self.rng)
        mask = states.mask if states.mask.size else None
        log_std = self.weights["policy/log_std"]
        return sample_actions(outputs, log_std, self.task.actions, mask, noise)

    def _played(self, mask: np.ndarray) -> np.ndarray:
        """Of shape [forks, branches]: True except where the first action is forbidden."""
        if self._tries_all and mask.size:
            return mask[:: self._branches] > 0
        return np.ones((len(self._forks), self._branches), bool)
