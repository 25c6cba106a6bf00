"""NumPy's elementwise operations on traced arrays."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from rl_coach_lite.export.tracing import complex_numbers
from rl_coach_lite.export.tracing.array import (
    TRANSLATIONS,
    TracedArray,
    example,
    known,
    recording_of,
    traced_among,
    translates,
)
from rl_coach_lite.export.tracing.graph import OnnxTensor, Unexportable

# The ufuncs that are one ONNX operator, by the kind of value that the operator takes.
ON_NUMBERS = {
    np.add: "Add",
    np.subtract: "Sub",
    np.multiply: "Mul",
    np.negative: "Neg",
    np.absolute: "Abs",
    np.sign: "Sign",
    np.maximum: "Max",
    np.minimum: "Min",
    np.equal: "Equal",
    np.less: "Less",
    np.less_equal: "LessOrEqual",
    np.greater: "Greater",
    np.greater_equal: "GreaterOrEqual",
}
ON_FLOATS = {
    np.divide: "Div",
    np.reciprocal: "Reciprocal",
    np.power: "Pow",
    np.sqrt: "Sqrt",
    np.exp: "Exp",
    np.log: "Log",
    np.sin: "Sin",
    np.cos: "Cos",
    np.tan: "Tan",
    np.arcsin: "Asin",
    np.arccos: "Acos",
    np.arctan: "Atan",
    np.sinh: "Sinh",
    np.cosh: "Cosh",
    np.tanh: "Tanh",
    np.arcsinh: "Asinh",
    np.arctanh: "Atanh",
    np.floor: "Floor",
    np.ceil: "Ceil",
    np.rint: "Round",
    np.isnan: "IsNaN",
    np.isinf: "IsInf",
}
ON_TRUTHS = {
    np.logical_and: "And",
    np.logical_or: "Or",
    np.logical_xor: "Xor",
    np.logical_not: "Not",
}


def elementwise(
    operator: str, operands: Sequence[Any], dtypes: Sequence[DTypeLike], result: DTypeLike
) -> TracedArray:
    """An ONNX operator on operands that broadcast, each of which is first cast to its dtype."""
    recording = recording_of(operands)
    shapes = [np.shape(example(operand)) for operand in operands]
    shape = np.broadcast_shapes(*shapes)
    # Axes of length 1, such as the batch of one row, have no place in the graph.
    axes = [axis for axis, length in enumerate(shape) if length != 1]
    inputs: list[OnnxTensor | np.ndarray] = []
    for operand, own_shape, dtype in zip(operands, shapes, dtypes, strict=True):
        padded = (1,) * (len(shape) - len(own_shape)) + own_shape
        kept = tuple(padded[axis] for axis in axes)
        if isinstance(operand, TracedArray):
            inputs.append(operand.reshape(kept).tensor(dtype))
        else:
            inputs.append(np.asarray(operand).astype(dtype).reshape(kept))
    tensor = recording.graph.node(operator, inputs, tuple(shape[axis] for axis in axes), result)
    return recording.result(tensor, shape, result)


def number_dtype(*operands: Any) -> type:
    """The dtype in which to compute on these: runtimes have kernels for few others."""
    has_floats = any(np.asarray(example(operand)).dtype.kind == "f" for operand in operands)
    return np.float64 if has_floats else np.int64


@translates(np.where)
def where(condition: Any, *choices: Any) -> Any:
    """`np.where` on operands of which at least one is traced."""
    recording = recording_of(condition, choices)
    if not choices:
        return np.nonzero(condition.decided())
    operands = [known(operand) for operand in (condition, *choices)]
    expected = np.where(*map(example, operands))
    if not traced_among(operands) or not expected.size:
        return recording.array(expected)
    dtype = number_dtype(expected)
    return elementwise("Where", operands, (bool, dtype, dtype), dtype).astype(expected.dtype)


def _one_operator(ufunc: Any, *operands: Any) -> TracedArray:
    dtype: type
    if ufunc in ON_TRUTHS:
        operator = ON_TRUTHS[ufunc]
        dtype = bool
    elif ufunc in ON_FLOATS:
        operator = ON_FLOATS[ufunc]
        dtype = np.float64
    else:
        operator = ON_NUMBERS[ufunc]
        dtype = number_dtype(*operands)
    is_zero = np.isscalar(operands[-1]) and operands[-1] == 0
    if ufunc is np.maximum and dtype is np.float64 and is_zero:
        operator = "Relu"  # which runtimes fuse with the layer before it
        operands = operands[:1]
    result = ufunc.resolve_dtypes((*[np.dtype(dtype)] * ufunc.nin, None))[-1]
    return elementwise(operator, operands, [dtype] * len(operands), result)


def _remainder(x: Any, y: Any) -> Any:
    if number_dtype(x, y) is np.int64:
        return elementwise("Mod", (x, y), (np.int64, np.int64), np.int64)
    return x - np.floor(x / y) * y


def _arctan2(y: Any, x: Any) -> Any:
    is_vertical = x == 0
    angle = np.arctan(y / np.where(is_vertical, 1, x))
    half_turn = np.where(y < 0, -np.pi, np.pi)
    angle = np.where(x < 0, angle + half_turn, angle)
    return np.where(is_vertical, np.sign(y) * (np.pi / 2), angle)


def _logaddexp(x: Any, y: Any) -> Any:
    return np.maximum(x, y) + np.log1p(np.exp(-np.abs(x - y)))


def _bitwise(logical: Any, *operands: Any) -> Any:
    """A bitwise operation on truths, or on the bits of `End` flags. The opset has none."""
    dtype = np.result_type(*map(example, operands))
    if dtype.kind == "b":
        return logical(*operands)
    if dtype != np.uint8:
        raise Unexportable(f"a bitwise operation on {dtype} (bool and uint8 can be exported)")
    values = 2 ** np.arange(8)
    bits = [np.expand_dims(operand, -1) % (2 * values) >= values for operand in operands]
    return (logical(*bits) * values).sum(-1)


# The ufuncs that are written in terms of others.
COMPOSED: dict[Any, Callable[..., Any]] = {
    np.positive: lambda x: x,
    np.square: lambda x: x * x,
    np.fabs: np.abs,
    np.not_equal: lambda x, y: np.logical_not(x == y),
    np.isfinite: lambda x: np.logical_not(np.isnan(x) | np.isinf(x)),
    np.trunc: lambda x: np.where(x < 0, np.ceil(x), np.floor(x)),
    np.floor_divide: lambda x, y: np.floor(x / y),
    np.remainder: _remainder,
    np.hypot: lambda x, y: np.sqrt(x * x + y * y),
    np.arctan2: _arctan2,
    np.deg2rad: lambda x: x * (math.pi / 180),
    np.radians: np.deg2rad,
    np.rad2deg: lambda x: x * (180 / math.pi),
    np.degrees: np.rad2deg,
    np.log1p: lambda x: np.log(x + 1.0),
    np.log2: lambda x: np.log(x) / math.log(2),
    np.log10: lambda x: np.log(x) / math.log(10),
    np.expm1: lambda x: np.exp(x) - 1,
    np.logaddexp: _logaddexp,
    np.bitwise_and: functools.partial(_bitwise, np.logical_and),
    np.bitwise_or: functools.partial(_bitwise, np.logical_or),
    np.bitwise_xor: functools.partial(_bitwise, np.logical_xor),
    np.invert: functools.partial(_bitwise, np.logical_not),
}


def _apply(ufunc: Any, *operands: Any, dtype: DTypeLike | None = None) -> Any:
    """What all ufuncs share: NumPy decides the result's dtype, and works out any constant."""
    if any(map(complex_numbers.is_complex, operands)):
        return complex_numbers.apply(ufunc, *operands)
    recording = recording_of(operands)
    operands = tuple(map(known, operands))
    with np.errstate(all="ignore"):
        expected = ufunc(*map(example, operands), dtype=dtype)
    if not traced_among(operands) or not expected.size:
        return recording.array(expected)
    if ufunc in COMPOSED:
        return COMPOSED[ufunc](*operands).astype(expected.dtype)
    return _one_operator(ufunc, *operands).astype(expected.dtype)


for _ufunc in (*ON_NUMBERS, *ON_FLOATS, *ON_TRUTHS, *COMPOSED):
    TRANSLATIONS[_ufunc] = functools.partial(_apply, _ufunc)
