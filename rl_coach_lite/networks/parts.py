"""The configs from which a network is put together."""

from collections.abc import Callable
from typing import Annotated, Any, ClassVar

from pydantic import Field, NonNegativeFloat, PositiveInt

from rl_coach_lite.core.config import Config
from rl_coach_lite.core.markers import FixedOnResume
from rl_coach_lite.core.observations import SMALLEST_IMAGE

NATURE = ((32, 8, 4), (64, 4, 2), (64, 3, 1))  # Mnih et al. 2015


class Dense(Config):
    """An encoder of dense layers, for one key of the observation. An image is flattened first."""

    units: Annotated[tuple[PositiveInt, ...], Field(min_length=1)]
    """In each layer."""


class Convolutions(Config):
    """An encoder of convolutions with ReLU, for an image."""

    layers: tuple[tuple[PositiveInt, PositiveInt, PositiveInt], ...] = NATURE
    """The filters, size and stride of each. The default, from Mnih et al. (2015), needs 36 pixels
    each way, and on a smaller image gives way to layers that fit it."""
    units: tuple[PositiveInt, ...] = ()
    """Dense layers after them."""
    board: bool = False
    """The image is a game's board, so windows are centred on every cell. If there is an action for
    each cell or each column, the hidden layers score them all with the same weights."""
    motion: NonNegativeFloat = 0
    """For a stack of grey frames. If it is not 0, the first layer sees the newest frame, and the
    changes from each frame to the next times this. Small things that move then stand out."""

    def model_post_init(self, context: object) -> None:
        """Refuses layers that would not keep a board's shape."""
        keeps_shape = all(size % 2 and stride == 1 for _, size, stride in self.layers)
        if self.board and (self.units or not keeps_shape):
            raise ValueError("for a board, give layers of odd size and stride 1, and no units")
        if self.board and self.motion:
            raise ValueError("motion is for a stack of frames, and not for a board")

    def layers_for(self, height: int, width: int) -> tuple[tuple[int, int, int], ...]:
        """The filters, size and stride of each layer, for an image of this size.

        Args:
            height: In pixels.
            width: In pixels.
        """
        shorter = min(height, width)
        if self.layers != NATURE or shorter >= SMALLEST_IMAGE:
            return self.layers
        if shorter < 7:
            return ((16, min(shorter, 3), 1),)
        if shorter < 13:
            return ((16, 3, 1), (32, 3, 1))
        # In a grid world every cell counts, so the windows must end exactly at both far edges.
        for stride in (2, 3, 4):
            size = stride + 1 + (height - 1) % stride
            if (width - size) % stride == 0:
                return ((16, size, stride), (32 if shorter < 24 else 16, 3, 1))
        return ((8, 3, 1),)


class KerasModel(Config):
    """A Keras model of your own, as an encoder or as a whole network.

    It always runs as in inference, and acting with it needs TensorFlow.
    """

    build: Callable[..., Any]
    """For an encoder, `build(shape)`. For a whole network, `build(shapes, outputs)`, whose model
    takes a list: a vector, then each image. Images come as floats in [0, 1]."""


Encoder = Dense | Convolutions | KerasModel


class Recurrence(Config):
    """The settings of a recurrent cell, which gives an agent a memory within an episode."""

    gates: ClassVar[int]
    vectors: ClassVar[int]  # in its state

    units: Annotated[PositiveInt, FixedOnResume("it shapes the stored networks")] = 64
    """Of the cell."""
    sequence: PositiveInt = 16
    """Decisions through which gradients flow. The memory itself lasts for the level's episode."""

    @property
    def width(self) -> int:
        """The columns of its state."""
        return self.vectors * self.units


class LSTM(Recurrence):
    """A long short-term memory cell (Hochreiter and Schmidhuber 1997), for `recurrence=`."""

    gates = 4
    vectors = 2


class GRU(Recurrence):
    """A gated recurrent unit (Cho et al. 2014), for `recurrence=`."""

    gates = 3
    vectors = 1
