"""TD3 (Fujimoto et al. 2018, "Addressing function approximation error in actor-critic methods")."""

from typing import Annotated

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveInt

from rl_coach_lite.agents.td3.actor import TD3Actor
from rl_coach_lite.extending import (
    Actor,
    ActorCriticAgent,
    Critics,
    FixedOnResume,
    Learner,
    Network,
    ReplayBatch,
    ReplayLearner,
    Schedule,
    Settings,
    Share,
    Task,
    Tensor,
    td_target,
    tf,
)

TARGET_NOISE_CLIP = 0.5


class TD3(ActorCriticAgent):
    """Twin delayed DDPG (Fujimoto et al. 2018). Noise is in units of half the action range."""

    ddpg: Annotated[bool, FixedOnResume("it shapes the stored networks")] = False
    """Plain DDPG (Lillicrap et al. 2016): one critic, no delay and no target noise."""
    policy_delay: PositiveInt = 2
    """Critic updates for each of the policy."""
    target_noise: NonNegativeFloat = 0.2
    """The standard deviation of the noise on the action in a critic's target."""
    noise: NonNegativeFloat | Schedule = 0.1
    """The standard deviation of the noise with which it explores."""
    noise_correlation: Annotated[
        float,
        Field(ge=0, lt=1),
        FixedOnResume("it shapes the actors' stored state", weights_still_fit=True),
    ] = 0
    """Between consecutive decisions of the level's episode (Ornstein-Uhlenbeck noise)."""
    epsilon: Share | Schedule = 0
    """The share of uniformly random actions."""
    saturation_penalty: NonNegativeFloat = 0
    """The weight of the policy's squared outputs before tanh."""
    imitation_weight: NonNegativeFloat = 0
    """Pulls the policy towards stored actions, by as much as the critic prefers them. Unlike the
    critic's gradient, that leads out of a local optimum."""

    def model_post_init(self, context: object) -> None:
        super().model_post_init(context)
        if not self.ddpg and self.updates % self.policy_delay:
            raise ValueError("updates must be a multiple of policy_delay")

    def policy_network(self, task: Task) -> Network:
        """Describes the policy. It gives the action before tanh."""
        return self.network("policy", task, task.actions.continuous)

    def actor(self, task: Task) -> Actor:
        return TD3Actor(self.policy_network(task), self.noise, self.noise_correlation, self.epsilon)

    def learner(self, task: Task, rng: np.random.Generator) -> Learner:
        return TD3Learner(self, task, rng)


class TD3Learner(ReplayLearner[TD3]):
    """Algorithm 1 of the paper. A step is `policy_delay` critic updates and one of the policy."""

    def __init__(self, config: TD3, task: Task, rng: np.random.Generator) -> None:
        super().__init__(config, task, rng)
        self.policy = self.add_network(config.policy_network(task), publish=True)
        self.target_policy = self.add_target(self.policy)
        self.optimizer = self.add_optimizer(self.policy)
        self.bounds = task.value_range(config.discount)
        self.critics = Critics(self, count=1 if config.ddpg else 2, bounds=self.bounds)
        if not config.ddpg:
            self.batches_per_step = config.policy_delay
            self.noise_columns = task.actions.continuous

    def step(self, batch: ReplayBatch, settings: Settings) -> dict[str, Tensor]:
        learning_rate = settings["learning_rate"]
        td_errors = []
        for part in _split(batch, self.batches_per_step):
            target = self.critic_target(part)
            value_loss, td_error = self.critics.fit(part, target, learning_rate)
            td_errors.append(td_error)

        with tf.GradientTape() as tape:
            policy_loss = self.policy_loss(part)
        self.optimizer.minimize(tape, policy_loss, learning_rate)

        self.critics.soft_update(self.config.target_rate)
        self.target_policy.soft_update(self.policy, self.config.target_rate)
        return {
            "value_loss": value_loss,
            "policy_loss": policy_loss,
            "q_value": tf.reduce_mean(td_error + target),
            "td_error": tf.concat(td_errors, 0),
        }

    def critic_target(self, batch: ReplayBatch) -> Tensor:
        """Returns r + d min Q_target(s', a'), where a' is the target policy's, with noise."""
        next_action = tf.tanh(self.target_policy(batch.next_inputs))
        if not self.config.ddpg:
            noise = self.config.target_noise * batch.noise
            noise = tf.clip_by_value(noise, -TARGET_NOISE_CLIP, TARGET_NOISE_CLIP)
            next_action = tf.clip_by_value(next_action + noise, -1, 1)
        next_q = self.critics.target_q_value(batch.next_inputs, next_action)
        return td_target(batch.reward, batch.discount, next_q, self.bounds)

    def policy_loss(self, batch: ReplayBatch) -> Tensor:
        """Returns -Q(s, policy(s)), with the penalties that the config asks for."""
        config = self.config
        unsquashed = self.policy(batch.inputs)
        action = tf.tanh(unsquashed)
        objective = self.critics.policy_objective(batch.inputs, action)
        saturation = config.saturation_penalty * tf.reduce_mean(tf.square(unsquashed))
        loss = saturation - tf.reduce_mean(objective)
        if config.imitation_weight:
            stored_objective = self.critics.policy_objective(batch.inputs, batch.action)
            advantage = tf.stop_gradient(stored_objective - objective)
            loss += config.imitation_weight * imitation_loss(action, batch.action, advantage)
        return loss


def imitation_loss(action: Tensor, stored: Tensor, advantage: Tensor) -> Tensor:
    """Returns mean(max(A, 0) |a - stored|^2), after self-imitation (Oh et al. 2018)."""
    return tf.reduce_mean(tf.nn.relu(advantage) * tf.reduce_sum(tf.square(action - stored), 1))


def _split(batch: ReplayBatch, count: int) -> list[ReplayBatch]:
    """The batch in `count` equal parts."""
    pieces = [tf.split(tensor, count) for tensor in tf.nest.flatten(batch)]
    return [tf.nest.pack_sequence_as(batch, part) for part in zip(*pieces, strict=True)]
