"""The acting side of evolution strategies: one job's perturbations, played as a batch."""

import time

import numpy as np

from rl_coach_lite.agents.common.rollout_requests import (
    STATISTICS,
    RolloutService,
    as_streams,
    discounted,
)
from rl_coach_lite.agents.evolution.config import EvolutionStrategies
from rl_coach_lite.agents.evolution.noise import noise_table
from rl_coach_lite.core.errors import CoachError
from rl_coach_lite.core.jobs import Weights
from rl_coach_lite.core.protocols import Inputs, State, Task
from rl_coach_lite.core.seeding import EVALUATION_SEEDS
from rl_coach_lite.core.transitions import Transitions
from rl_coach_lite.environments.batch import EpisodeStart
from rl_coach_lite.exploration.distribution import best
from rl_coach_lite.networks.flat import Flat
from rl_coach_lite.networks.network import Network


def flat_of(network: Network, weights: Weights) -> Flat:
    names = (f"{layer.name}/{part}" for layer in network.layers for part in layer.shapes)
    return Flat({name: weights[name] for name in names})


def forward_each(network: Network, weights: Weights, runs: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Row i goes through the dense network whose weights are at runs[i] of the stacked ones."""
    for layer in network.trunk:
        kernel, bias = (weights[f"{layer.name}/{part}"][runs] for part in ("kernel", "bias"))
        x = np.matmul(x[:, None], kernel)[:, 0] + bias
        if layer is not network.trunk[-1]:
            x = np.tanh(x) if network.activation == "tanh" else np.maximum(x, 0)
    return x


def play_generation(
    config: EvolutionStrategies,
    request: State,
    service: RolloutService,
    task: Task,
    weights: Weights,
    rng: np.random.Generator,
) -> State:
    """Finds each pair's index, returns and lengths, and the returns without noise."""
    table, network = noise_table(config.table_size), config.policy_network(task)
    if table.sha256 != request["table"]:
        raise CoachError(
            f"The noise in {table.path} differs from the trainer's. Give both the same NumPy "
            "release, and delete that file on both machines."
        )
    flat, deadline = flat_of(network, weights), time.monotonic() + (config.min_task_runtime or 0)
    centre, paired = flat.vector(weights), 2 * config.pairs

    def play(indices: np.ndarray) -> list[Transitions]:
        noise = config.noise_std * table.slices(indices, flat.size)
        plain = np.zeros((rng.binomial(config.pairs, config.eval_prob), flat.size))
        offsets = np.vstack([np.stack([noise, -noise], 1).reshape(paired, -1), plain])
        stacked = flat.weights(centre + offsets)
        spread = np.float32(config.action_noise) * (np.arange(len(offsets)) < paired)[:, None]
        seeds = rng.integers(EVALUATION_SEEDS, size=len(offsets))
        seeds[1:paired:2] = seeds[:paired:2]  # the two of a pair meet the same episode

        def override(
            runs: np.ndarray, made: np.ndarray, inputs: Inputs, mask: np.ndarray | None
        ) -> np.ndarray:
            outputs = forward_each(network, stacked, runs, inputs[0])
            outputs += spread[runs] * rng.standard_normal(outputs.shape, np.float32)
            return best(outputs, task.actions, mask)

        return service.play([EpisodeStart(seed) for seed in seeds.tolist()], override)

    indices: list[int] = []
    scores: list[tuple[float, int]] = []
    unperturbed: list[float] = []
    measured: list[Transitions] = []
    while not indices or time.monotonic() < deadline:
        drawn = rng.integers(config.table_size - flat.size + 1, size=config.pairs)
        runs = play(drawn)
        returns = [discounted(task, run, config.discount)[0] for run in runs]
        indices += drawn.tolist()
        scores += zip(returns, (run.size for run in runs[:paired]), strict=False)
        unperturbed += returns[paired:]
        measured += [run for run in runs[:paired] if rng.random() < config.filter_update_prob]
    paired_returns, lengths = np.transpose(scores).reshape(2, -1, 2)
    return {
        "indices": np.array(indices),
        "returns": paired_returns,
        "lengths": lengths.astype(int),
        "unperturbed": np.array(unperturbed),
        STATISTICS: service.measure(as_streams(measured)) if measured else {},
    }
