"""The base of PicCoLO's oracles, which predict the policy gradient of the next real batch."""

from abc import abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rl_coach_lite.core.config import Config


class OracleInputs(NamedTuple):
    """What an oracle can predict from. Each gradient is a vector over all the policy's weights."""

    gradient: np.ndarray
    """The last real gradient."""
    largest: float
    """The norm of the longest real gradient so far."""
    replayed: Callable[[], np.ndarray]
    """Computes the gradient at the present weights on the last `kept_batches` real batches, with
    importance weights."""
    simulated: Callable[[], np.ndarray]
    """Computes the gradient at the present weights on fresh episodes in the world model. Only a
    `SimulationOracle`, or a subclass of it, has those."""
    previous: np.ndarray | None = None
    """The oracle's last prediction, or None before its first."""


class Oracle(Config):
    """Predicts the policy gradient that the next real batch will give, for `PicCoLO` and `Dyna`.

    A subclass writes `predict`. Like any config it is frozen, so it keeps nothing between calls.
    """

    @property
    def kept_batches(self) -> int:
        """How many of the newest real batches `OracleInputs.replayed` averages over."""
        return 1

    @abstractmethod
    def predict(self, inputs: OracleInputs) -> np.ndarray:
        """Returns the prediction, of the shape of `inputs.gradient`.

        Args:
            inputs: What is known after the last real batch. Do not change its arrays in place.
        """
