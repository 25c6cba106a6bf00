"""Turns transitions into what a stochastic policy and its critic learn from."""

import math
from typing import NamedTuple

import numpy as np

from rl_coach_lite.agents.ppo.config import StochasticAgent
from rl_coach_lite.core.protocols import Inputs, Task
from rl_coach_lite.core.transitions import End, Transitions
from rl_coach_lite.memories.returns import advantages
from rl_coach_lite.networks.forward import Forward

ROWS_PER_PASS = 1024  # more would not stay in the processor's cache
IMAGES_PER_PASS = 256  # their convolutions take much memory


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

    def take(self, rows: np.ndarray) -> "Rollout":
        def taken(array: np.ndarray) -> np.ndarray:
            # NumPy would walk the rows even of an array without columns.
            return array.take(rows, 0) if array.size else np.empty((len(rows), 0), array.dtype)

        return Rollout(tuple(map(taken, self.inputs)), *map(taken, self[1:]))


def _rows(inputs: Inputs, rows: np.ndarray | slice) -> Inputs:
    return tuple(part[rows] for part in inputs)


def outputs_of(forward: Forward, inputs: Inputs, states: np.ndarray) -> np.ndarray:
    size = IMAGES_PER_PASS if len(inputs) > 1 else ROWS_PER_PASS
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
    sampled = np.isfinite(block.extras)
    restart, extras = np.append(True, lasts[:-1]), np.where(sampled, block.extras, 0)
    policy_state = extras[:, 1:]
    first = np.zeros_like(policy_state)
    # Where the policy did not start afresh, its attempt began in an earlier rollout.
    for row in np.flatnonzero(restart & policy_state.any(1)):
        first[row] = carried.get(int(block.stream[row]), 0)
    values, value_state, after = unroll(value, inputs, restart, first)
    if config.recurrence:
        carried.update(zip(block.stream[lasts].tolist(), after[lasts], strict=True))
    # Within an attempt, a row's next observation is that of the row below.
    next_values, ends = np.concatenate([values[1:], values[:1]]), np.flatnonzero(lasts)
    last_inputs = task.encode(block.next_observation[ends], block.directive[ends])
    next_values[ends] = outputs_of(value, last_inputs, after[ends])

    reward, discount = task.pay(block, config.discount)
    carry = np.where(lasts, 0, discount * config.gae_lambda)
    advantage = advantages(reward + discount * next_values[:, 0] - values[:, 0], carry)
    mask = task.mask(block.observation)
    return Rollout(
        inputs,
        np.empty((block.size, 0), np.float32) if mask is None else mask,
        task.to_agent(block.action),
        extras[:, 0],
        sampled[:, 0].astype(np.float32),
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
    epochs = starts[None].repeat(math.ceil(needed / sequence / len(starts)), 0)
    order = rng.permuted(epochs, axis=1, out=epochs).ravel()[: needed // sequence]
    return order if sequence == 1 else (order[:, None] + np.arange(sequence)).ravel() % size
