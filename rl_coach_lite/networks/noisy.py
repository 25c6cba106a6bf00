"""Noisy layers (Fortunato et al. 2018, "Noisy networks for exploration")."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rl_coach_lite.core.jobs import Weights
from rl_coach_lite.networks.layers import ZERO, Activation, DenseLayer

FIRST_STD = 0.5  # divided by the root of the layer's inputs


class NoisyLayer(DenseLayer):
    """A fully connected layer whose every weight has a learned mean and a learned noise scale.

    The noise is factorized: each input i and each unit j draws one standard normal number e, and
    the weight between them gets f(e_i) f(e_j), where f(e) = sign(e) sqrt(|e|).
    """

    def __init__(self, name: str, width: int, units: int, activation: Activation | None) -> None:
        super().__init__(name, width, units, activation)
        self.shapes |= {"kernel_std": (width, units), "bias_std": (units,)}
        self.noise_size = width + units

    def initial(self, rng: np.random.Generator, gain: float | None) -> Weights:
        means = super().initial(rng, gain)
        std = FIRST_STD * len(means["kernel"]) ** -0.5
        return means | {f"{part}_std": np.full_like(mean, std) for part, mean in means.items()}

    def numpy_form(self, *weights: np.ndarray) -> Callable[..., Any]:
        kernel, bias, kernel_std, bias_std = weights
        without_noise = super().numpy_form(kernel, bias)
        width = len(kernel)

        def forward(x: np.ndarray, rng: np.random.Generator | None = None) -> np.ndarray:
            if rng is None:
                return without_noise(x)
            noise = rng.standard_normal((len(x), self.noise_size), np.float32)
            factors = np.copysign(np.sqrt(np.abs(noise)), noise)
            # In this order, each row has noise of its own without a kernel of its own.
            shift = ((x * factors[:, :width]).dot(kernel_std) + bias_std) * factors[:, width:]
            x = x.dot(kernel) + bias + shift
            if self.activation is None:
                return x
            return np.maximum(x, ZERO) if self.activation == "relu" else np.tanh(x)

        return forward

    def keras_form(self) -> Any:
        from rl_coach_lite.networks.fast_layers import NoisyDense

        width, units = self.shapes["kernel"]
        layer = NoisyDense(units, self.activation, kernel_initializer="zeros")
        layer.build((None, width))
        return layer
