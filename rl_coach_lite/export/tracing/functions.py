"""NumPy's functions that rearrange, create and reduce arrays, on traced arrays."""

import functools
import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.lib.stride_tricks import sliding_window_view

from rl_coach_lite.export.tracing.array import (
    TRANSLATIONS,
    TracedArray,
    example,
    recording_of,
    translates,
)
from rl_coach_lite.export.tracing.graph import Unexportable
from rl_coach_lite.export.tracing.ufuncs import number_dtype

# These only move the elements of their first argument.
REARRANGING = (
    np.reshape, np.ravel, np.squeeze, np.expand_dims, np.atleast_1d, np.atleast_2d, np.copy,
    np.transpose, np.moveaxis, np.swapaxes, np.flip, np.roll, np.delete, sliding_window_view,
    np.tile, np.repeat, np.broadcast_to, np.split, np.array_split, np.hsplit,
)  # fmt: skip
JOINING = (np.concatenate, np.stack, np.hstack, np.vstack, np.column_stack)
# These do not read the values of their first argument.
DESCRIBING = (np.shape, np.ndim, np.size)
FILLING = (np.zeros_like, np.ones_like, np.empty_like)
# The ONNX operator of each reduction.
REDUCING = {
    np.sum: "ReduceSum",
    np.prod: "ReduceProd",
    np.max: "ReduceMax",
    np.amax: "ReduceMax",
    np.any: "ReduceMax",
    np.min: "ReduceMin",
    np.amin: "ReduceMin",
    np.all: "ReduceMin",
    np.argmax: "ArgMax",
    np.argmin: "ArgMin",
}
UFUNC_REDUCTIONS = {
    np.add: np.sum,
    np.multiply: np.prod,
    np.maximum: np.max,
    np.minimum: np.min,
    np.logical_or: np.any,
    np.logical_and: np.all,
}


def _rearrange(function: Any, array: TracedArray, *args: Any, **kwargs: Any) -> Any:
    moved = function(array.ids, *args, **kwargs)
    if isinstance(moved, list):
        return [array.with_ids(part) for part in moved]
    return array.with_ids(moved)


def _join(function: Any, parts: Any, *args: Any, **kwargs: Any) -> TracedArray:
    recording = recording_of(parts)
    arrays = [recording.array(part) for part in parts]
    dtype = function([example(array) for array in arrays], *args, **kwargs).dtype
    kwargs.pop("dtype", None)
    ids = function([array.astype(dtype).ids for array in arrays], *args, **kwargs)
    return TracedArray(recording, ids, dtype)


def _describe(function: Any, array: TracedArray, *args: Any, **kwargs: Any) -> Any:
    return function(example(array), *args, **kwargs)


def _fill(function: Any, array: TracedArray, *args: Any, **kwargs: Any) -> TracedArray:
    if function is np.empty_like:
        function = np.zeros_like
    return array.recording.array(function(example(array), *args, **kwargs))


def _reduce(
    function: Any, array: TracedArray, axis: Any = None, *, keepdims: bool = False, **kwargs: Any
) -> TracedArray:
    recording = array.recording
    if kwargs.keys() - {"dtype"}:
        raise Unexportable(f"`{function.__name__}` with {', '.join(kwargs)}")
    constant = array.constant()
    if constant is not None:
        return recording.array(function(constant, axis, keepdims=keepdims, **kwargs))
    expected = function(example(array), axis, keepdims=keepdims, **kwargs)
    if function in (np.any, np.all):
        array = array.astype(bool)
    if array.size == expected.size and function not in (np.argmax, np.argmin):
        return array.reshape(expected.shape).astype(expected.dtype)

    # What is reduced becomes the last axis.
    axes = range(array.ndim) if axis is None else normalize_axis_tuple(axis, array.ndim)
    lines = array.with_ids(np.moveaxis(array.ids, axes, range(-len(axes), 0)))
    lines = lines.reshape(expected.size, -1)
    shape: tuple[int, ...] = (expected.size,)
    if expected.size == 1:
        lines = lines[0]
        shape = ()
    operator = REDUCING[function]
    node = functools.partial(recording.graph.node, operator, shape=shape, keepdims=0)
    dtype = number_dtype(array)
    if operator.startswith("Arg"):
        tensor = node([lines.tensor(np.float32)], dtype=np.int64, axis=-1)
    elif operator == "ReduceSum":  # the only one that takes its axes as an operand
        tensor = node([lines.tensor(dtype), np.array([-1], np.int64)], dtype=dtype)
    else:
        tensor = node([lines.tensor(dtype)], dtype=dtype, axes=[-1])
    return recording.result(tensor, expected.shape, expected.dtype)


def _reduce_ufunc(function: Any, array: TracedArray, axis: Any = 0, **kwargs: Any) -> TracedArray:
    return _reduce(function, array, axis, **kwargs)


for _functions, _translation in [
    (REARRANGING, _rearrange),
    (JOINING, _join),
    (DESCRIBING, _describe),
    (FILLING, _fill),
    (REDUCING, _reduce),
]:
    for _function in _functions:
        TRANSLATIONS[_function] = functools.partial(_translation, _function)
for _ufunc, _function in UFUNC_REDUCTIONS.items():
    TRANSLATIONS[_ufunc.reduce] = functools.partial(_reduce_ufunc, _function)


@translates(np.full_like)
def _full_like(array: TracedArray, fill_value: Any, *args: Any, **kwargs: Any) -> TracedArray:
    filled = _fill(np.zeros_like, array, *args, **kwargs)
    filled[...] = fill_value
    return filled


@translates(np.astype)
def _astype(array: TracedArray, dtype: Any, copy: bool = True) -> TracedArray:
    return array.astype(dtype, copy)


@translates(np.ascontiguousarray)
def _contiguous(array: TracedArray, dtype: Any = None) -> TracedArray:
    return array.astype(dtype or array.dtype, copy=False)


@translates(np.append)
def _append(array: Any, values: Any, axis: int | None = None) -> TracedArray:
    return _join(np.concatenate, [array, values], axis)


@translates(np.pad)
def _pad(
    array: TracedArray, pad_width: Any, mode: Any = "constant", constant_values: Any = 0
) -> Any:
    if mode in ("edge", "reflect", "symmetric", "wrap"):
        return array.with_ids(np.pad(array.ids, pad_width, mode))
    if mode != "constant":
        raise Unexportable(f"`pad` in the mode {mode!r}")
    filling = array.recording.array(constant_values).astype(array.dtype)
    return array.with_ids(np.pad(array.ids, pad_width, constant_values=filling.ids))


@translates(np.take)
def _take(array: TracedArray, indices: Any, axis: int | None = None) -> TracedArray:
    if not isinstance(indices, TracedArray):
        return array.with_ids(array.ids.take(indices, axis))
    if axis is None:
        return array.reshape(-1)[indices]
    axis %= array.ndim
    taken = array.with_ids(np.moveaxis(array.ids, axis, 0))[indices]
    moved = np.moveaxis(taken.ids, range(indices.ndim), range(axis, axis + indices.ndim))
    return taken.with_ids(moved)


@translates(np.take_along_axis)
def _take_along_axis(array: Any, indices: Any, axis: int = -1) -> TracedArray:
    array = recording_of(array, indices).array(array)
    key = list(np.indices(array.shape, sparse=True))
    key[axis] = indices
    return array[tuple(key)]


@translates(np.nonzero)
def _nonzero(array: TracedArray) -> tuple[np.ndarray, ...]:
    return np.nonzero(array.decided())


@translates(np.flatnonzero)
def _flatnonzero(array: TracedArray) -> np.ndarray:
    return np.flatnonzero(array.decided())


@translates(np.count_nonzero)
def _count_nonzero(array: TracedArray, axis: Any = None, *, keepdims: bool = False) -> Any:
    return array.astype(bool).sum(axis, keepdims=keepdims)


@translates(np.clip)
def _clip(
    array: Any,
    a_min: Any = None,
    a_max: Any = None,
    out: Any = None,
    *,
    min: Any = None,
    max: Any = None,
) -> Any:
    low = min if a_min is None else a_min
    high = max if a_max is None else a_max
    if low is not None:
        array = np.maximum(array, low, out=out)
    if high is not None:
        array = np.minimum(array, high, out=out)
    return array


@translates(np.round, np.around)
def _round(array: Any, decimals: int = 0) -> Any:
    scale = 10.0**decimals
    return (np.rint(array * scale) / scale).astype(array.dtype)


@translates(np.mean)
def _mean(array: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    total = array.sum(axis, keepdims=keepdims)
    return total / (array.size // total.size)


@translates(np.var)
def _variance(array: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return np.square(array - array.mean(axis, keepdims=True)).mean(axis, keepdims=keepdims)


@translates(np.std)
def _deviation(array: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return np.sqrt(_variance(array, axis, keepdims=keepdims))


@translates(np.linalg.norm)
def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    is_of_vectors = isinstance(axis, int) or x.ndim == 1
    if ord is None or (ord == 2 and is_of_vectors):
        return np.sqrt((x * x).sum(axis, keepdims=keepdims))
    if ord == 1 and is_of_vectors:
        return np.abs(x).sum(axis, keepdims=keepdims)
    if ord == math.inf and is_of_vectors:
        return np.abs(x).max(axis, keepdims=keepdims)
    raise Unexportable(f"`norm` of order {ord}")


@translates(np.logaddexp.reduce)
def _log_sum_exp(array: Any, axis: Any = 0, keepdims: bool = False) -> Any:
    peak = array.max(axis, keepdims=True)
    result = peak + np.log(np.exp(array - peak).sum(axis, keepdims=True))
    return result if keepdims else result.squeeze(axis)


@translates(np.cumsum)
def _cumsum(array: TracedArray, axis: int | None = None) -> TracedArray:
    if axis is None:
        return _cumsum(array.reshape(-1), 0)
    dtype = number_dtype(array)
    operands: list[Any] = [array.tensor(dtype), np.array(axis % array.ndim + 1)]
    tensor = array.recording.graph.node("CumSum", operands, array.shape, dtype)
    return array.recording.result(tensor, array.shape, example(array).cumsum().dtype)


@translates(np.diff)
def _diff(array: Any, *, axis: int = -1) -> Any:
    length = array.shape[axis]
    return array.take(range(1, length), axis) - array.take(range(length - 1), axis)


@translates(np.isin)
def _isin(element: Any, test_elements: Any) -> Any:
    return (np.expand_dims(element, -1) == np.ravel(test_elements)).any(-1)
