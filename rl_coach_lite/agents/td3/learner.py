from collections.abc import Mapping
from typing import Any

import numpy as np

from rl_coach_lite.agents.common import losses
from rl_coach_lite.agents.common.learners import Critics, ReplayLearner
from rl_coach_lite.agents.td3.config import TD3
from rl_coach_lite.core.protocols import Task
from rl_coach_lite.networks.model import Model, Optimiser, Tensor
from rl_coach_lite.networks.runtime import tf

TARGET_NOISE_CLIP = 0.5


class TD3Learner(ReplayLearner):
    def __init__(self, config: TD3, task: Task, rng: np.random.Generator) -> None:
        network = config.network("policy", task, task.actions.continuous)
        self.config = config
        self.policy = Model(network, network.initial(rng))
        self.target_policy = self.policy.copy()
        self.optimiser = Optimiser(list(self.policy.variables.values()))
        self._bounds = task.value_range(config.discount)
        self.critics = Critics(config, task, rng, 1 if config.ddpg else 2, self._bounds)
        if not config.ddpg:
            self.batches_per_step = config.policy_delay
            self.noise_columns = task.actions.continuous
        targets = {f"target/{name}": v for name, v in self.target_policy.variables.items()}
        others = {**targets, **self.critics.variables}
        optimisers = [self.optimiser, self.critics.optimiser]
        super().__init__(config, task, rng, self.policy.variables, others, optimisers)

    def target(self, batch: Any, noise: Tensor) -> Tensor:
        action = tf.tanh(self.target_policy(batch.next_inputs))
        if not self.config.ddpg:
            noise = self.config.target_noise * noise
            action += tf.clip_by_value(noise, -TARGET_NOISE_CLIP, TARGET_NOISE_CLIP)
            action = tf.clip_by_value(action, -1, 1)
        value = self.critics.lowest(self.critics.targets, batch.next_inputs, action)
        return losses.td_target(batch.reward, batch.discount, value, self._bounds)

    def step(self, batch: Any, settings: Mapping[str, Tensor]) -> dict[str, Tensor]:
        config, critics, rate = self.config, self.critics, settings["learning_rate"]
        split = [tf.split(array, self.batches_per_step) for array in tf.nest.flatten(batch)]
        errors = []
        for arrays in zip(*split, strict=True):
            sample, noise = tf.nest.pack_sequence_as(batch, arrays)
            value_loss, error = critics.regress(sample, self.target(sample, noise), rate)
            errors.append(error)

        with tf.GradientTape() as tape:
            raw = self.policy(sample.inputs)
            action = tf.tanh(raw)
            merit = critics.merit(sample.inputs, action)
            loss = config.saturation_penalty * tf.reduce_mean(tf.square(raw)) - tf.reduce_mean(
                merit
            )
            if config.imitation_weight:
                lead = tf.stop_gradient(critics.merit(sample.inputs, sample.action) - merit)
                loss += config.imitation_weight * losses.imitation(action, sample.action, lead)
        self.optimiser.descend(tape, loss, rate)

        critics.follow(config.target_rate)
        self.target_policy.follow(self.policy, config.target_rate)
        return {"value_loss": value_loss, "policy_loss": loss, "errors": tf.concat(errors, 0)}
