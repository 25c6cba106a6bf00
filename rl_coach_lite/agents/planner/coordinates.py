"""The coordinates that the planner works in."""

import numpy as np

from rl_coach_lite.extending import GoalSpace, InputError, Weights

UNIT_KEY = "filter/unit"


class ToleranceCoordinates:
    """Points of the goal space, measured in tolerances of the level below. See `Coordinates`."""

    def __init__(self, goals: GoalSpace) -> None:
        self._goals = goals
        self.unit = goals.tolerance
        self.weights: Weights = {UNIT_KEY: self.unit}

    def encode(self, observation: np.ndarray, directive: np.ndarray) -> np.ndarray:
        """Where the agent is, followed by where its goal is."""
        return np.hstack([self._goals.achieved(observation), directive]) / np.tile(self.unit, 2)

    def to_action(self, observation: np.ndarray, point: np.ndarray) -> np.ndarray:
        """The action that asks the level below to go to each waypoint."""
        return self._goals.propose(observation, point)

    def check(self, weights: Weights, level: str) -> None:
        """Refuses a graph that was measured in another tolerance."""
        if UNIT_KEY in weights and not np.array_equal(weights[UNIT_KEY], self.unit):
            raise InputError(
                f"Level {level!r} measured its graph in the tolerance {weights[UNIT_KEY]}, and the "
                f"level below now has {self.unit}. Start a new run, with FineTuned for that."
            )
