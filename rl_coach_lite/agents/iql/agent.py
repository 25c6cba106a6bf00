"""IQL (Kostrikov et al. 2022, "Offline reinforcement learning with implicit Q-learning")."""

import math
from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from rl_coach_lite.extending import (
    Actor,
    FixedOnResume,
    KerasNetwork,
    Learner,
    Network,
    ReplayAgent,
    ReplayBatch,
    ReplayLearner,
    Settings,
    StochasticActor,
    Task,
    Tensor,
    gaussian_log_prob,
    mask_scores,
    pick,
    td_target,
    tf,
)

MEAN_VALUE = 10  # with `normalize`: large beside the jitter of Adam's steps, yet soon reached
MEASURED_BATCHES = 32  # from which the size of the rewards is taken


class IQL(ReplayAgent):
    """Implicit Q-learning (Kostrikov et al. 2022): it imitates the best of the logged actions.

    It never asks for the value of an action that was not taken, so it can learn from logs alone.
    It takes any mix of continuous and discrete actions, and learns from rewards or from goals.

    Example:
        ```python
        coach.train(Preset(agent=IQL(), steps=0, updates=50_000), data="hopper.hdf5")
        ```
    """

    needs_bounds = True

    expectile: Annotated[float, Field(gt=0, lt=1)] = 0.7
    """V(s) is this expectile of Q(s, a) over the logged actions: their mean at 0.5, and their best
    near 1."""
    inverse_temperature: NonNegativeFloat = 3
    """An action is cloned with the weight exp(this times its advantage). 0 is plain cloning."""
    max_weight: PositiveFloat = 100
    """Those weights are clipped to this."""
    normalize: Annotated[bool, FixedOnResume("it gives the stored values their unit")] = False
    """Makes the rewards' unit irrelevant. Rewards are scaled so that the first transitions have a
    mean value of 10, and advantages count in standard deviations of their batch."""
    averaging_rate: Annotated[
        Annotated[float, Field(gt=0, le=1)] | None, FixedOnResume("it adds a stored network")
    ] = None
    """If given, the agent acts with a running average of its policy's weights, which moves this
    share of the way in each update. That evens out the noise of heavily weighted actions."""
    critics: Annotated[PositiveInt, FixedOnResume("it shapes the stored networks")] = 2
    """The number of Q networks. The lowest of their values counts."""
    target_rate: Annotated[float, Field(gt=0, le=1)] = 0.005
    """The share of the way that target networks move in each update."""
    log_std: Annotated[float, FixedOnResume("it is stored among the weights")] = -2
    """The log standard deviation with which continuous entries explore, in half action ranges."""

    def policy_network(self, task: Task) -> Network:
        """Describes the policy: it gives the continuous entries' means, then every choice's logit.

        Args:
            task: The level as its agent sees it.
        """
        return self.network("policy", task, task.actions.continuous + sum(task.actions.choices))

    def actor(self, task: Task) -> Actor:
        return StochasticActor(self.policy_network(task), task.actions)

    def learner(self, task: Task, rng: np.random.Generator) -> Learner:
        return IQLLearner(self, task, rng)


class IQLLearner(ReplayLearner[IQL]):
    """Fits V to an expectile of Q, Q to r + d V(s'), and the policy by weighted cloning."""

    def __init__(self, config: IQL, task: Task, rng: np.random.Generator) -> None:
        super().__init__(config, task, rng)
        policy_network = config.policy_network(task)
        self.acting_policy = self.add_network(policy_network, publish=True)
        self.policy = self.acting_policy
        if config.averaging_rate:
            self.policy = self.add_network(replace(policy_network, name="fitted"), publish=False)
            self.acting_policy.soft_update(self.policy, 1)
        log_std = np.full(task.actions.continuous, config.log_std)
        self.add_variable("policy/log_std", log_std, publish=True, trainable=False)
        self.value = self.add_network(config.network("value", task, 1), publish=False)
        action_inputs = task.actions.continuous + sum(task.actions.choices)
        self.critics = [
            self.add_network(config.network(f"critic{n}", task, 1, action_inputs), publish=False)
            for n in range(config.critics)
        ]
        self.targets = [self.add_target(critic) for critic in self.critics]
        self.optimizer = self.add_optimizer(self.policy, self.value, *self.critics)
        self.bounds = task.value_range(config.discount)
        if config.normalize:  # the gain is 0 until a reward has been seen
            self.reward_gain = self.add_variable("reward_gain", 0, publish=False, trainable=False)

    def update(self, steps: int, periods: int) -> dict[str, float]:
        if self.config.normalize and self.memory.size and not self.reward_gain.numpy():
            self.measure_rewards(steps)
        return super().update(steps, periods)

    def measure_rewards(self, steps: int) -> None:
        """Sets the gain. The mean value v solves v = mean |reward| + mean discount * v."""
        reward = 0.0
        discount = 0.0
        for _ in range(MEASURED_BATCHES):
            batch, _ = self.memory.sample(self.config.batch_size, steps, self.rng)
            reward += np.abs(batch.reward).mean() / MEASURED_BATCHES
            discount += batch.discount.mean() / MEASURED_BATCHES
        if reward:
            self.reward_gain.assign(MEAN_VALUE * max(1 - discount, 1e-4) / reward)

    def step(self, batch: ReplayBatch, settings: Settings) -> dict[str, Tensor]:
        config = self.config
        next_value = self.value(batch.next_inputs)[:, 0]
        gain = self.reward_gain.value if config.normalize else 1.0
        bounds = self.bounds and (gain * self.bounds[0], gain * self.bounds[1])
        q_target = td_target(gain * batch.reward, batch.discount, next_value, bounds)
        logged_q = tf.reduce_min(self.q_values(self.targets, batch), 0)

        with tf.GradientTape() as tape:
            advantage = logged_q - self.value(batch.inputs)[:, 0]
            side = tf.where(advantage > 0, config.expectile, 1 - config.expectile)
            expectile_loss = tf.reduce_mean(batch.weight * side * tf.square(advantage))

            td_errors = self.q_values(self.critics, batch) - q_target
            q_loss = tf.reduce_mean(batch.weight * tf.square(td_errors))

            if config.normalize:
                advantage -= tf.reduce_mean(advantage)
                advantage /= tf.math.reduce_std(advantage) + 1e-6
            exponent = config.inverse_temperature * tf.stop_gradient(advantage)
            weight = tf.exp(tf.minimum(exponent, math.log(config.max_weight)))
            policy_loss = -tf.reduce_mean(batch.weight * weight * self.log_prob(batch))
            loss = expectile_loss + q_loss + policy_loss
        self.optimizer.minimize(tape, loss, settings["learning_rate"])

        for target, critic in zip(self.targets, self.critics, strict=True):
            target.soft_update(critic, config.target_rate)
        if config.averaging_rate:
            self.acting_policy.soft_update(self.policy, config.averaging_rate)
        return {
            "value_loss": q_loss,
            "policy_loss": policy_loss,
            "expectile_loss": expectile_loss,
            "q_value": tf.reduce_mean(logged_q),
            "td_error": td_errors[0],
        }

    def q_values(self, networks: list[KerasNetwork], batch: ReplayBatch) -> Tensor:
        """Returns Q(s, a) of the batch's actions, of shape [networks, rows]."""
        actions = self.task.actions
        vector, *images = batch.inputs
        parts = [vector, batch.action[:, : actions.continuous]]
        for column, count in enumerate(actions.choices, actions.continuous):
            parts.append(tf.one_hot(tf.cast(batch.action[:, column], tf.int32), count))
        inputs = [tf.concat(parts, 1), *images]
        return tf.stack([network(inputs)[:, 0] for network in networks])

    def log_prob(self, batch: ReplayBatch) -> Tensor:
        """Returns each action's log probability, with a deviation of 1 in continuous entries."""
        actions = self.task.actions
        outputs = self.policy(batch.inputs)
        error = batch.action[:, : actions.continuous] - outputs[:, : actions.continuous]
        log_prob = gaussian_log_prob(error, tf.zeros(actions.continuous))
        if not actions.choices:
            return log_prob
        all_logits = mask_scores(outputs[:, actions.continuous :], batch.mask)
        per_entry = tf.split(all_logits, actions.choices, 1)
        for column, logits in enumerate(per_entry, actions.continuous):
            log_prob += pick(tf.nn.log_softmax(logits), batch.action[:, column])
        return log_prob
