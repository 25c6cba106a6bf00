"""Named weights as one vector."""

import numpy as np

from rl_coach_lite.core.jobs import Weights


class Flat:
    def __init__(self, weights: Weights) -> None:
        self.shapes = {name: value.shape for name, value in weights.items()}
        self._ends = np.cumsum([value.size for value in weights.values()])
        self.size = int(self._ends[-1])

    def vector(self, weights: Weights) -> np.ndarray:
        return np.concatenate([weights[name].ravel() for name in self.shapes], dtype=float)

    def weights(self, vectors: np.ndarray) -> Weights:
        """Any leading axes stay."""
        parts = np.split(vectors.astype(np.float32), self._ends[:-1], -1)
        return {
            name: part.reshape(*vectors.shape[:-1], *shape)
            for (name, shape), part in zip(self.shapes.items(), parts, strict=True)
        }
