"""Observations and actions at a graph's edge: a tensor for each leaf of the space."""

from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from rl_coach_lite.core.actions import ActionLayout
from rl_coach_lite.core.observations import SMALLEST_IMAGE, Field, ObservationLayout
from rl_coach_lite.core.spaces import Leaf, Path
from rl_coach_lite.environments.spec import Spec
from rl_coach_lite.export.graph import Expression, OnnxGraph, join


class Port(NamedTuple):
    name: str
    path: Path
    shape: tuple[int, ...]
    dtype: str


def _port(root: str, path: Path, leaf: Leaf, is_image: bool = False) -> Port:
    dtype = "uint8" if is_image else "float32" if np.dtype(leaf.dtype).kind == "f" else "int64"
    shape = tuple(map(int, leaf.shape or ()))
    return Port(".".join(map(str, [root, *path])), path, shape, dtype)


def observation_ports(layout: ObservationLayout) -> list[Port]:
    numbers = [_port("observation", field.path, field.space) for field in layout.fields]
    return numbers + [_port("observation", f.path, f.space, True) for f in layout.images]


def action_ports(layout: ActionLayout) -> list[Port]:
    pairs = zip(layout.paths, layout.leaves, strict=True)
    return [_port("action", path, leaf) for path, (leaf, _, _) in pairs]


class Observed:
    """A new graph, whose first inputs are the observation. It mirrors `ObservationLayout`."""

    def __init__(self, spec: Spec) -> None:
        self.graph, layout = OnnxGraph(), spec.observations
        self._leaves = {
            port.path: self.graph.input(port.name, port.shape, port.dtype).cast(np.float32)
            for port in observation_ports(layout)
        }
        flat = [self._leaves[f.path].reshape(f.size) for f in layout.fields if f.size]
        self.numbers = join(self.graph.zeros(0), *flat)

    def image(self, field: Field) -> Expression:
        """Channels last."""
        pixels = self._leaves[field.path]
        sides = [axis for axis, n in enumerate(pixels.shape) if n >= SMALLEST_IMAGE]
        pixels = pixels.transpose(sides + [a for a in range(len(pixels.shape)) if a not in sides])
        height, width = pixels.shape[:2]
        return pixels.reshape(height, width, field.size // (height * width))


def decode(layout: ActionLayout, row: Expression) -> dict[str, tuple[Expression, Any]]:
    """As `ActionLayout.decode`."""
    outputs = {}
    for port, (leaf, span, first) in zip(action_ports(layout), layout.leaves, strict=True):
        value = row[span] + first
        if isinstance(leaf, spaces.Box):
            value = value if port.dtype == "float32" else value.op("Round")
            value = value.clip(leaf.low.ravel(), leaf.high.ravel())
        outputs[port.name] = value.reshape(*port.shape), port.dtype
    return outputs
