"""How an agent can see and act in a goal space, in place of the level's usual inputs."""

from typing import Protocol

import numpy as np

from rl_coach_lite.core.jobs import Weights


class GoalSpace(Protocol):
    """The goals that the level below obeys, as an agent may use them. Any `GoalRule` is one."""

    width: int
    """The number of dimensions of a goal."""
    tolerance: np.ndarray
    """How near counts as reached, in each dimension."""
    angles: tuple[int, ...]
    """The dimensions that wrap around at 2 pi."""

    def achieved(self, observation: np.ndarray) -> np.ndarray:
        """Returns the goal that each of a batch of observation rows achieves.

        Args:
            observation: A batch of observation rows.
        """

    def propose(self, observation: np.ndarray, directive: np.ndarray) -> np.ndarray:
        """Returns the actions that ask the level below for the goals in `directive`.

        Args:
            observation: A batch of observation rows.
            directive: A goal for each.
        """


class Coordinates(Protocol):
    """An agent's own way to read observations and write actions. See `Agent.coordinates`.

    Such actions have no range to draw random ones from, so the actor also decides in heat-up.
    """

    unit: np.ndarray
    """What an action of 1 stands for, in each dimension."""
    weights: Weights
    """What is stored with the level's weights, so that `check` can compare it later."""

    def encode(self, observation: np.ndarray, directive: np.ndarray) -> np.ndarray:
        """Returns the agent's input vectors for a batch of observation rows and directives.

        Args:
            observation: A batch of observation rows.
            directive: The level's own goal for each.
        """

    def to_action(self, observation: np.ndarray, point: np.ndarray) -> np.ndarray:
        """Returns the actions for the level below. `point` is the actor's output times `unit`.

        Args:
            observation: A batch of observation rows.
            point: A row for each.
        """

    def check(self, weights: Weights, level: str) -> None:
        """Raises `InputError` if the named level's stored weights are in other coordinates.

        Args:
            weights: The level's stored weights.
            level: Its name, for the message.
        """
