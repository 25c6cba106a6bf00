from collections.abc import Mapping
from typing import Any

import numpy as np

from rl_coach_lite.agents.common import losses
from rl_coach_lite.agents.common.learners import ReplayLearner
from rl_coach_lite.agents.dqn.actor import combinations
from rl_coach_lite.agents.dqn.config import DQN
from rl_coach_lite.core.protocols import Task
from rl_coach_lite.networks.model import Model, Optimiser, Tensor
from rl_coach_lite.networks.runtime import tf


class DQNLearner(ReplayLearner):
    def __init__(self, config: DQN, task: Task, rng: np.random.Generator) -> None:
        network, choices = config.q_network(task), task.actions.choices
        self.config = config
        self.online = Model(network, network.initial(rng))
        self.target = self.online.copy()
        self.optimiser = Optimiser(list(self.online.variables.values()), config.max_gradient_norm)
        self._bounds = task.value_range(config.discount)
        self._mask_columns = combinations(choices)[1]
        self._strides = np.cumprod((1, *choices[:0:-1]))[::-1].astype(np.float32)
        targets = {f"target/{name}": v for name, v in self.target.variables.items()}
        super().__init__(config, task, rng, self.online.variables, targets, [self.optimiser])

    def q_values(self, model: Model, inputs: Any) -> Tensor:
        outputs = model(inputs)
        if not self.config.dueling:
            return outputs
        advantages, value = outputs[:, :-1], outputs[:, -1:]
        return value + advantages - tf.reduce_mean(advantages, 1, keepdims=True)

    def step(self, batch: Any, settings: Mapping[str, Tensor]) -> dict[str, Tensor]:
        batch, _ = batch
        mask = batch.next_mask
        if mask.shape[-1]:
            mask = tf.reduce_min(tf.gather(mask, self._mask_columns, axis=1), 2)
        judge = self.q_values(self.target, batch.next_inputs)
        chooser = self.q_values(self.online, batch.next_inputs) if self.config.double else judge
        value = losses.greedy_value(chooser, judge, mask)
        target = losses.td_target(batch.reward, batch.discount, value, self._bounds)
        taken = tf.reduce_sum(batch.action * self._strides, 1)
        with tf.GradientTape() as tape:
            errors = losses.pick(self.q_values(self.online, batch.inputs), taken) - target
            loss = tf.reduce_mean(batch.weight * losses.huber(errors))
        self.optimiser.descend(tape, loss, settings["learning_rate"])
        return {"value_loss": loss, "errors": errors}

    def settings(self, steps: int, updates: int) -> dict[str, float]:
        period = self.config.target_every
        copy = self.updates % period + updates >= period
        return {**super().settings(steps, updates), "copy": float(copy)}

    def finish(self, settings: Mapping[str, Tensor]) -> None:
        self.target.follow(self.online, settings["copy"])
