"""The acting side of the vine: short rollouts from forks, each with a given first action."""

from collections.abc import Sequence

import numpy as np

from rl_coach_lite.extending import (
    EpisodeStart,
    Inputs,
    NumpyNetwork,
    RolloutService,
    State,
    Task,
    discounted_return,
    draw_action_noise,
    sample_actions,
)


def play_branches(
    forks: Sequence[State],
    service: RolloutService,
    task: Task,
    *,
    policy: NumpyNetwork,
    log_std: np.ndarray,
    critic: NumpyNetwork,
    horizon: int,
    discount: float,
) -> np.ndarray:
    """Returns Q(s, a) for each of every fork's "actions". Equal "seeds" give equal noise."""
    starts = [EpisodeStart(seed, fork) for fork in forks for seed in fork["seeds"]]
    if not starts:
        return np.zeros(0)
    first_actions = np.concatenate([fork["actions"] for fork in forks])
    generators = [np.random.default_rng(start.seed) for start in starts]
    noise = np.stack([draw_action_noise(task.actions, horizon, rng) for rng in generators])

    def choose(
        branches: np.ndarray, decisions: np.ndarray, inputs: Inputs, mask: np.ndarray | None
    ) -> np.ndarray:
        outputs = _row_by_row(policy, inputs)
        sampled = sample_actions(outputs, log_std, task.actions, mask, noise[branches, decisions])
        return np.where(decisions[:, None] == 0, first_actions[branches], sampled)

    rollouts = service.play(starts, choose, decisions=horizon)
    returns, discounts = np.transpose(
        [discounted_return(task, rollout, discount) for rollout in rollouts]
    )
    last_observation = np.stack([rollout.next_observation[-1] for rollout in rollouts])
    last_directive = np.stack([rollout.directive[-1] for rollout in rollouts])
    last_values = _row_by_row(critic, task.encode(last_observation, last_directive))[:, 0]
    return returns + discounts * last_values


def _row_by_row(network: NumpyNetwork, inputs: Inputs) -> np.ndarray:
    """In a matrix product, a row's last bits depend on its place, and twin branches would part."""
    rows = zip(*(part[:, None] for part in inputs), strict=True)
    return np.concatenate([network(row) for row in rows])
