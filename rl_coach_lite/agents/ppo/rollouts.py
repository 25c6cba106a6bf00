"""Turns transitions into what a stochastic policy and its critic learn from."""

import math
from typing import NamedTuple

import numpy as np

from rl_coach_lite.agents.ppo.config import StochasticAgent
from rl_coach_lite.core.protocols import Inputs, Task
from rl_coach_lite.core.transitions import End, Transitions
from rl_coach_lite.memories.returns import advantages
from rl_coach_lite.networks.forward import Forward

ROWS_PER_PASS = 256  # with images, whose convolutions take much memory


class Rollout(NamedTuple):
    inputs: Inputs
    mask: np.ndarray
    action: np.ndarray
    log_prob: np.ndarray
    sampled: np.ndarray  # 0 for heat-up and noise-free actions, which only the critic learns from
    advantage: np.ndarray
    value_target: np.ndarray
    restart: np.ndarray  # the row before is another attempt's
    policy_state: np.ndarray  # of each recurrent network, before the decision
    value_state: np.ndarray


def _rows(inputs: Inputs, rows: np.ndarray | slice) -> Inputs:
    return tuple(part[rows] for part in inputs)


def outputs_of(forward: Forward, inputs: Inputs, states: np.ndarray) -> np.ndarray:
    size = ROWS_PER_PASS if len(inputs) > 1 else len(states)
    parts = (slice(start, start + size) for start in range(0, len(states), size))
    return np.concatenate([forward.step(_rows(inputs, part), states[part])[0] for part in parts])


def unroll(
    forward: Forward, inputs: Inputs, restart: np.ndarray, first: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's outputs, and its state before and after. A row with `restart` starts from its
    row of `first`, and any other from the row above."""
    if not first.shape[1]:
        return outputs_of(forward, inputs, first), first, first
    before, after, found = first.copy(), np.empty_like(first), []
    rows, stops = np.flatnonzero(restart), np.append(restart[1:], True)
    while len(rows):
        outputs, after[rows] = forward.step(_rows(inputs, rows), before[rows])
        found.append((rows, outputs))
        rows = rows[~stops[rows]] + 1
        before[rows] = after[rows - 1]
    order, outputs = map(np.concatenate, zip(*found, strict=True))
    return outputs[order.argsort()], before, after


def make_rollout(
    config: StochasticAgent,
    task: Task,
    value: Forward,
    block: Transitions,
    carried: dict[int, np.ndarray],
) -> Rollout:
    """With generalised advantages (Schulman et al. 2016).

    `carried` holds the critic's state in each environment, and is brought up to date.
    """
    inputs, lasts = task.encode(block.observation, block.directive), block.breaks(End.ATTEMPT)
    restart, policy_state = np.roll(lasts, 1), np.nan_to_num(block.extras[:, 1:])
    first = np.zeros_like(policy_state)
    # Where the policy did not start afresh, its attempt began in an earlier rollout.
    for row in np.flatnonzero(restart & policy_state.any(1)):
        first[row] = carried.get(int(block.stream[row]), 0)
    values, value_state, after = unroll(value, inputs, restart, first)
    if config.recurrence:
        carried.update(zip(block.stream[lasts].tolist(), after[lasts], strict=True))
    next_values = outputs_of(value, task.encode(block.next_observation, block.directive), after)

    reward, discount = task.pay(block, config.discount)
    carry = np.where(lasts, 0, discount * config.gae_lambda)
    advantage = advantages(reward + discount * next_values[:, 0] - values[:, 0], carry)
    mask, log_prob = task.mask(block.observation), block.extras[:, 0]
    return Rollout(
        inputs,
        np.empty((block.size, 0), np.float32) if mask is None else mask,
        task.to_agent(block.action),
        np.nan_to_num(log_prob),
        np.isfinite(log_prob).astype(np.float32),
        advantage,
        advantage + values[:, 0],
        restart,
        policy_state,
        value_state,
    )


def shuffled(size: int, needed: int, sequence: int, rng: np.random.Generator) -> np.ndarray:
    """`needed` row numbers: whole epochs of sequences, cut to that length. The last sequence runs
    on into the first row, which is a restart."""
    starts = np.arange(0, size, sequence)
    epochs = np.tile(starts, (math.ceil(needed / sequence / len(starts)), 1))
    order = rng.permuted(epochs, axis=1).ravel()[: needed // sequence]
    return (order[:, None] + np.arange(sequence)).ravel() % size
