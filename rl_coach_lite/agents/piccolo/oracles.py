"""Oracles: each guesses the policy gradient that the next real batch will give."""

from abc import abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from pydantic import PositiveInt

from rl_coach_lite.agents.common.rollout_requests import Rollouts
from rl_coach_lite.core.config import Config
from rl_coach_lite.models.config import WorldModel


class OracleInputs(NamedTuple):
    gradient: np.ndarray  # the last real one
    largest: float  # the norm of the largest real one so far
    replayed: Callable[[], np.ndarray]  # at the corrected weights, on the last `batches` batches
    simulated: Callable[[], np.ndarray]  # at the corrected weights, on fresh runs in the model


class Oracle(Config):
    """Subclass this for one of your own."""

    @property
    def kept_batches(self) -> int:
        return 1

    @abstractmethod
    def predict(self, evidence: OracleInputs) -> np.ndarray: ...


class SimulationOracle(Oracle):
    """The gradient from fresh rollouts in a model environment."""

    model: WorldModel
    rollouts: Rollouts = Rollouts(samples=4096)
    """For each slot."""

    def predict(self, evidence: OracleInputs) -> np.ndarray:
        return evidence.simulated()


class LazyOracle(Oracle):
    """The last real batch again, with importance weights."""

    def predict(self, evidence: OracleInputs) -> np.ndarray:
        return evidence.replayed()


class AggregatedOracle(LazyOracle):
    """The same, over several batches."""

    batches: PositiveInt = 4

    @property
    def kept_batches(self) -> int:
        return self.batches


class AdversarialOracle(Oracle):
    """The lazy gradient reversed, and as long as the longest real one: a check of robustness."""

    def predict(self, evidence: OracleInputs) -> np.ndarray:
        lazy = evidence.replayed()
        return lazy * (-evidence.largest / (np.linalg.norm(lazy) + 1e-12))


class DummyOracle(Oracle):
    """The last real gradient."""

    def predict(self, evidence: OracleInputs) -> np.ndarray:
        return evidence.gradient
