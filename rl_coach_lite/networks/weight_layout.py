"""Named weights as one vector."""

import numpy as np

from rl_coach_lite.core.jobs import Weights


class WeightLayout:
    """Where each of some named arrays lies in one flat vector.

    Args:
        weights: Arrays of the shapes to lay out, in their order.

    Attributes:
        shapes: Each array's, by name.
        size: The length of the vector.
    """

    def __init__(self, weights: Weights) -> None:
        self.shapes = {name: array.shape for name, array in weights.items()}
        self._ends = np.cumsum([array.size for array in weights.values()])
        self.size = int(self._ends[-1])

    def flatten(self, weights: Weights) -> np.ndarray:
        """Returns the arrays as one float64 vector.

        Args:
            weights: Arrays by name. Those that are not in the layout are left out.
        """
        return np.concatenate([weights[name].ravel() for name in self.shapes], dtype=float)

    def unflatten(self, vectors: np.ndarray) -> Weights:
        """Returns the float32 arrays that a vector holds.

        Args:
            vectors: One vector, or a stack of them, whose leading axes each array then has.
        """
        parts = np.split(vectors.astype(np.float32), self._ends[:-1], -1)
        return {
            name: part.reshape(*vectors.shape[:-1], *shape)
            for (name, shape), part in zip(self.shapes.items(), parts, strict=True)
        }
