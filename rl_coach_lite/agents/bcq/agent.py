"""Discrete BCQ (Fujimoto et al. 2019, "Benchmarking batch deep reinforcement learning")."""

import math
from typing import Annotated

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from rl_coach_lite.extending import (
    ActionShape,
    Actor,
    Decision,
    Inputs,
    JointActions,
    Learner,
    Network,
    NetworkActor,
    NumpyNetwork,
    ReplayAgent,
    ReplayBatch,
    ReplayLearner,
    Schedule,
    Settings,
    Share,
    Task,
    Tensor,
    Weights,
    huber_loss,
    look_up,
    mask_scores,
    pick,
    td_target,
    tf,
    value_at,
)

MOST_ACTIONS = 4096
EXCLUDED = np.float32(-1e9)  # the score of an action that must not be chosen


class BCQ(ReplayAgent):
    """Discrete batch-constrained Q-learning (Fujimoto et al. 2019), for learning from logs.

    It is double DQN that considers only actions which the logs make likely, since nothing corrects
    the values of the others.

    Example:
        ```python
        coach.train(Preset(agent=BCQ(), steps=0, updates=20_000), data="pole.hdf5")
        ```
    """

    threshold: Annotated[float, Field(ge=0, lt=1)] = 0.3
    """An action counts if its cloned probability is above this share of the likeliest one's. 0 is
    double DQN, and near 1 is cloning."""
    logit_penalty: NonNegativeFloat = 0.01
    """The weight of the cloned logits' mean square in the loss."""
    epsilon: Share | Schedule = 0.05
    """The share of random actions, once it acts in an environment."""
    target_every: PositiveInt = 256
    """Updates between copies to the target network. A copy waits for its period's end."""
    max_gradient_norm: PositiveFloat | None = 10
    """Longer gradients are scaled down to this norm."""

    def misfit(self, actions: ActionShape) -> str | None:
        if actions.continuous:
            return "discrete actions"
        if math.prod(actions.choices) > MOST_ACTIONS:
            return f"at most {MOST_ACTIONS} combinations of discrete actions"
        return None

    def networks(self, task: Task) -> tuple[Network, Network]:
        """Describes the network of action values, and that of the logged actions' logits.

        Args:
            task: The level as its agent sees it.
        """
        outputs = math.prod(task.actions.choices)
        return self.network("q", task, outputs), self.network("behavior", task, outputs)

    def actor(self, task: Task) -> Actor:
        return BCQActor(self, task)

    def learner(self, task: Task, rng: np.random.Generator) -> Learner:
        return BCQLearner(self, task, rng)


class BCQActor(NetworkActor):
    """Takes the likely action of the highest value, or with probability epsilon any allowed one."""

    def __init__(self, config: BCQ, task: Task) -> None:
        q_network, self._behavior_network = config.networks(task)
        super().__init__(q_network)
        self._config = config
        self._actions = JointActions(task.actions.choices)

    def load(self, weights: Weights, steps: int) -> None:
        super().load(weights, steps)
        self._behavior = NumpyNetwork(self._behavior_network, weights)
        self._epsilon = value_at(self._config.epsilon, steps)

    def act(
        self,
        inputs: Inputs,
        mask: np.ndarray | None,
        state: np.ndarray,
        rng: np.random.Generator | None,
    ) -> Decision:
        logits = self._only_allowed(self._behavior(inputs), mask)
        relative_probability = np.exp(logits - logits.max(1, keepdims=True))
        is_likely = relative_probability > self._config.threshold
        scores = np.where(is_likely, self.forward(inputs), EXCLUDED)
        if rng is not None:
            explores = rng.random((len(scores), 1)) < self._epsilon
            scores = np.where(explores, self._only_allowed(rng.random(scores.shape), mask), scores)
        return Decision(look_up(self._actions.table, scores.argmax(1)))

    def _only_allowed(self, scores: np.ndarray, mask: np.ndarray | None) -> np.ndarray:
        if mask is None:
            return scores
        return np.where(mask[:, self._actions.mask_columns].min(2) > 0, scores, EXCLUDED)


class BCQLearner(ReplayLearner[BCQ]):
    """Clones the logged actions, and moves Q(s, a) to r + d Q_target(s', the best likely a')."""

    def __init__(self, config: BCQ, task: Task, rng: np.random.Generator) -> None:
        super().__init__(config, task, rng)
        q_network, behavior_network = config.networks(task)
        self.online = self.add_network(q_network, publish=True)
        self.behavior = self.add_network(behavior_network, publish=True)
        self.target = self.add_target(self.online, copy_every=config.target_every)
        self.optimizer = self.add_optimizer(
            self.online, self.behavior, max_gradient_norm=config.max_gradient_norm
        )
        self.actions = JointActions(task.actions.choices)
        self.bounds = task.value_range(config.discount)

    def settings(self, steps: int) -> dict[str, float]:
        return {**super().settings(steps), "epsilon": value_at(self.config.epsilon, steps)}

    def step(self, batch: ReplayBatch, settings: Settings) -> dict[str, Tensor]:
        next_allowed = self.actions.allowed(batch.next_mask)
        next_logits = mask_scores(self.behavior(batch.next_inputs), next_allowed)
        relative_probability = tf.exp(next_logits - tf.reduce_max(next_logits, 1, keepdims=True))
        is_likely = tf.cast(relative_probability > self.config.threshold, tf.float32)
        next_action = tf.argmax(mask_scores(self.online(batch.next_inputs), is_likely), 1)
        next_q = pick(self.target(batch.next_inputs), next_action)
        target = td_target(batch.reward, batch.discount, next_q, self.bounds)

        action = self.actions.index(batch.action)
        with tf.GradientTape() as tape:
            q_value = pick(self.online(batch.inputs), action)
            td_error = q_value - target
            value_loss = tf.reduce_mean(batch.weight * huber_loss(td_error))
            logits = self.behavior(batch.inputs)
            log_probs = tf.nn.log_softmax(mask_scores(logits, self.actions.allowed(batch.mask)))
            cloning_loss = -tf.reduce_mean(batch.weight * pick(log_probs, action))
            penalty = self.config.logit_penalty * tf.reduce_mean(tf.square(logits))
            loss = value_loss + cloning_loss + penalty
        self.optimizer.minimize(tape, loss, settings["learning_rate"])
        return {
            "value_loss": value_loss,
            "policy_loss": cloning_loss,
            "q_value": tf.reduce_mean(q_value),
            "epsilon": settings["epsilon"],
            "td_error": td_error,
        }
