"""Gives each element of each tensor and constant of a graph a number: its id.

A traced array is a real NumPy array of such ids. Slicing, reshaping, joining and assigning only
move ids about, so NumPy does them itself, views included. Nodes are added only when arithmetic
needs the elements as one tensor.
"""

import bisect
import math
from typing import Any, NamedTuple

import numpy as np

from rl_coach_lite.export.tracing.graph import OnnxGraph, OnnxTensor, Unexportable, graph_dtype

ElementSource = OnnxTensor | np.ndarray


class _Group(NamedTuple):
    """The elements of an array that come from one source."""

    source: ElementSource
    places: np.ndarray  # in the flattened array
    offsets: np.ndarray  # in the flattened source


class Elements:
    """The table from ids to the elements that they stand for."""

    def __init__(self, graph: OnnxGraph) -> None:
        self.graph = graph
        self._sources: list[ElementSource] = []
        self._first_ids = [0]  # of each source, and of the next one

    def add(self, source: ElementSource) -> np.ndarray:
        """New ids for the elements of a tensor or a constant, in its shape."""
        first = self._first_ids[-1]
        self._sources.append(source)
        self._first_ids.append(first + math.prod(source.shape))
        return np.arange(first, self._first_ids[-1]).reshape(source.shape)

    def constant(self, ids: np.ndarray, dtype: np.dtype[Any]) -> np.ndarray | None:
        """The values of these elements, or None if any depends on the graph's inputs."""
        values = np.empty(ids.size, dtype)
        for source, places, offsets in self._by_source(ids, dtype):
            if isinstance(source, OnnxTensor):
                return None
            values[places] = source.ravel()[offsets]
        return values.reshape(ids.shape)

    def tensor(self, ids: np.ndarray, dtype: np.dtype[Any]) -> OnnxTensor:
        """These elements as one tensor, each row of which has the shape of `ids`."""
        groups = self._by_source(ids, dtype)
        if len(groups) == 1:
            source, _, offsets = groups[0]
            return self._pick(source, offsets.reshape(ids.shape))
        parts = [self._pick(source, offsets) for source, _, offsets in groups]
        joined = self.graph.node("Concat", parts, (ids.size,), dtype, axis=1)
        order = np.argsort(np.concatenate([places for _, places, _ in groups]))
        return self._pick(joined, order.reshape(ids.shape))

    def _by_source(self, ids: np.ndarray, dtype: np.dtype[Any]) -> list[_Group]:
        """The elements of `ids`, grouped by their sources in the order in which these appear."""
        flat = ids.ravel()
        groups = []
        left = np.ones(flat.size, bool)
        while left.any():
            owner = bisect.bisect_right(self._first_ids, flat[left.argmax()]) - 1
            first, stop = self._first_ids[owner : owner + 2]
            source = self._sources[owner]
            if graph_dtype(source.dtype) != graph_dtype(dtype):
                raise Unexportable("the use of an observation row's bytes as numbers")
            places = np.flatnonzero((flat >= first) & (flat < stop))
            left[places] = False
            groups.append(_Group(source, places, flat[places] - first))
        return groups

    def _pick(self, source: ElementSource, offsets: np.ndarray) -> OnnxTensor:
        """The elements of one source at these flat offsets, by the cheapest operator."""
        graph = self.graph
        if not isinstance(source, OnnxTensor):
            values = source.ravel()[offsets.ravel()]
            return graph.reshape(graph.for_each_row(values), offsets.shape)
        size = math.prod(source.shape)
        if np.array_equal(offsets.ravel(), np.arange(size)):
            return graph.reshape(source, offsets.shape)
        axes = np.argsort([-step for step in steps_along_axes(offsets)])
        untransposed = offsets.transpose(axes)
        if np.array_equal(untransposed.ravel(), np.arange(size)):
            whole = graph.reshape(source, untransposed.shape)
            return graph.transpose(whole, np.argsort(axes).tolist())
        operands: list[ElementSource] = [graph.reshape(source, (size,)), offsets.astype(np.int32)]
        return graph.node("Gather", operands, offsets.shape, source.dtype, axis=1)


def steps_along_axes(ids: np.ndarray) -> list[int]:
    """By how much the first id changes with one step along each axis; 0 for an axis of length 1."""
    first = ids.flat[0]
    return [int(ids.take(min(1, n - 1), axis).flat[0] - first) for axis, n in enumerate(ids.shape)]
