"""Compiles a TensorFlow function with XLA, and calls it with NumPy arrays."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from rl_coach_lite.core.errors import CoachError
from rl_coach_lite.core.overlap import long_call
from rl_coach_lite.networks import program_cache
from rl_coach_lite.networks.lazy import Tensor, tf
from rl_coach_lite.networks.tf_private import Program, borrowed_tensors, shared_program

LARGE_ARRAY = 2**15  # entries from which an array is not worth copying into a pack


class _Placement(NamedTuple):
    """Where one array lies in its pack."""

    array: int  # its index among all the arrays
    entries: slice


class _Packing:
    """Joins small arrays of one type into a single flat array, and splits it again.

    Each array that passes into or out of TensorFlow costs as much as a small gradient step.
    Images go in the order in which they lie in memory, since XLA transposes faster than NumPy.
    """

    def __init__(self, arrays: Sequence[Any]) -> None:
        self.shapes = [tuple(array.shape) for array in arrays]
        self._orders = [_memory_order(array) for array in arrays]
        packs: dict[str | int, list[_Placement]] = {}
        for index, array in enumerate(arrays):
            size = math.prod(array.shape)
            key = str(array.dtype) if size < LARGE_ARRAY else index
            pack = packs.setdefault(key, [])
            start = pack[-1].entries.stop if pack else 0
            pack.append(_Placement(index, slice(start, start + size)))
        self._packs = list(packs.values())

    def pack(self, arrays: Sequence[Any], library: Any) -> list[Any]:
        """Returns the packs. `library` is `np` or `tf`, whichever the arrays belong to."""
        arrays = [
            library.transpose(array, order) if order else array
            for array, order in zip(arrays, self._orders, strict=True)
        ]
        packed = []
        for pack in self._packs:
            flat = [library.reshape(arrays[placement.array], [-1]) for placement in pack]
            packed.append(library.concat(flat, axis=0) if len(flat) > 1 else flat[0])
        return packed

    def unpack(self, packed: Sequence[Any], library: Any) -> list[Any]:
        """Returns the arrays that `pack` joined."""
        arrays: list[Any] = [None] * len(self.shapes)
        for joined, pack in zip(packed, self._packs, strict=True):
            for index, entries in pack:
                arrays[index] = self._shaped(joined[entries], index, library)
        return arrays

    def _shaped(self, flat: Any, index: int, library: Any) -> Any:
        shape = self.shapes[index]
        order = self._orders[index]
        if not order:
            return library.reshape(flat, shape)
        stored = library.reshape(flat, [shape[axis] for axis in order])
        return library.transpose(stored, np.argsort(order))


def _memory_order(array: Any) -> tuple[int, ...] | None:
    """The axes of a batch of images whose channels lie one after another. None for any other."""
    if isinstance(array, np.ndarray) and array.ndim == 4 and array.strides[3] > array.strides[1]:
        return (0, 3, 1, 2)
    return None


class Compiled:
    """A function of tensors, compiled with XLA, that takes and returns NumPy arrays.

    It is traced once, for the shapes of its first call. Arguments and results may be nested in
    tuples, lists, dicts and named tuples.

    Args:
        function: Written with TensorFlow operations. It may read and assign variables.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._program: Program | None = None

    def __call__(self, *arguments: Any) -> Any:
        """Runs the function. Raises `CoachError` if the shapes are not the first call's."""
        if self._program is not None:
            return self._run(partial(long_call, self._program.call), arguments)
        self._program = self._trace(arguments)
        # The first call runs alone, since the cache serves one compilation at a time.
        with program_cache.kept(self._program.name):
            return self._run(self._program.call, arguments)

    def _run(self, call: Callable[..., Sequence[Tensor]], arguments: Any) -> Any:
        arrays = tf.nest.flatten(arguments)
        shapes = [array.shape for array in arrays]
        if shapes != self._inputs.shapes:
            raise CoachError(
                f"A compiled function got other shapes than at its first call: {shapes} after "
                f"{self._inputs.shapes}. Give it the same number of rows each time."
            )
        tensors = borrowed_tensors(self._inputs.pack(arrays, np))
        packed = [tensor.numpy() for tensor in call(*tensors)]
        return tf.nest.pack_sequence_as(self._output_nesting, self._outputs.unpack(packed, np))

    def _trace(self, arguments: Any) -> Program:
        arrays = tf.nest.flatten(arguments)
        input_nesting = _nesting(arguments)
        self._inputs = _Packing(arrays)

        def run(*packed: Tensor) -> list[Tensor]:
            inputs = tf.nest.pack_sequence_as(input_nesting, self._inputs.unpack(packed, tf))
            outputs = self._function(*inputs)
            tensors = tf.nest.flatten(outputs)
            self._output_nesting = _nesting(outputs)
            self._outputs = _Packing(tensors)
            return self._outputs.pack(tensors, tf)

        function = tf.function(run, jit_compile=True, autograph=False)
        examples = map(tf.constant, self._inputs.pack(arrays, np))
        return shared_program(function.get_concrete_function(*examples))


def _nesting(values: Any) -> Any:
    """The same containers with None for each array, so that no data is kept alive."""
    return tf.nest.map_structure(lambda _: None, values)
