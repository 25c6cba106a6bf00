"""Behavior cloning (Pomerleau 1989): supervised learning of a demonstrator's actions."""

import math

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from rl_coach_lite.extending import (
    Chunk,
    DataRound,
    Dataset,
    Decisions,
    ImitatingAgent,
    InputError,
    Learner,
    PolicyBatch,
    Schedule,
    Settings,
    State,
    Steps,
    StochasticAgent,
    StochasticLearner,
    Task,
    Tensor,
    Transitions,
    Workload,
    tf,
)

SEGMENT = 8  # logged decisions that are drawn together, so that the critic's targets look ahead


class BehaviorCloning(StochasticAgent, ImitatingAgent):
    """Learns to act as the demonstrations or the logged data do. Its own episodes teach it nothing.

    It has `ClippedPPO`'s networks and fits the critic too, so that PPO can go on from its weights.
    """

    update_every: Steps | Decisions = Steps(1000)
    """The period of learning."""
    updates: PositiveInt = 250
    """Gradient steps in each period."""
    learning_rate: PositiveFloat | Schedule = 1e-3
    """Adam's step size."""
    max_gradient_norm: PositiveFloat | None = None
    """Longer gradients are scaled down to this norm."""
    log_std: float = -1
    """Not learned, or a steady demonstrator would leave PPO nothing to explore with."""

    def memory_needs(self, task: Task, workload: Workload) -> dict[str, int]:
        """Adds the order of the rows in a period's minibatches. See `Agent.memory_needs`.

        Args:
            task: The level as its agent sees it.
            workload: The size of the run.
        """
        order_bytes = self.updates * self.batch_size * np.dtype(int).itemsize
        return {**super().memory_needs(task, workload), "updates": order_bytes}

    def learner(self, task: Task, rng: np.random.Generator) -> Learner:
        return CloningLearner(self, task, rng)


class CloningLearner(StochasticLearner[BehaviorCloning]):
    """Maximizes the log probability of the demonstrated actions."""

    learns_std = False

    def __init__(self, config: BehaviorCloning, task: Task, rng: np.random.Generator) -> None:
        super().__init__(config, task, rng)
        self._episodes: list[Chunk] = []  # as chunks, which checkpoints store only once
        self._data: Dataset | None = None

    def observe(self, block: Transitions) -> None:
        """Ignores the agent's own decisions."""

    def observe_demonstration(self, block: Transitions) -> None:
        """Keeps one demonstrated episode."""
        self._episodes.append(Chunk(block._asdict()))

    def use_data(self, data: Dataset) -> None:
        """Clones the run's logs, beside any demonstrations."""
        self._data = data

    def learn_from_data(self, data_round: DataRound) -> dict[str, float]:
        """Calls `update` for the periods that are due."""
        periods = data_round.periods(self.config.updates)
        return self.update(0, periods) if periods else {}

    def update(self, steps: int, periods: int) -> dict[str, float]:
        blocks = [Transitions(**episode.data) for episode in self._episodes]
        if self._data:
            blocks.append(self._draw_segments(self._data, periods))
        if not blocks:
            raise InputError("BehaviorCloning needs the setting 'demonstrations', or --data.")
        batch = self.make_batch(Transitions.join(blocks))
        return self.fit(batch, self.config.updates, steps, periods)

    def _draw_segments(self, data: Dataset, periods: int) -> Transitions:
        """As many logged decisions as the periods learn from, in runs of consecutive ones."""
        config = self.config
        length = SEGMENT * config.sequence_length
        count = math.ceil(periods * config.updates * config.batch_size / length)
        # A run that crosses into the next episode, or wraps round, keeps the draw even.
        steps = self.rng.integers(data.steps, size=(count, 1))
        steps = (steps + np.arange(length) * self.task.logged_steps) % data.steps
        return self.task.logged(data, data.row_of_step(steps.ravel()), self.rng)

    def step(self, batch: PolicyBatch, settings: Settings) -> dict[str, Tensor]:
        with tf.GradientTape() as tape:
            log_prob, entropy = self.evaluate_actions(batch)
            policy_loss = -tf.reduce_mean(log_prob)
            value_loss = self.value_loss(batch)
            loss = policy_loss + self.config.value_weight * value_loss
        self.optimizer.minimize(tape, loss, settings["learning_rate"])
        return {"value_loss": value_loss, "policy_loss": policy_loss, "entropy": entropy}

    def state(self) -> State:
        return {**super().state(), "episodes": list(self._episodes)}

    def restore(self, state: State) -> None:
        super().restore(state)
        self._episodes = state["episodes"]
