"""Matrix products and convolutions of traced arrays."""

import functools
import math
import operator
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from rl_coach_lite.export.tracing.array import (
    TracedArray,
    example,
    known,
    recording_of,
    traced_among,
    translates,
)
from rl_coach_lite.export.tracing.elements import steps_along_axes
from rl_coach_lite.export.tracing.graph import Unexportable


@translates(np.tensordot)
def _tensordot(a: Any, b: Any, axes: Any = 2) -> TracedArray:
    recording = recording_of(a, b)
    a = known(recording.array(a))
    b = known(recording.array(b))
    expected = np.tensordot(example(a), example(b), axes)
    if not traced_among([a, b]) or not expected.size:
        return recording.array(expected)
    if isinstance(axes, int):
        axes = (range(-axes, 0), range(axes))
    summed_in_a, summed_in_b = (np.atleast_1d(part).astype(int).tolist() for part in axes)
    count = len(summed_in_a)
    a = np.moveaxis(a, summed_in_a, range(-count, 0))
    b = np.moveaxis(b, summed_in_b, range(count))
    product = _convolution(a, b) if count == 3 else None
    if product is None:
        inner = math.prod(b.shape[:count])
        product = _matrix_product(a.reshape(-1, inner), b.reshape(inner, -1))
    return product.reshape(expected.shape).astype(expected.dtype)


@translates(np.dot)
def _dot(a: Any, b: Any) -> Any:
    if not np.ndim(a) or not np.ndim(b):
        return a * b
    return _tensordot(a, b, (-1, max(np.ndim(b) - 2, 0)))


@translates(np.matmul)
def _matmul(a: Any, b: Any) -> Any:
    if np.ndim(a) == 1 or np.ndim(b) <= 2:
        return _dot(a, b)
    return (np.expand_dims(a, -1) * np.expand_dims(b, -3)).sum(-2)


@translates(np.einsum)
def _einsum(subscripts: str, *operands: Any) -> Any:
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    terms = inputs.split(",")
    if not arrow or "." in inputs or any(len(set(term)) < len(term) for term in terms):
        raise Unexportable(f"`einsum` with {subscripts!r}")
    summed = sorted(set("".join(terms)) - set(output))
    letters = [*output, *summed]
    factors = []
    for term, operand in zip(terms, operands, strict=True):
        ordered = np.transpose(operand, [term.index(x) for x in letters if x in term])
        absent = [axis for axis, letter in enumerate(letters) if letter not in term]
        factors.append(np.expand_dims(ordered, absent))
    product = functools.reduce(operator.mul, factors)
    return product.sum(tuple(range(len(output), len(letters))))


def _matrix_product(a: Any, b: Any) -> TracedArray:
    """The product of two matrices, of which at least one is traced."""
    if not isinstance(a, TracedArray):
        return _matrix_product(b.T, a.T).T
    if isinstance(b, TracedArray):
        return (a[:, :, None] * b).sum(1)
    rows = a[0] if len(a) == 1 else a
    operands = [rows.tensor(np.float32), b.astype(np.float32)]
    tensor = a.recording.graph.node("MatMul", operands, (*rows.shape[:-1], b.shape[1]), np.float32)
    return a.recording.result(tensor, (len(a), b.shape[1]), np.float32)


def _convolution(windows: Any, kernel: Any) -> TracedArray | None:
    """The product as ONNX's Conv, if `windows` slide over an image. Otherwise None.

    A matrix product would give the same, but it has to copy each pixel into all its windows.

    Args:
        windows: Of shape [1, rows, columns, height, width, channels].
        kernel: Of shape [height, width, channels, filters].
    """
    if isinstance(kernel, TracedArray) or (windows.ndim, kernel.ndim, len(windows)) != (6, 4, 1):
        return None
    _, rows, columns, height, width, channels = windows.shape
    _, row_step, column_step, line_step, _, _ = steps_along_axes(windows.ids)
    if line_step <= 0 or line_step % channels:
        return None
    strides = [max(row_step // line_step, 1), max(column_step // channels, 1)]

    # The image that these steps suggest. It is the right one if it gives the same windows.
    lines = (rows - 1) * strides[0] + height
    line_length = (columns - 1) * strides[1] + width
    line, pixel, channel = np.indices((lines, line_length, channels))
    ids = windows.ids.flat[0] + line * line_step + pixel * channels + channel
    slid = sliding_window_view(ids, (height, width), (0, 1))[:: strides[0], :: strides[1]]
    if not np.array_equal(np.moveaxis(slid, 2, -1), windows.ids[0]):
        return None
    if strides[0] > height or strides[1] > width:  # the ids between the windows may be anything
        return None

    graph = windows.recording.graph
    image = graph.transpose(windows.with_ids(ids).tensor(np.float32), (2, 0, 1))
    operands = [image, kernel.transpose(3, 2, 0, 1).astype(np.float32)]
    shape = (kernel.shape[3], rows, columns)
    features = graph.node("Conv", operands, shape, np.float32, strides=strides)
    channels_last = graph.transpose(features, (1, 2, 0))
    return windows.recording.result(channels_last, channels_last.shape, np.float32)
