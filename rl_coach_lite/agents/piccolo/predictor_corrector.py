"""PicCoLO's prediction step and correction step, on any of its base optimizers."""

import numpy as np

from rl_coach_lite.agents.piccolo.optimizers import SGD, Adam, NaturalGradient, SolveFisher
from rl_coach_lite.extending import State

OPTIMIZERS: dict[str, type[SGD]] = {"sgd": SGD, "adam": Adam, "natural": NaturalGradient}


class PredictorCorrector:
    """Turns predicted and real gradients into directions for the policy's weights.

    With SGD, the directions so far add up to g(1) + ... + g(n) + prediction(n + 1), since each
    correction cancels a prediction.

    Args:
        optimizer: A key of `OPTIMIZERS`.
        corrects: False for Dyna, which takes no prediction back.
    """

    def __init__(self, optimizer: str, corrects: bool) -> None:
        self._optimizer = OPTIMIZERS[optimizer]()
        self._corrects = corrects
        self.prediction: np.ndarray | None = None  # the newest

    def predict(self, prediction: np.ndarray, solve: SolveFisher) -> np.ndarray:
        """Returns the direction along a predicted gradient."""
        self.prediction = prediction
        return self._optimizer.direction(prediction, solve)

    def correct(self, gradient: np.ndarray, solve: SolveFisher) -> np.ndarray:
        """Returns the direction along what the newest prediction missed of the real gradient."""
        if self.prediction is None or not self._corrects:
            return self._optimizer.adapt(gradient, 0.0, solve)
        return self._optimizer.adapt(gradient, self.prediction, solve)

    def state(self) -> State:
        """Returns the optimizer's state and the newest prediction."""
        return {"optimiser": self._optimizer.state(), "prediction": self.prediction}

    def restore(self, state: State) -> None:
        """Goes back to what `state` returned."""
        self._optimizer.restore(state["optimiser"])
        self.prediction = state["prediction"]
