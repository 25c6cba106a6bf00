"""XLA compilation, done once in a process for each distinct computation."""

import hashlib
import math
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from rl_coach_lite.core.overlap import long_call
from rl_coach_lite.networks.runtime import tf

ALONE = 2**15  # entries from which an array is not worth copying into a pack
# Levels that are alike, and the runs of a sweep, trace equal graphs over their own variables.
_known: dict[bytes, Any] = {}


def _fingerprint(concrete: Any) -> bytes:
    """Of the graph, but for the serial numbers in the names of its functions."""
    graph = concrete.graph.as_graph_def(add_shapes=True)
    functions = {function.signature.name: function for function in graph.library.function}
    names = sorted(functions, key=lambda name: name.rpartition("_")[2].zfill(12))
    text = "".join(map(str, [*graph.node, *(functions[name] for name in names)]))
    text = re.sub(r"CustomGradient-\d+", "", text)
    for index, name in enumerate(names):
        text = re.sub(rf"{re.escape(name)}(?!\d)", f"<function {index}>", text)
    return hashlib.sha256(text.encode()).digest()


class _Packing:
    """Small arrays of one type cross into TensorFlow, or out of it, as one: each crossing costs
    as much as a small update."""

    def __init__(self, arrays: Sequence[Any]) -> None:
        self.shapes = [tuple(array.shape) for array in arrays]
        groups: dict[Any, list[tuple[int, slice]]] = {}
        for index, array in enumerate(arrays):
            size = math.prod(array.shape)
            group = groups.setdefault(str(array.dtype) if size < ALONE else index, [])
            start = group[-1][1].stop if group else 0
            group.append((index, slice(start, start + size)))
        self._groups = list(groups.values())

    def pack(self, arrays: Sequence[Any], library: Any) -> list[Any]:
        return [
            library.concat([library.reshape(arrays[index], [-1]) for index, _ in group], axis=0)
            if len(group) > 1
            else library.reshape(arrays[group[0][0]], [-1])
            for group in self._groups
        ]

    def unpack(self, packed: Sequence[Any], library: Any) -> list[Any]:
        arrays: list[Any] = [None] * len(self.shapes)
        for whole, group in zip(packed, self._groups, strict=True):
            for index, part in group:
                arrays[index] = library.reshape(whole[part], self.shapes[index])
        return arrays


class Compiled:
    """A function of nested arrays, for the shapes of its first call."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._call: Any = None

    def __call__(self, *arguments: Any) -> Any:
        flat = tf.nest.flatten(arguments)
        if self._call is None:
            self._trace(tf.nest.map_structure(lambda _: None, arguments), flat)
        if [array.shape for array in flat] != self._inward.shapes:
            raise ValueError("A compiled function got other shapes than at its first call.")
        inputs = map(tf.constant, self._inward.pack(flat, np))
        packed = [tensor.numpy() for tensor in long_call(self._call, *inputs, *self._captures)]
        return tf.nest.pack_sequence_as(self._outputs, self._outward.unpack(packed, np))

    def _trace(self, structure: Any, flat: list[Any]) -> None:
        def run(*packed: Any) -> Any:
            arguments = tf.nest.pack_sequence_as(structure, self._inward.unpack(packed, tf))
            outputs = self._function(*arguments)
            self._outputs = tf.nest.map_structure(lambda _: None, outputs)
            self._outward = _Packing(tensors := tf.nest.flatten(outputs))
            return self._outward.pack(tensors, tf)

        self._inward = _Packing(flat)
        inputs = map(tf.constant, self._inward.pack(flat, np))
        concrete = tf.function(run, jit_compile=True, autograph=False).get_concrete_function(
            *inputs
        )
        self._captures = concrete.captured_inputs
        self._call = _known.setdefault(_fingerprint(concrete), concrete.inference_fn).call_flat
