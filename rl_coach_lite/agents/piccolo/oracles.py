"""The built-in oracles. Each predicts the policy gradient that the next real batch will give."""

from typing import Annotated

import numpy as np
from pydantic import PositiveInt

from rl_coach_lite.extending import FixedOnResume, Oracle, OracleInputs, Rollouts, WorldModel


class SimulationOracle(Oracle):
    """An oracle that predicts the gradient of fresh episodes in a world model."""

    model: Annotated[WorldModel, FixedOnResume("its state is stored", whole=False)]
    """The true, inaccurate or learned copy of the environment."""
    rollouts: Rollouts = Rollouts(samples=4096)
    """What each slot plays in it for one prediction."""

    def predict(self, inputs: OracleInputs) -> np.ndarray:
        return inputs.simulated()


class LazyOracle(Oracle):
    """An oracle that predicts the gradient of the last real batch again, at the new weights."""

    def predict(self, inputs: OracleInputs) -> np.ndarray:
        return inputs.replayed()


class AggregatedOracle(LazyOracle):
    """An oracle that predicts the mean gradient of the last real batches, at the new weights."""

    batches: PositiveInt = 4
    """How many."""

    @property
    def kept_batches(self) -> int:
        return self.batches


class AdversarialOracle(Oracle):
    """An oracle that misleads, as a check of robustness.

    It predicts `LazyOracle`'s gradient reversed, and as long as the longest real one.
    """

    def predict(self, inputs: OracleInputs) -> np.ndarray:
        lazy = inputs.replayed()
        return lazy * (-inputs.largest / (np.linalg.norm(lazy) + 1e-12))


class DummyOracle(Oracle):
    """An oracle that predicts the last real gradient as it was."""

    def predict(self, inputs: OracleInputs) -> np.ndarray:
        return inputs.gradient
