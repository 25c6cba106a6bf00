"""A network's description, from which come both its Keras model and its NumPy forward pass."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.jobs import Weights
from rl_coach_lite.networks.layers import (
    Activation,
    CellLayer,
    ConvolutionLayer,
    DenseLayer,
    Layer,
    OwnLayer,
)
from rl_coach_lite.networks.parts import Convolutions, Encoder, KerasModel, Recurrence

Shape = tuple[int, ...]


class Encoded(NamedTuple):
    """One key of the observation, with its encoder."""

    key: str
    source: int  # among the inputs, where 0 is the vector
    columns: tuple[int, ...]  # of the vector
    encoder: Encoder


class Branch(NamedTuple):
    source: int
    columns: list[int]
    layers: list[Layer]


@dataclass(frozen=True)
class Network:
    """The plain part of the vector and each encoder's features are joined, and go through the
    recurrent cell, if there is one, and the dense layers."""

    name: str
    inputs: tuple[Shape, ...]
    hidden: tuple[int, ...]
    outputs: int
    activation: Activation
    output_gain: float | None = None
    """With a gain, weights start orthogonal; without, uniform within 1 / sqrt(inputs)."""
    encoded: tuple[Encoded, ...] = ()
    """An image that is not among these gets the default convolutions."""
    recurrence: Recurrence | None = None
    whole: KerasModel | None = None

    @property
    def state(self) -> int:
        return self.recurrence.width if self.recurrence else 0

    @cached_property
    def plain(self) -> list[int] | None:
        """The vector's columns that have no encoder, or None if none has one."""
        taken = {column for entry in self.encoded for column in entry.columns}
        return [c for c in range(self.inputs[0][0]) if c not in taken] if taken else None

    @cached_property
    def branches(self) -> list[Branch]:
        images = {i: Encoded("", i, (), Convolutions()) for i in range(1, len(self.inputs))}
        images |= {entry.source: entry for entry in self.encoded if entry.source}
        vectors = [entry for entry in self.encoded if not entry.source]
        named = {f"vector{index}_": entry for index, entry in enumerate(vectors)}
        named |= {f"image{source - 1}_": entry for source, entry in images.items()}
        return [
            Branch(entry.source, list(entry.columns), list(self._encoder(prefix, entry)))
            for prefix, entry in ({} if self.whole else named).items()
        ]

    @cached_property
    def trunk(self) -> list[Layer]:
        if self.whole:
            return [OwnLayer(f"{self.name}/model", self.whole, list(self.inputs), self.outputs)]
        width = self.inputs[0][0] if self.plain is None else len(self.plain)
        width += sum(math.prod(branch.layers[-1].output) for branch in self.branches)
        layers: list[Layer] = []
        if self.recurrence:
            layers.append(CellLayer(f"{self.name}/cell", width, self.recurrence))
            width = self.recurrence.units
        layers += self._dense("dense", 0, width, self.hidden)
        last = f"{self.name}/dense{len(self.hidden)}", (width, *self.hidden)[-1], self.outputs
        return [*layers, DenseLayer(*last, None)]

    @property
    def layers(self) -> list[Layer]:
        return [*(layer for branch in self.branches for layer in branch.layers), *self.trunk]

    def initial(self, rng: np.random.Generator) -> Weights:
        weights = {}
        for layer in self.layers:
            gain = self.output_gain and (self.output_gain if layer is self.trunk[-1] else 2**0.5)
            for part, value in layer.initial(rng, gain).items():
                weights[f"{layer.name}/{part}"] = value
        return weights

    def _dense(self, prefix: str, first: int, width: int, units: Shape) -> Iterator[Layer]:
        for depth, count in enumerate(units, first):
            yield DenseLayer(f"{self.name}/{prefix}{depth}", width, count, self.activation)
            width = count

    def _encoder(self, prefix: str, entry: Encoded) -> Iterator[Layer]:
        shape = self.inputs[entry.source] if entry.source else (len(entry.columns),)
        if isinstance(entry.encoder, KerasModel):
            yield OwnLayer(f"{self.name}/{prefix}model", entry.encoder, shape)
            return
        convolutions: tuple[tuple[int, int, int], ...] = ()
        if isinstance(entry.encoder, Convolutions):
            if not (entry.source and entry.encoder.layers):
                raise InputError(
                    f"Convolutions need layers and an image, which {entry.key!r} lacks. An image "
                    "is a Box or a MultiBinary with 2 to 4 axes."
                )
            convolutions = entry.encoder.layers_for(shape[0], shape[1])
        for depth, sizes in enumerate(convolutions):
            layer = ConvolutionLayer(f"{self.name}/{prefix}{depth}", shape, *sizes)
            if min(shape := layer.output) < 1:
                raise InputError(
                    f"The image {entry.key!r}, of shape {self.inputs[entry.source]}, is too small "
                    f"for the convolutions {convolutions}."
                )
            yield layer
        yield from self._dense(prefix, len(convolutions), math.prod(shape), entry.encoder.units)
