"""Plays many perturbed copies of one dense policy as a batch."""

import numpy as np

from rl_coach_lite.extending import (
    EpisodeStart,
    Inputs,
    Network,
    RolloutService,
    Task,
    Transitions,
    WeightLayout,
    Weights,
    greedy_actions,
)


def layout_of(network: Network, weights: Weights) -> WeightLayout:
    """Returns the layout of a network's own weights, among others that `weights` may hold."""
    return WeightLayout({name: weights[name] for name in network.weight_names})


def play_policies(
    service: RolloutService,
    task: Task,
    network: Network,
    stacked_weights: Weights,
    action_noise: np.ndarray,
    seeds: np.ndarray,
    rng: np.random.Generator,
) -> list[Transitions]:
    """Plays one episode with each of several policies.

    Args:
        service: Plays the episodes.
        task: The level as its agent sees it.
        network: The dense network that all the policies have.
        stacked_weights: Its weights, with a first axis over the policies.
        action_noise: For each policy, the standard deviation of the noise on its outputs.
        seeds: For each policy, the seed of its episode.
        rng: Draws that noise.
    """

    def choose(
        policies: np.ndarray, decisions: np.ndarray, inputs: Inputs, mask: np.ndarray | None
    ) -> np.ndarray:
        outputs = _forward_each(network, stacked_weights, policies, inputs[0])
        outputs += action_noise[policies, None] * rng.standard_normal(outputs.shape, np.float32)
        return greedy_actions(outputs, task.actions, mask)

    return service.play([EpisodeStart(seed) for seed in seeds.tolist()], choose)


def _forward_each(
    network: Network, stacked_weights: Weights, policies: np.ndarray, x: np.ndarray
) -> np.ndarray:
    """Takes row i of `x` through the weights of policy `policies[i]`."""
    for depth in range(len(network.hidden) + 1):
        kernel = stacked_weights[f"{network.name}/dense{depth}/kernel"][policies]
        bias = stacked_weights[f"{network.name}/dense{depth}/bias"][policies]
        x = np.matmul(x[:, None], kernel)[:, 0] + bias
        if depth < len(network.hidden):
            x = np.tanh(x) if network.activation == "tanh" else np.maximum(x, 0)
    return x
