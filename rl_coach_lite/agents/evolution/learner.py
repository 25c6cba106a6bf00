from collections.abc import Sequence

import numpy as np

from rl_coach_lite.agents.common.optimizers import Adam
from rl_coach_lite.agents.evolution.config import EvolutionStrategies
from rl_coach_lite.agents.evolution.generation import flat_of
from rl_coach_lite.agents.evolution.noise import noise_table
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.jobs import Result, Weights
from rl_coach_lite.core.protocols import Saver, State, Task
from rl_coach_lite.core.schedules import value_at
from rl_coach_lite.core.transitions import Transitions
from rl_coach_lite.networks.network import Network
from rl_coach_lite.networks.numpy_network import NumpyNetwork

LEAST_NOISE = 1e-8  # stands for none, which has no logarithm


def centred_ranks(values: np.ndarray) -> np.ndarray:
    """From -0.5 for the lowest to 0.5 for the highest. Equal values share their mean rank."""
    ordered = np.sort(values, axis=None)
    ranks = (ordered.searchsorted(values) + ordered.searchsorted(values, "right") - 1) / 2
    return ranks / (values.size - 1) - 0.5


class _Policy:
    """The saver of the weights."""

    def __init__(self, network: Network, weights: Weights) -> None:
        self._network, self.weights, self.flat = network, weights, flat_of(network, weights)

    def state(self) -> State:
        return self.weights

    def restore(self, state: State) -> None:
        NumpyNetwork(self._network, state)  # refuses other shapes
        self.weights = self.weights | {name: state[name] for name in self.flat.shapes}


class EvolutionLearner:
    """It needs no gradients of the network, so it does without TensorFlow."""

    mid_update = False

    def __init__(self, config: EvolutionStrategies, task: Task, rng: np.random.Generator) -> None:
        network, self._config = config.policy_network(task), config
        weights, spread = network.initial(rng), max(config.action_noise, LEAST_NOISE)
        weights["policy/log_std"] = np.full(task.actions.continuous, np.log(spread), np.float32)
        self._policy = _Policy(network, weights)
        self._flat = self._policy.flat
        if self._flat.size > config.table_size // 2:
            raise InputError(f"table_size must be at least twice the {self._flat.size} weights.")
        self.networks: Saver = self._policy
        self._table, self._adam, self.updates = noise_table(config.table_size), Adam(), 0

    @property
    def weights(self) -> Weights:
        return self._policy.weights

    def observe_below(self, block: Transitions) -> None:
        pass

    observe = observe_below

    def update(self, steps: int, periods: int) -> dict[str, float]:
        return {}

    def request_rollouts(self, slots: int) -> list[State]:
        return [{"table": self._table.sha256}] * slots

    def receive_results(self, results: Sequence[Result], steps: int) -> dict[str, float]:
        findings = [result.findings for result in results if result.findings]
        if not findings:  # a round of heat-up
            return {}
        indices, returns, unperturbed = (
            np.concatenate([found[name] for found in findings])
            for name in ("indices", "returns", "unperturbed")
        )
        config, ranks, position = (
            self._config,
            centred_ranks(returns),
            self._flat.vector(self.weights),
        )
        gradient = (ranks[:, 0] - ranks[:, 1]) @ self._table.slices(indices, position.size)
        direction = self._adam.adapt(gradient / returns.size - config.weight_decay * position)
        position += value_at(config.learning_rate, steps) * direction
        self._policy.weights = self.weights | self._flat.weights(position)
        self.updates += 1
        measures = {"perturbed_return": float(returns.mean())}
        if unperturbed.size:
            measures["unperturbed_return"] = float(unperturbed.mean())
        return measures

    def state(self) -> State:
        return {"updates": self.updates, "adam": self._adam.state()}

    def restore(self, state: State) -> None:
        self.updates = state["updates"]
        self._adam.restore(state["adam"])
