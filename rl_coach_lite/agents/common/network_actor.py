"""The base of actors that run one network."""

from abc import ABC, abstractmethod

import numpy as np

from rl_coach_lite.core.jobs import Weights
from rl_coach_lite.core.protocols import Decision, Inputs
from rl_coach_lite.networks.network import Network
from rl_coach_lite.networks.numpy_network import NumpyNetwork


class NetworkActor(ABC):
    """An actor that runs a network in NumPy. A subclass writes `act`.

    Args:
        network: One that the learner adds with `publish=True`.

    Attributes:
        network: As given.
        forward: The network with its latest weights: `forward(inputs)` gives its outputs.
        extras: The columns that each decision carries to the learner.
        state: The columns that each decision carries to the same environment's next one.
    """

    extras = 0
    state = 0
    forward: NumpyNetwork

    def __init__(self, network: Network) -> None:
        self.network = network

    def load(self, weights: Weights, steps: int) -> None:
        """Takes new weights, before each job. Extend it to read schedules or other weights.

        Args:
            weights: All that the learner publishes.
            steps: The primitive steps of the run so far.
        """
        self.forward = NumpyNetwork(self.network, weights)

    @abstractmethod
    def act(
        self,
        inputs: Inputs,
        mask: np.ndarray | None,
        state: np.ndarray,
        rng: np.random.Generator | None,
    ) -> Decision:
        """Decides for a batch of environments, and keeps nothing.

        Args:
            inputs: A float32 vector for each environment, then any images.
            mask: 1 for each allowed choice, if the environment has a mask.
            state: What each environment's last decision left; zeros at an episode's start.
            rng: For exploring. Without it, the actor is greedy.
        """
