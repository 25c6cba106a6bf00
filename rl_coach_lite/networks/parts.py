"""The configs from which a network is put together."""

from collections.abc import Callable
from typing import Annotated, Any, ClassVar

from pydantic import Field, PositiveInt

from rl_coach_lite.core.config import Config

NATURE = ((32, 8, 4), (64, 4, 2), (64, 3, 1))  # Mnih et al. 2015


class Dense(Config):
    """Encodes a key with dense layers. An image is flattened first."""

    units: Annotated[tuple[PositiveInt, ...], Field(min_length=1)]
    """In each layer."""


class Convolutions(Config):
    """Encodes an image, with ReLU and no padding."""

    layers: tuple[tuple[PositiveInt, PositiveInt, PositiveInt], ...] = NATURE
    """The filters, size and stride of each."""
    units: tuple[PositiveInt, ...] = ()
    """Dense layers after them."""


class KerasModel(Config):
    """Your own model. It always runs as in inference, and acting with it needs TensorFlow."""

    build: Callable[..., Any]
    """For an encoder, `build(shape)`. For a whole network, `build(shapes, outputs)`, whose model
    takes a list: a vector, then each image. Images come as floats in [0, 1]."""


Encoder = Dense | Convolutions | KerasModel


class Recurrence(Config):
    gates: ClassVar[int]
    vectors: ClassVar[int]  # in its state

    units: PositiveInt = 64
    """Of the cell."""
    sequence: PositiveInt = 16
    """Decisions through which gradients flow. The memory itself lasts for a whole attempt."""

    @property
    def width(self) -> int:
        return self.vectors * self.units


class LSTM(Recurrence):
    gates, vectors = 4, 2


class GRU(Recurrence):
    gates, vectors = 3, 1
