"""Deep Q-learning (Mnih et al. 2015, "Human-level control through deep reinforcement learning")."""

import math
from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from rl_coach_lite.extending import (
    ActionShape,
    Actor,
    EpsilonGreedyActor,
    FixedOnResume,
    JointActions,
    KerasNetwork,
    Learner,
    Linear,
    Network,
    ReplayAgent,
    ReplayBatch,
    ReplayLearner,
    Schedule,
    Settings,
    Share,
    Task,
    Tensor,
    huber_loss,
    mask_scores,
    pick,
    td_target,
    tf,
)

MOST_ACTIONS = 4096


class DQN(ReplayAgent):
    """Deep Q-learning (Mnih et al. 2015), over every combination of discrete entries."""

    batch_size: PositiveInt = 64
    """Transitions in each gradient step."""
    epsilon: Share | Schedule = Linear(start=1, end=0.05, steps=10_000)
    """The share of random actions."""
    double: bool = True
    """The online network chooses the next action, and the target network values it (van Hasselt et
    al. 2016)."""
    dueling: Annotated[bool, FixedOnResume("it shapes the stored networks")] = False
    """The network gives the state's value and each action's advantage (Wang et al. 2016)."""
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

    def q_network(self, task: Task) -> Network:
        """Describes the network. If it is dueling, its last output is the state's value."""
        outputs = math.prod(task.actions.choices)
        if self.dueling:
            outputs += 1
        return self.network("q", task, outputs)

    def actor(self, task: Task) -> Actor:
        # A dueling network's value shifts every action alike, so the actor can leave it out.
        return EpsilonGreedyActor(self.q_network(task), task.actions.choices, self.epsilon)

    def learner(self, task: Task, rng: np.random.Generator) -> Learner:
        return DQNLearner(self, task, rng)


class DQNLearner(ReplayLearner[DQN]):
    """Moves Q(s, a) towards r + d Q_target(s', a'), for the best allowed a'."""

    def __init__(self, config: DQN, task: Task, rng: np.random.Generator) -> None:
        super().__init__(config, task, rng)
        self.online = self.add_network(config.q_network(task), publish=True)
        self.target = self.add_target(self.online, copy_every=config.target_every)
        self.optimizer = self.add_optimizer(self.online, max_gradient_norm=config.max_gradient_norm)
        self.actions = JointActions(task.actions.choices)
        self.bounds = task.value_range(config.discount)

    def step(self, batch: ReplayBatch, settings: Settings) -> dict[str, Tensor]:
        allowed = self.actions.allowed(batch.next_mask)
        next_q = self.q_values(self.target, batch.next_inputs)
        ranking = self.q_values(self.online, batch.next_inputs) if self.config.double else next_q
        next_action = tf.argmax(mask_scores(ranking, allowed), -1)
        target = td_target(batch.reward, batch.discount, pick(next_q, next_action), self.bounds)

        action = self.actions.index(batch.action)
        with tf.GradientTape() as tape:
            td_error = pick(self.q_values(self.online, batch.inputs), action) - target
            loss = tf.reduce_mean(batch.weight * huber_loss(td_error))
        self.optimizer.minimize(tape, loss, settings["learning_rate"])
        return {"value_loss": loss, "td_error": td_error}

    def q_values(self, network: KerasNetwork, inputs: Sequence[Tensor]) -> Tensor:
        """Returns Q(s, a) for every action. If dueling, that is V(s) + A(s, a) - mean(A)."""
        outputs = network(inputs)
        if not self.config.dueling:
            return outputs
        advantages = outputs[:, :-1]
        value = outputs[:, -1:]
        return value + advantages - tf.reduce_mean(advantages, 1, keepdims=True)
