"""Complex arithmetic on traced arrays, with which acting code turns vectors in the plane."""

from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from rl_coach_lite.export.tracing.array import TracedArray, example
from rl_coach_lite.export.tracing.graph import Unexportable


class TracedComplex(NDArrayOperatorsMixin):
    """A complex array, as its real and imaginary parts. ONNX runtimes have no complex numbers."""

    def __init__(self, real: Any, imag: Any) -> None:
        self.real = real
        self.imag = imag

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **kwargs: Any) -> Any:
        if method != "__call__" or kwargs:
            raise Unexportable(f"`{ufunc.__name__}` in place or along an axis of complex numbers")
        return apply(ufunc, *inputs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function is np.angle and len(args) == 1 and not kwargs:
            return np.arctan2(self.imag, self.real)
        raise Unexportable(f"`{function.__name__}` of complex numbers")


def is_complex(value: Any) -> bool:
    """Whether an operand is complex, be it traced or constant."""
    if isinstance(value, list | tuple):
        return any(map(is_complex, value))
    return isinstance(value, TracedComplex) or np.iscomplexobj(example(value))


def apply(ufunc: Any, *operands: Any) -> Any:
    """A ufunc on operands of which at least one is complex."""
    x = _as_complex(operands[0])
    y = _as_complex(operands[-1])
    if ufunc in (np.add, np.subtract):
        return TracedComplex(ufunc(x.real, y.real), ufunc(x.imag, y.imag))
    if ufunc is np.multiply:
        return TracedComplex(x.real * y.real - x.imag * y.imag, x.real * y.imag + x.imag * y.real)
    if ufunc is np.negative:
        return TracedComplex(-x.real, -x.imag)
    if ufunc is np.conjugate:
        return TracedComplex(x.real, -x.imag)
    if ufunc is np.absolute:
        return np.hypot(x.real, x.imag)
    if ufunc is np.exp:
        length = np.exp(x.real)
        return TracedComplex(length * np.cos(x.imag), length * np.sin(x.imag))
    raise Unexportable(f"`{ufunc.__name__}` of complex numbers")


def _as_complex(value: Any) -> TracedComplex:
    if isinstance(value, TracedComplex):
        return value
    if isinstance(value, TracedArray):
        return TracedComplex(value, np.zeros(value.shape, value.dtype))
    return TracedComplex(np.real(value), np.imag(value))
