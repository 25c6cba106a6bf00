"""Turns transitions into what a stochastic policy and its critic learn from."""

import math
from typing import NamedTuple

import numpy as np

from rl_coach_lite.agents.common.stochastic_agent import StochasticAgent
from rl_coach_lite.core.protocols import Inputs, Task
from rl_coach_lite.core.transitions import End, Transitions
from rl_coach_lite.memories.returns import generalized_advantages
from rl_coach_lite.networks.numpy_network import NumpyNetwork


class PolicyBatch(NamedTuple):
    """Decisions of a stochastic policy with their advantages, a row for each."""

    inputs: Inputs
    """What the networks take: the vectors, then any images."""
    mask: np.ndarray
    """1 for each allowed choice. It has no columns if the environment has no mask."""
    action: np.ndarray
    """As the agent emitted it."""
    log_prob: np.ndarray
    """Of the action, under the policy that took it."""
    sampled: np.ndarray
    """1 if the policy drew the action. 0 marks heat-up and noise-free actions."""
    advantage: np.ndarray
    """The generalized advantage estimate."""
    value_target: np.ndarray
    """The advantage plus the critic's value."""
    restart: np.ndarray
    """True where the row does not continue the one above."""
    policy_state: np.ndarray
    """A recurrent policy's state before the decision."""
    value_state: np.ndarray
    """A recurrent critic's state before the decision."""

    def take(self, rows: np.ndarray) -> "PolicyBatch":
        """Returns some of the rows.

        Args:
            rows: Their numbers.
        """

        def taken(array: np.ndarray) -> np.ndarray:
            if array.ndim > 2:
                return array[rows]  # `take` would first copy all the images into another order
            # NumPy would walk the rows even of an array without columns.
            return array.take(rows, 0) if array.size else np.empty((len(rows), 0), array.dtype)

        inputs, *columns = self
        return PolicyBatch(tuple(map(taken, inputs)), *map(taken, columns))


class Unrolled(NamedTuple):
    """A network's pass along consecutive decisions."""

    outputs: np.ndarray
    state_before: np.ndarray
    state_after: np.ndarray


def unroll(
    network: NumpyNetwork, inputs: Inputs, restart: np.ndarray, first_state: np.ndarray
) -> Unrolled:
    """Runs a network that may be recurrent along consecutive decisions.

    A row with `restart` starts from its row of `first_state`, and any other from the row above.
    """
    if not first_state.shape[1]:
        return Unrolled(network.predict(inputs), first_state, first_state)
    before = first_state.copy()
    after = np.empty_like(first_state)
    is_last = np.append(restart[1:], True)
    visited = []
    outputs = []
    # All the sequences advance together, one decision at a time.
    rows = np.flatnonzero(restart)
    while len(rows):
        output, after[rows] = network.step(tuple(part[rows] for part in inputs), before[rows])
        visited.append(rows)
        outputs.append(output)
        rows = rows[~is_last[rows]] + 1
        before[rows] = after[rows - 1]
    order = np.concatenate(visited).argsort()
    return Unrolled(np.concatenate(outputs)[order], before, after)


def make_policy_batch(
    config: StochasticAgent,
    task: Task,
    critic: NumpyNetwork,
    block: Transitions,
    critic_states: dict[int, np.ndarray],
) -> PolicyBatch:
    """Works out generalized advantages (Schulman et al. 2016) for a block of transitions.

    `critic_states` holds a recurrent critic's state in each environment, and is brought up to date.
    """
    inputs = task.encode(block.observation, block.directive)
    is_last = block.breaks(End.ATTEMPT)
    restart = np.append(True, is_last[:-1])
    recorded = np.isfinite(block.extras)
    extras = np.where(recorded, block.extras, 0)
    policy_state = extras[:, 1:]

    # Where the policy did not start from zeros, its episode began in an earlier block.
    first_state = np.zeros_like(policy_state)
    for row in np.flatnonzero(restart & policy_state.any(1)):
        first_state[row] = critic_states.get(int(block.stream[row]), 0)
    values, state_before, state_after = unroll(critic, inputs, restart, first_state)
    if config.recurrence:
        critic_states.update(zip(block.stream[is_last].tolist(), state_after[is_last], strict=True))

    # Within an episode, a row's next observation is that of the row below.
    next_values = np.concatenate([values[1:], values[:1]])
    lasts = np.flatnonzero(is_last)
    last_inputs = task.encode(block.next_observation[lasts], block.directive[lasts])
    next_values[lasts] = critic.predict(last_inputs, state_after[lasts])

    reward, discount = task.pay(block, config.discount)
    td_errors = reward + discount * next_values[:, 0] - values[:, 0]
    decay = np.where(is_last, 0, discount * config.gae_lambda)
    advantage = generalized_advantages(td_errors, decay)
    mask = task.mask(block.observation)
    return PolicyBatch(
        inputs=inputs,
        mask=np.empty((block.size, 0), np.float32) if mask is None else mask,
        action=task.to_agent(block.action),
        log_prob=extras[:, 0],
        sampled=recorded[:, 0].astype(np.float32),
        advantage=advantage,
        value_target=advantage + values[:, 0],
        restart=restart,
        policy_state=policy_state,
        value_state=state_before,
    )


def shuffled_rows(size: int, needed: int, sequence: int, rng: np.random.Generator) -> np.ndarray:
    """Returns `needed` row numbers below `size`: shuffled epochs of sequences, cut to that length.

    The last sequence runs on into the first row, which is a restart.
    """
    starts = np.arange(0, size, sequence)
    epochs = starts[None].repeat(math.ceil(needed / sequence / len(starts)), 0)
    order = rng.permuted(epochs, axis=1, out=epochs).ravel()[: needed // sequence]
    if sequence == 1:
        return order
    return (order[:, None] + np.arange(sequence)).ravel() % size
