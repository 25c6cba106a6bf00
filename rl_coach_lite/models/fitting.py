"""Refits a learned model on real transitions."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rl_coach_lite.core.actions import ActionLayout
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.jobs import Weights
from rl_coach_lite.core.observations import ObservationLayout
from rl_coach_lite.core.protocols import State
from rl_coach_lite.core.transitions import End, Transitions
from rl_coach_lite.filters.statistics import Statistics
from rl_coach_lite.models.config import WorldModel
from rl_coach_lite.models.regressor import Regressor
from rl_coach_lite.networks.fused import FusedSteps
from rl_coach_lite.networks.keras_network import KerasNetwork
from rl_coach_lite.networks.lazy import Tensor, tf
from rl_coach_lite.networks.optimizer import Optimizer
from rl_coach_lite.networks.variables import VariableSaver

CALL_NUMBERS = 2**24  # bounds the batches of one fused call


class Fitter:
    def __init__(
        self, config: WorldModel, observations: ObservationLayout, actions: ActionLayout, seed: int
    ) -> None:
        self._config, self._layout, self._rng = config, observations, np.random.default_rng(seed)
        self._regressor = regressor = Regressor(config, observations, actions)
        self._change, self._end = (
            KerasNetwork(network, network.initial(self._rng))
            for network in (regressor.change, regressor.end)
        )
        variables = self._change.variables | self._end.variables
        self._optimizer = Optimizer(list(variables.values()))
        moments = {str(index): v for index, v in enumerate(self._optimizer.variables)}
        self._variables = VariableSaver(variables | moments)
        self._fused = FusedSteps(self._step, variables)
        self._data: list[np.ndarray] = []  # inputs, targets and ends
        self.weights: Weights = {}

    def observe(self, block: Transitions) -> None:
        """A block of the lowest level."""
        before, after = (
            self._layout.decode(rows).reshape(block.size, -1).astype(np.float32)
            for rows in (block.observation, block.next_observation)
        )
        self.add(before, block.action, after, block.reward, block.end & End.TERMINATED != 0)

    def add(
        self,
        before: np.ndarray,
        actions: np.ndarray,
        after: np.ndarray,
        rewards: np.ndarray,
        ends: np.ndarray,
    ) -> None:
        targets = np.column_stack([after.astype(float) - before, rewards]).astype(np.float32)
        new = [self._regressor.inputs(before, actions), targets, ends.astype(np.float32)]
        joined = map(np.concatenate, zip(self._data, new, strict=True)) if self._data else new
        self._data = [column[-self._config.capacity :] for column in joined]

    def fit(self) -> float:
        """Returns the mean squared error of the last tenth of its steps, in variances."""
        if not self._data:
            raise InputError("A model needs at least one transition to learn from.")
        config, size, (inputs, targets, ends) = self._config, self._regressor.size, self._data
        seen, wanted = Statistics.of(inputs), Statistics.of(targets)
        after = (inputs[:, :size] + targets[:, :size] - seen.mean[:size]) / seen.std[:size]
        columns = (inputs - seen.mean) / seen.std, (targets - wanted.mean) / wanted.std, after, ends
        most = max(CALL_NUMBERS // (config.batch_size * inputs.shape[1]), 1)
        count = next(n for n in range(min(most, config.updates), 0, -1) if config.updates % n == 0)
        # The rate falls to nothing in each refit, or else its last steps would leave their noise.
        rates = np.linspace(config.learning_rate, 0, config.updates, False, dtype=np.float32)
        losses = []
        for part in rates.reshape(-1, count):
            rows = self._rng.integers(len(ends), size=count * config.batch_size)
            outputs, weights = self._fused((*(column[rows] for column in columns), part), count, {})
            losses += outputs["loss"].tolist()
        self.weights = weights | {
            "inputs": np.stack([seen.mean, seen.std]),
            # What has never varied is predicted exactly.
            "targets": np.stack([wanted.mean, wanted.std * (wanted.high > wanted.low)]),
            "range": np.stack([seen.low[:size], seen.high[:size]]),
        }
        return float(np.mean(losses[-max(len(losses) // 10, 1) :]))

    def state(self) -> State:
        return {
            "variables": self._variables.state(),
            "rng": self._rng.bit_generator.state,
            "data": self._data,
            "weights": self.weights,
        }

    def restore(self, state: State) -> None:
        self._variables.restore(state["variables"])
        self._rng.bit_generator.state = state["rng"]
        self._data, self.weights = state["data"], state["weights"]

    def _step(self, batch: Any, settings: Mapping[str, Tensor]) -> dict[str, Tensor]:
        inputs, targets, after, ends, rate = batch
        with tf.GradientTape() as tape:
            error = tf.reduce_mean(tf.square(self._change([inputs]) - targets))
            odds = self._end([after])[:, 0]
            loss = error + tf.reduce_mean(tf.nn.softplus(odds) - odds * ends)
        self._optimizer.minimize(tape, loss, rate[0])
        return {"loss": error}
