"""PicCoLO's two steps, on any optimiser."""

import numpy as np

from rl_coach_lite.agents.common.optimizers import SGD, Adam, NaturalGradient, Solve
from rl_coach_lite.core.protocols import State

# A prediction is divided by the scale of past errors, which by chance is near 0 in some entries.
ADAM_FLOOR = 0.3


class Stepper:
    """Both steps return a direction. With SGD, the directions so far add up to
    g(1) + ... + g(n) + prediction(n + 1), since each correction cancels a prediction."""

    def __init__(self, optimiser: str, corrects: bool) -> None:
        kinds = {"sgd": SGD(), "adam": Adam(ADAM_FLOOR), "natural": NaturalGradient()}
        self._optimiser, self._corrects = kinds[optimiser], corrects
        self.prediction: np.ndarray | None = None

    def correct(self, gradient: np.ndarray, solve: Solve) -> np.ndarray:
        guess, self.prediction = self.prediction if self._corrects else None, None
        return self._optimiser.adapt(gradient, 0.0 if guess is None else guess, solve)

    def predict(self, prediction: np.ndarray, solve: Solve) -> np.ndarray:
        self.prediction = prediction
        return self._optimiser.along(prediction, solve)

    def state(self) -> State:
        return {"optimiser": self._optimiser.state(), "prediction": self.prediction}

    def restore(self, state: State) -> None:
        self._optimiser.restore(state["optimiser"])
        self.prediction = state["prediction"]
