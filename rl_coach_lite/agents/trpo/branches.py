"""The acting side of the vine: short runs from forks, each with a given first action."""

from collections.abc import Sequence

import numpy as np

from rl_coach_lite.agents.common.rollout_requests import RolloutService, discounted
from rl_coach_lite.core.jobs import Weights
from rl_coach_lite.core.protocols import Inputs, State, Task
from rl_coach_lite.core.transitions import Transitions
from rl_coach_lite.environments.batch import EpisodeStart
from rl_coach_lite.exploration.distribution import draw_noise, sample
from rl_coach_lite.networks.network import Network
from rl_coach_lite.networks.numpy_network import NumpyNetwork


def play_branches(
    forks: Sequence[State],
    service: RolloutService,
    task: Task,
    networks: tuple[Network, Network],
    weights: Weights,
    horizon: int,
    discount: float,
) -> np.ndarray:
    """The value of each of every fork's `actions`. Branches with equal `seeds` get equal noise."""
    starts = [EpisodeStart(seed, fork) for fork in forks for seed in fork["seeds"]]
    if not starts:
        return np.zeros(0)
    policy, value = (NumpyNetwork(network, weights) for network in networks)
    first = np.concatenate([fork["actions"] for fork in forks])
    generators = (np.random.default_rng(start.seed) for start in starts)
    noise = np.stack([draw_noise(task.actions, horizon, rng) for rng in generators])

    def override(
        runs: np.ndarray, made: np.ndarray, inputs: Inputs, mask: np.ndarray | None
    ) -> np.ndarray:
        log_std = weights["policy/log_std"]
        action = sample(_row_by_row(policy, inputs), log_std, task.actions, mask, noise[runs, made])
        return np.where(made[:, None] == 0, first[runs], action)

    runs = service.play(starts, override, decisions=horizon)
    returns, discounts = np.transpose([discounted(task, run, discount) for run in runs])
    ends = [run.take(slice(-1, None)) for run in runs]
    last = Transitions(*map(np.concatenate, zip(*ends, strict=True)))
    rest = _row_by_row(value, task.encode(last.next_observation, last.directive))[:, 0]
    return returns + discounts * rest


def _row_by_row(forward: NumpyNetwork, inputs: Inputs) -> np.ndarray:
    """In a matrix product, a row's last bits depend on its place, and twin branches would part."""
    rows = zip(*(part[:, None] for part in inputs), strict=True)
    return np.concatenate([forward(row) for row in rows])
