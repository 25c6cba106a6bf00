"""N-step Q-learning (Mnih et al. 2016, "Asynchronous methods for deep reinforcement learning")."""

import math

import numpy as np
from pydantic import PositiveInt

from rl_coach_lite.extending import (
    Decisions,
    End,
    Learner,
    QAgent,
    QLearner,
    ReplayBatch,
    State,
    Task,
    Transitions,
    generalized_advantages,
    mean_measures,
)


class NStepQ(QAgent):
    """N-step Q-learning (Mnih et al. 2016), which learns once from its latest decisions.

    It has no replay memory, so give it several environments, whose decisions differ. They are
    stepped together, not asynchronously, so that a run can be repeated.

    Example:
        ```python
        Preset(env=Env(source="CartPole-v1", count=16), agent=NStepQ(), steps=200_000)
        ```
    """

    n_step: PositiveInt = 5
    """Each environment's decisions are cut into pieces of at most this length. A target sums the
    rewards to its piece's end, and bootstraps there."""
    update_every: Decisions = Decisions(320)
    """The decisions that are collected for each update, which passes over them once."""
    double: bool = False
    """The online network chooses the next action, and the target network values it."""

    def learner(self, task: Task, rng: np.random.Generator) -> Learner:
        return NStepQLearner(self, task, rng)


class NStepQLearner(QLearner[NStepQ]):
    """Takes `QLearner`'s step on the decisions since its last update, and then drops them."""

    def __init__(self, config: NStepQ, task: Task, rng: np.random.Generator) -> None:
        super().__init__(config, task, rng)
        self._blocks: list[Transitions] = []

    def observe(self, block: Transitions) -> None:
        self._blocks.append(block)

    def update(self, steps: int, periods: int) -> dict[str, float]:
        block = Transitions.join(self._blocks)
        self._blocks = []
        reward, discount, last = self._returns(block)

        size = self.config.batch_size
        steps_per_period = math.ceil(self.config.update_every.count / size)
        count = self.steps_per_call(steps_per_period, 2 * size)
        # A compiled call has a fixed size, so a few rows may be left out or come twice.
        order = np.resize(self.rng.permutation(block.size), periods * steps_per_period * size)
        calls = []
        for rows in order.reshape(-1, count * size):
            batch = self._batch(
                block.take(rows), reward[rows], discount[rows], block.take(last[rows])
            )
            measures = self.run_steps(batch, count, self.settings(steps))
            calls.append({**measures, "td_error": np.abs(measures["td_error"])})
        return mean_measures(calls)

    def state(self) -> State:
        return {**super().state(), "blocks": list(self._blocks)}

    def restore(self, state: State) -> None:
        super().restore(state)
        self._blocks = [Transitions(*block) for block in state["blocks"]]

    def _returns(self, block: Transitions) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Returns each row's reward to its piece's end, the discount there, and that last row."""
        rows = np.arange(block.size)
        is_last = block.breaks(End.ATTEMPT)
        first = np.maximum.accumulate(np.where(np.roll(is_last, 1), rows, 0))
        is_last |= (rows - first + 1) % self.config.n_step == 0
        lasts = np.flatnonzero(is_last)

        # Both sums run backwards through each piece: R = r + d R'.
        reward, discount = self.task.pay(block, self.config.discount)
        decay = np.where(is_last, 0, discount)
        return (
            generalized_advantages(reward, decay),
            generalized_advantages(np.where(is_last, discount, 0), decay),
            lasts[np.searchsorted(lasts, rows)],
        )

    def _batch(
        self, first: Transitions, reward: np.ndarray, discount: np.ndarray, last: Transitions
    ) -> ReplayBatch:
        task = self.task
        no_mask = np.empty((first.size, 0), np.float32)
        next_mask = task.mask(last.next_observation)
        return ReplayBatch(
            inputs=task.encode(first.observation, first.directive),
            mask=no_mask,  # the step reads only the next one
            action=task.to_agent(first.action),
            reward=reward,
            discount=discount,
            next_inputs=task.encode(last.next_observation, last.directive),
            next_mask=no_mask if next_mask is None else next_mask,
            weight=np.ones(first.size, np.float32),
            noise=self.rng.standard_normal((first.size, self.noise_columns), np.float32),
        )
