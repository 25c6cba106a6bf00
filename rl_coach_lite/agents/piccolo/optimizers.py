"""PicCoLO's base optimizers. They work on one flat vector, and can step without adapting.

Each method returns a direction, which is to be scaled by the step size and added to the weights.
"""

from collections.abc import Callable

import numpy as np

from rl_coach_lite.extending import State

SolveFisher = Callable[[np.ndarray], np.ndarray]
"""Takes g to F^-1 g, for the policy's Fisher matrix F."""


class SGD:
    """Plain gradient ascent. It also holds the running moments that its subclasses need."""

    def __init__(self) -> None:
        self._count = 0
        self._first_moment: np.ndarray | float = 0.0
        self._second_moment: np.ndarray | float = 0.0

    def adapt(
        self, gradient: np.ndarray, prediction: np.ndarray | float, solve: SolveFisher
    ) -> np.ndarray:
        """Learns from, and steps along, the error of a prediction that was followed already."""
        return gradient - prediction

    def direction(self, gradient: np.ndarray, solve: SolveFisher) -> np.ndarray:
        """Steps along a gradient and learns nothing. It comes after at least one `adapt`."""
        return gradient

    def state(self) -> State:
        """Returns the step count and the moments."""
        return {"count": self._count, "first": self._first_moment, "second": self._second_moment}

    def restore(self, state: State) -> None:
        """Goes back to what `state` returned."""
        self._count = state["count"]
        self._first_moment = state["first"]
        self._second_moment = state["second"]


class Adam(SGD):
    """Adam (Kingma and Ba 2015), whose scale follows the errors of the predictions."""

    BETA1 = 0.9
    BETA2 = 0.999
    # No entry's scale counts as less than this share of the mean one. A prediction is divided by
    # the scale of past errors, which by chance is near 0 in some entries.
    SCALE_FLOOR = 0.3

    def adapt(
        self, gradient: np.ndarray, prediction: np.ndarray | float, solve: SolveFisher
    ) -> np.ndarray:
        error = gradient - prediction
        self._count += 1
        self._first_moment = self.BETA1 * self._first_moment + (1 - self.BETA1) * gradient
        self._second_moment = self.BETA2 * self._second_moment + (1 - self.BETA2) * error**2
        # The prediction stays out of the momentum, which would take it back only little by little.
        momentum = self._first_moment / (1 - self.BETA1**self._count)
        return self.direction(momentum - prediction, solve)

    def direction(self, gradient: np.ndarray, solve: SolveFisher) -> np.ndarray:
        scale = np.sqrt(self._second_moment / (1 - self.BETA2**self._count))
        return gradient / (np.maximum(scale, self.SCALE_FLOOR * scale.mean()) + 1e-8)


class NaturalGradient(SGD):
    """F^-1 g / sqrt(G), where G is a running mean of g F^-1 g / 2 (Cheng et al. 2019).

    A step along a typical gradient then has a KL divergence of about the step size squared.
    """

    BETA = 0.9

    def adapt(
        self, gradient: np.ndarray, prediction: np.ndarray | float, solve: SolveFisher
    ) -> np.ndarray:
        error = gradient - prediction
        natural_error = solve(error)
        kl = max(float(error @ natural_error), 0) / 2
        self._count += 1
        self._second_moment = self.BETA * self._second_moment + (1 - self.BETA) * kl
        return natural_error / self._scale()

    def direction(self, gradient: np.ndarray, solve: SolveFisher) -> np.ndarray:
        return solve(gradient) / self._scale()

    def _scale(self) -> float:
        return float(np.sqrt(self._second_moment / (1 - self.BETA**self._count))) + 1e-8
