"""Trains a learned world model on real transitions."""

from typing import NamedTuple

import numpy as np

from rl_coach_lite.core.actions import ActionLayout
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.jobs import Weights
from rl_coach_lite.core.observations import ObservationLayout
from rl_coach_lite.core.protocols import State
from rl_coach_lite.core.transitions import End, Transitions
from rl_coach_lite.core.weak import weakly
from rl_coach_lite.filters.statistics import Statistics
from rl_coach_lite.models.config import WorldModel
from rl_coach_lite.models.regressor import Regressor
from rl_coach_lite.networks.fused import FusedSteps, Settings
from rl_coach_lite.networks.keras_network import KerasNetwork
from rl_coach_lite.networks.lazy import Tensor, tf
from rl_coach_lite.networks.optimizer import Optimizer
from rl_coach_lite.networks.variables import VariableSaver

CALL_NUMBERS = 2**24  # bounds the batches of one fused call


class _Examples(NamedTuple):
    """The transitions that a model learns from, a row for each."""

    inputs: np.ndarray  # the state, then the action
    targets: np.ndarray  # the change of state, then the reward
    terminals: np.ndarray


class _Batch(NamedTuple):
    """Examples in standard deviations of the data, with each step's learning rate."""

    inputs: np.ndarray
    targets: np.ndarray
    next_states: np.ndarray
    terminals: np.ndarray
    learning_rate: np.ndarray


class WorldModelLearner:
    """Keeps the newest real transitions, and fits a learned `WorldModel` to them. It is a saver.

    Args:
        config: A model of a learned kind.
        observations: The real environment's, as in `task.primitive`.
        actions: Likewise.
        seed: Of the first weights and the minibatches.

    Attributes:
        weights: What `world_model_env` needs. They are empty until the first `fit`.
    """

    def __init__(
        self, config: WorldModel, observations: ObservationLayout, actions: ActionLayout, seed: int
    ) -> None:
        self.weights: Weights = {}
        self._config = config
        self._observations = observations
        self._rng = np.random.default_rng(seed)
        self._examples: _Examples | None = None
        self._regressor = Regressor(config, observations, actions)
        change = self._regressor.change
        end = self._regressor.end
        self._change = KerasNetwork(change, change.initial(self._rng))
        self._end = KerasNetwork(end, end.initial(self._rng))
        variables = self._change.variables | self._end.variables
        self._optimizer = Optimizer(list(variables.values()))
        moments = {str(index): moment for index, moment in enumerate(self._optimizer.variables)}
        self._saver = VariableSaver(variables | moments)
        self._fused = FusedSteps(weakly(self._step), variables)

    def observe(self, block: Transitions) -> None:
        """Adds transitions to those that it keeps.

        Args:
            block: Decisions of the lowest level.
        """

        def states(rows: np.ndarray) -> np.ndarray:
            return self._observations.decode(rows).reshape(block.size, -1).astype(np.float32)

        before = states(block.observation)
        after = states(block.next_observation)
        self.add(before, block.action, after, block.reward, block.end & End.TERMINATED != 0)

    def add(
        self,
        before: np.ndarray,
        actions: np.ndarray,
        after: np.ndarray,
        rewards: np.ndarray,
        terminals: np.ndarray,
    ) -> None:
        """Adds transitions that are given as arrays, a row for each.

        Args:
            before: The flattened observations.
            actions: The actions taken there, as rows.
            after: The flattened next observations.
            rewards: The environment's.
            terminals: Whether each step terminated its episode.
        """
        columns = [
            self._regressor.inputs(before, actions),
            np.column_stack([after.astype(float) - before, rewards]).astype(np.float32),
            terminals.astype(np.float32),
        ]
        if self._examples is not None:
            columns = [np.concatenate(pair) for pair in zip(self._examples, columns, strict=True)]
        self._examples = _Examples(*(column[-self._config.capacity :] for column in columns))

    def fit(self) -> float:
        """Takes `config.updates` gradient steps.

        Returns:
            The mean squared error of the last tenth of the steps, in variances of the data.
        """
        if self._examples is None:
            raise InputError("A model needs at least one transition to learn from.")
        config = self._config
        size = self._regressor.size
        inputs, targets, terminals = self._examples
        of_inputs = Statistics.of(inputs)
        of_targets = Statistics.of(targets)
        next_states = inputs[:, :size] + targets[:, :size]
        next_states = (next_states - of_inputs.mean[:size]) / of_inputs.std[:size]
        inputs = (inputs - of_inputs.mean) / of_inputs.std
        targets = (targets - of_targets.mean) / of_targets.std

        most = max(CALL_NUMBERS // (config.batch_size * inputs.shape[1]), 1)
        count = next(n for n in range(min(most, config.updates), 0, -1) if config.updates % n == 0)
        # The rate falls to nothing in each fit, or else its last steps would leave their noise.
        all_rates = np.linspace(config.learning_rate, 0, config.updates, False, dtype=np.float32)
        losses = []
        for rates in all_rates.reshape(-1, count):
            rows = self._rng.integers(len(terminals), size=count * config.batch_size)
            batches = _Batch(inputs[rows], targets[rows], next_states[rows], terminals[rows], rates)
            measures, weights = self._fused(batches, count, {})
            losses += measures["loss"].tolist()

        varies = of_targets.high > of_targets.low  # what has never varied is predicted exactly
        self.weights = weights | {
            "inputs": np.stack([of_inputs.mean, of_inputs.std]),
            "targets": np.stack([of_targets.mean, of_targets.std * varies]),
            "range": np.stack([of_inputs.low[:size], of_inputs.high[:size]]),
        }
        return float(np.mean(losses[-max(len(losses) // 10, 1) :]))

    def state(self) -> State:
        """Returns the networks, the optimizer and the transitions."""
        return {
            "variables": self._saver.state(),
            "rng": self._rng.bit_generator.state,
            "data": [] if self._examples is None else list(self._examples),
            "weights": self.weights,
        }

    def restore(self, state: State) -> None:
        """Goes back to an earlier state.

        Args:
            state: What `state` returned.
        """
        self._saver.restore(state["variables"])
        self._rng.bit_generator.state = state["rng"]
        self._examples = _Examples(*state["data"]) if state["data"] else None
        self.weights = state["weights"]

    def _step(self, batch: _Batch, settings: Settings) -> dict[str, Tensor]:
        with tf.GradientTape() as tape:
            error = tf.reduce_mean(tf.square(self._change([batch.inputs]) - batch.targets))
            logits = self._end([batch.next_states])[:, 0]
            cross_entropy = tf.reduce_mean(tf.nn.softplus(logits) - logits * batch.terminals)
            loss = error + cross_entropy
        self._optimizer.minimize(tape, loss, batch.learning_rate[0])
        return {"loss": error}
