"""Behavior cloning (Pomerleau 1989): supervised learning of a demonstrator's actions."""

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from rl_coach_lite.extending import (
    Chunk,
    Decisions,
    Demonstrations,
    ImitatingAgent,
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


class BehaviorCloning(StochasticAgent, ImitatingAgent):
    """Learns to act as the demonstrations do. Its own episodes only show how well that goes.

    It has `ClippedPPO`'s networks and fits the critic too, so that PPO can go on from its weights.
    """

    demonstrations: Demonstrations
    """A Minari dataset's folder or id, or `ScriptedDemonstrations`. A new run reads it once."""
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

    def observe(self, block: Transitions) -> None:
        """Ignores the agent's own decisions."""

    def observe_demonstration(self, block: Transitions) -> None:
        """Keeps one demonstrated episode."""
        self._episodes.append(Chunk(block._asdict()))

    def update(self, steps: int, periods: int) -> dict[str, float]:
        block = Transitions.join([Transitions(**episode.data) for episode in self._episodes])
        return self.fit(self.make_batch(block), self.config.updates, steps, periods)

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
