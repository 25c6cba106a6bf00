"""A network's description, from which come both its Keras layers and its NumPy forward pass."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.jobs import Weights
from rl_coach_lite.networks.board import JoinPlaces, SplitPlaces
from rl_coach_lite.networks.layers import (
    Activation,
    CellLayer,
    ConvolutionLayer,
    DenseLayer,
    Layer,
    UserModelLayer,
)
from rl_coach_lite.networks.noisy import NoisyLayer
from rl_coach_lite.networks.parts import Convolutions, Encoder, KerasModel, Recurrence

Shape = tuple[int, ...]
HIDDEN_GAIN = 2**0.5  # of orthogonal first weights, before the last layer
MOST_FURTHER_OUTPUTS = 2  # beside those of a board's places: a pass, and a dueling network's value


class Encoded(NamedTuple):
    """One key of the observation, with its encoder."""

    key: str
    source: int  # which of the inputs holds it: 0 is the vector, and the rest are images
    columns: tuple[int, ...]  # of the vector
    encoder: Encoder


class Branch(NamedTuple):
    """The layers of one encoder, and the input that they take."""

    source: int
    columns: list[int]
    layers: list[Layer]


@dataclass(frozen=True)
class Network:
    """The description of a neural network, without weights. `NetworkAgent.network` makes one.

    Each encoder's features are joined to the vector's other columns. They go through the recurrent
    cell, if there is one, then the hidden layers and a linear last layer.

    Args:
        name: Starts the names of its weights, such as "q/dense0/kernel".
        inputs: The shape of the vector, then that of each image, without the batch.
        hidden: Units in each hidden layer.
        outputs: Units in the last layer.
        activation: Of the hidden layers.
        output_gain: With it, weights start orthogonal, and the last layer's at this scale. Without,
            they start uniform within 1 / sqrt(inputs).
        encoded: The inputs that have encoders. Any other image gets the default convolutions.
        recurrence: An `LSTM` or a `GRU` before the hidden layers.
        model: A user's Keras model that stands for all the layers.
        noisy: The hidden layers and the last one have learned noise on their weights (Fortunato et
            al. 2018). Not with `recurrence` or `model`.

    Example:
        ```python
        decoder = Network("decoder", inputs=((8,),), hidden=(64,), outputs=3, activation="relu")
        ```
    """

    name: str
    inputs: tuple[Shape, ...]
    hidden: tuple[int, ...]
    outputs: int
    activation: Activation
    output_gain: float | None = None
    encoded: tuple[Encoded, ...] = ()
    recurrence: Recurrence | None = None
    model: KerasModel | None = None
    noisy: bool = False

    def __post_init__(self) -> None:
        if self.noisy and (self.recurrence or self.model):
            raise InputError(f"The noisy network {self.name!r} cannot have recurrence or a model.")

    @property
    def noise_size(self) -> int:
        """The standard normal numbers in one draw of its noise, or 0 if it is not noisy."""
        return sum(layer.noise_size for layer in self.trunk)

    @property
    def state(self) -> int:
        """The columns of its recurrent state, or 0."""
        return self.recurrence.width if self.recurrence else 0

    @property
    def weight_names(self) -> list[str]:
        """The names of all its weights, from the first layer to the last."""
        return [f"{layer.name}/{part}" for layer in self.layers for part in layer.shapes]

    def initial(self, rng: np.random.Generator) -> Weights:
        """Returns random first weights.

        Args:
            rng: Draws them.
        """
        weights = {}
        last = [layer for layer in self.trunk if not isinstance(layer, JoinPlaces)][-1]
        for layer in self.layers:
            gain = self.output_gain
            if gain and layer is not last:
                gain = HIDDEN_GAIN
            for part, value in layer.initial(rng, gain).items():
                weights[f"{layer.name}/{part}"] = value
        return weights

    @cached_property
    def unencoded_columns(self) -> list[int] | None:
        """The vector's columns that have no encoder, or None if that is all of them."""
        encoded = {column for entry in self.encoded for column in entry.columns}
        if not encoded:
            return None
        return [column for column in range(self.inputs[0][0]) if column not in encoded]

    @cached_property
    def branches(self) -> list[Branch]:
        """The encoders: those of the vector's keys, then one for each image."""
        if self.model:
            return []
        vectors = [entry for entry in self.encoded if entry.source == 0]
        by_prefix = {f"vector{index}_": entry for index, entry in enumerate(vectors)}
        images = {entry.source: entry for entry in self.encoded}
        for source in range(1, len(self.inputs)):
            default = Encoded("", source, (), Convolutions())
            by_prefix[f"image{source - 1}_"] = images.get(source, default)
        return [
            Branch(entry.source, list(entry.columns), self._encoder_layers(prefix, entry))
            for prefix, entry in by_prefix.items()
        ]

    @cached_property
    def trunk(self) -> list[Layer]:
        """The layers after the encoders."""
        if self.model:
            return [
                UserModelLayer(f"{self.name}/model", self.model, list(self.inputs), self.outputs)
            ]
        width = self.inputs[0][0] if self.unencoded_columns is None else len(self.unencoded_columns)
        width += sum(math.prod(branch.layers[-1].output) for branch in self.branches)
        if split := self._board_places(width):
            return self._board_trunk(split)
        layers: list[Layer] = []
        if self.recurrence:
            layers.append(CellLayer(f"{self.name}/cell", width, self.recurrence))
            width = self.recurrence.units
        kind = NoisyLayer if self.noisy else DenseLayer
        layers += self._dense_layers(kind, "dense", 0, width, self.hidden)
        if self.hidden:
            width = self.hidden[-1]
        layers.append(kind(f"{self.name}/dense{len(self.hidden)}", width, self.outputs, None))
        return layers

    @property
    def layers(self) -> list[Layer]:
        """All the layers: the encoders', then the trunk's."""
        return [*(layer for branch in self.branches for layer in branch.layers), *self.trunk]

    def _board_places(self, width: int) -> SplitPlaces | None:
        """The first layer of a trunk that scores a board's places, if those are its outputs."""
        encoders = [entry.encoder for entry in self.encoded]
        has_board = any(isinstance(each, Convolutions) and each.board for each in encoders)
        if not has_board or len(self.inputs) > 2 or self.recurrence or self.noisy:
            return None
        board = self.branches[-1].layers[-1].output
        rows, columns, _ = board
        for places in (rows * columns, columns):
            if 0 <= self.outputs - places <= MOST_FURTHER_OUTPUTS:
                return SplitPlaces(f"{self.name}/split", width, board, places)
        return None

    def _board_trunk(self, split: SplitPlaces) -> list[Layer]:
        """The hidden layers and the last one, which run once for each place."""
        join = JoinPlaces(f"{self.name}/join", split.places, self.outputs)
        hidden = self._dense_layers(DenseLayer, "dense", 0, split.output[0], self.hidden)
        (width,) = [split, *hidden][-1].output
        last = DenseLayer(f"{self.name}/dense{len(hidden)}", width, join.units, None)
        return [split, *hidden, last, join]

    def _dense_layers(
        self,
        kind: type[DenseLayer],
        prefix: str,
        first_depth: int,
        width: int,
        units: Sequence[int],
    ) -> list[Layer]:
        layers: list[Layer] = []
        for depth, count in enumerate(units, first_depth):
            layers.append(kind(f"{self.name}/{prefix}{depth}", width, count, self.activation))
            width = count
        return layers

    def _encoder_layers(self, prefix: str, entry: Encoded) -> list[Layer]:
        shape = self.inputs[entry.source] if entry.source else (len(entry.columns),)
        if isinstance(entry.encoder, KerasModel):
            return [UserModelLayer(f"{self.name}/{prefix}model", entry.encoder, shape)]
        layers: list[Layer] = []
        if isinstance(entry.encoder, Convolutions):
            if not (entry.source and entry.encoder.layers):
                raise InputError(
                    f"Convolutions need layers and an image, which {entry.key!r} lacks. An image "
                    "is a Box or a MultiBinary with 2 to 4 axes."
                )
            convolutions = entry.encoder.layers_for(shape[0], shape[1])
            for depth, (filters, size, stride) in enumerate(convolutions):
                name = f"{self.name}/{prefix}{depth}"
                border = size // 2 if entry.encoder.board else 0
                motion = 0 if depth else entry.encoder.motion
                layers.append(ConvolutionLayer(name, shape, filters, size, stride, border, motion))
                shape = layers[-1].output
                if min(shape) < 1:
                    raise InputError(
                        f"The image {entry.key!r}, of shape {self.inputs[entry.source]}, is too "
                        f"small for the convolutions {convolutions}."
                    )
        units = entry.encoder.units
        return layers + self._dense_layers(DenseLayer, prefix, len(layers), math.prod(shape), units)
