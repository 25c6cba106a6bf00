"""What the built-in learners share: saving, fused calls and the replay loop."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rl_coach_lite.agents.common import losses
from rl_coach_lite.agents.common.config import ReplayAgent
from rl_coach_lite.core.protocols import Saver, State, Task
from rl_coach_lite.core.schedules import value_at
from rl_coach_lite.core.transitions import Transitions
from rl_coach_lite.memories.replay import ReplayMemory, Sample
from rl_coach_lite.networks.model import Fused, Model, Optimiser, Tensor, Variables
from rl_coach_lite.networks.runtime import tf

CALL_BYTES = 2**27  # bounds the batches that one fused call holds, which matters for images


def steps_per_call(steps: int, task: Task, rows_per_step: int) -> int:
    """The largest divisor of `steps` whose batches fit in one call."""
    row_bytes = 4 * task.inputs[0][0] + sum(int(np.prod(shape)) for shape in task.inputs[1:])
    most = max(CALL_BYTES // (row_bytes * rows_per_step), 1)
    return next(count for count in range(min(most, steps), 0, -1) if steps % count == 0)


def mean_losses(calls: Sequence[Mapping[str, np.ndarray]]) -> dict[str, float]:
    values = {name: [v for call in calls for v in call[name].tolist()] for name in calls[0]}
    return {name: sum(each) / len(each) for name, each in values.items()}


class KerasLearner(ABC):
    def __init__(
        self,
        rng: np.random.Generator,
        published: Mapping[str, Any],
        others: Mapping[str, Any],
        optimisers: Sequence[Optimiser],
    ) -> None:
        self.rng = rng
        self.updates = 0
        self.networks: Saver = Variables({**published, **others}, self._publish)
        self._published = Variables(published)
        self._optimisers = Variables(
            {
                f"{index}/{position}": variable
                for index, optimiser in enumerate(optimisers)
                for position, variable in enumerate(optimiser.adam.variables)
            }
        )
        self._fused = Fused(self.step, self.finish, published)
        self._publish()

    def _publish(self) -> None:
        self.weights = self._published.state()

    def observe_below(self, block: Transitions) -> None:  # noqa: B027
        """A network learns from its own level's transitions alone."""

    @abstractmethod
    def step(self, batch: Any, settings: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Traced into the fused loop."""

    def finish(self, settings: Mapping[str, Tensor]) -> None:  # noqa: B027
        """Traced after the fused loop."""

    def run(self, batches: Any, count: int, settings: Mapping[str, float]) -> State:
        """Takes `count` steps, each on an equal part of the arrays in `batches`."""
        outputs, self.weights = self._fused(batches, count, settings)
        return outputs

    def state(self) -> State:
        return {
            "updates": self.updates,
            "rng": self.rng.bit_generator.state,
            "optimisers": self._optimisers.state(),
        }

    def restore(self, state: State) -> None:
        self.updates = state["updates"]
        self.rng.bit_generator.state = state["rng"]
        self._optimisers.restore(state["optimisers"])


class ReplayLearner(KerasLearner):
    """`step` gets (sample, noise), and returns each transition's TD error under "errors"."""

    batches_per_step = 1
    noise_columns = 0

    def __init__(self, config: ReplayAgent, task: Task, *parts: Any) -> None:
        super().__init__(*parts)
        self._config, self._task = config, task
        self.memory = ReplayMemory(config.memory, task, config.discount)

    def observe(self, block: Transitions) -> None:
        self.memory.add(block)

    observe_demonstration = observe

    def settings(self, steps: int, updates: int) -> dict[str, float]:
        """The numbers that hold for the next `updates` updates."""
        return {"learning_rate": value_at(self._config.learning_rate, steps)}

    def update(self, steps: int, periods: int) -> dict[str, float]:
        config, calls = self._config, []
        if self.memory.size < config.batch_size:
            return {}
        rows = self.batches_per_step * config.batch_size
        count = steps_per_call(config.updates // self.batches_per_step, self._task, 2 * rows)
        updates = count * self.batches_per_step
        for _ in range(periods * config.updates // updates):
            sample, positions = self.memory.sample(count * rows, steps, self.rng)
            noise = self.rng.standard_normal((count * rows, self.noise_columns), np.float32)
            outputs = self.run((sample, noise), count, self.settings(steps, updates))
            self.memory.reprioritise(positions, outputs.pop("errors").ravel())
            self.updates += updates
            calls.append(outputs)
        return mean_losses(calls)

    def state(self) -> State:
        return {**super().state(), "memory": self.memory.state()}

    def restore(self, state: State) -> None:
        super().restore(state)
        self.memory.restore(state["memory"])


class Critics:
    """Action-value networks and their slowly following targets, for SAC and TD3."""

    def __init__(
        self,
        config: ReplayAgent,
        task: Task,
        rng: np.random.Generator,
        count: int,
        bounds: tuple[float, float] | None = None,
    ) -> None:
        networks = [
            config.network(f"critic{index}", task, 1, task.actions.continuous)
            for index in range(count)
        ]
        self.online = [Model(network, network.initial(rng)) for network in networks]
        self.targets = [model.copy() for model in self.online]
        self.optimiser = Optimiser([v for model in self.online for v in model.variables.values()])
        self.variables = {
            f"{prefix}{name}": variable
            for prefix, models in (("", self.online), ("target/", self.targets))
            for model in models
            for name, variable in model.variables.items()
        }
        self._bounds = bounds

    def score(self, model: Model, inputs: Sequence[Tensor], action: Tensor) -> Tensor:
        """The value, or with bounds its logit."""
        return model([tf.concat([inputs[0], action], 1), *inputs[1:]])[:, 0]

    def value(self, score: Tensor) -> Tensor:
        if self._bounds is None:
            return score
        low, high = self._bounds
        return low + (high - low) * tf.sigmoid(score)

    def merit(self, inputs: Sequence[Tensor], action: Tensor) -> Tensor:
        """What a deterministic policy climbs. It rises with the first critic's value.

        For a goal it is linear in the decisions still needed, so far goals teach as much as near.
        """
        score = self.score(self.online[0], inputs, action)
        return score if self._bounds is None else tf.math.log_sigmoid(score)

    def lowest(self, models: Sequence[Model], inputs: Sequence[Tensor], action: Tensor) -> Tensor:
        first, *others = (self.score(model, inputs, action) for model in models)
        return self.value(tf.minimum(first, *others) if others else first)

    def regress(
        self, batch: Sample, target: Tensor, learning_rate: Tensor
    ) -> tuple[Tensor, Tensor]:
        """One step towards `target`. Returns the first critic's mean squared error, and errors."""
        with tf.GradientTape() as tape:
            scores = [self.score(model, batch.inputs, batch.action) for model in self.online]
            each = [losses.critic_loss(score, target, self._bounds) for score in scores]
            loss = tf.reduce_mean(batch.weight * tf.add_n(each))
        self.optimiser.descend(tape, loss, learning_rate)
        errors = self.value(scores[0]) - target
        return tf.reduce_mean(tf.square(errors)), errors

    def follow(self, rate: float) -> None:
        for target, online in zip(self.targets, self.online, strict=True):
            target.follow(online, rate)
