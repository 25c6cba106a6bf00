"""An array that looks like NumPy's to acting code, and records what is done with it."""

from collections.abc import Callable, Iterator
from typing import Any, NoReturn, TypeVar

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike

from rl_coach_lite.core.arrays import LazyTable
from rl_coach_lite.export.tracing.elements import Elements
from rl_coach_lite.export.tracing.graph import (
    OnnxGraph,
    OnnxTensor,
    Shape,
    Unexportable,
    graph_dtype,
)

Function = TypeVar("Function", bound=Callable[..., Any])
TRANSLATIONS: dict[Any, Callable[..., Any]] = {}  # by the NumPy function or ufunc they stand for
# The methods of an array that do what NumPy's function of the same name does.
METHODS = {
    "all", "any", "argmax", "argmin", "clip", "cumsum", "dot", "max", "mean", "min", "nonzero",
    "prod", "ravel", "repeat", "round", "squeeze", "std", "sum", "swapaxes", "take", "var",
}  # fmt: skip


def translates(*functions: Any) -> Callable[[Function], Function]:
    """Registers what to call in place of these NumPy functions when they get a traced array."""

    def register(translation: Function) -> Function:
        TRANSLATIONS.update(dict.fromkeys(functions, translation))
        return translation

    return register


def translate(function: Any, *args: Any, **kwargs: Any) -> Any:
    """Calls the translation of a NumPy function."""
    if function not in TRANSLATIONS:
        raise Unexportable(f"`{function.__name__}`, which has no ONNX form")
    return TRANSLATIONS[function](*args, **kwargs)


class Undecided(BaseException):
    """Ends a run of the traced function at an `if` whose outcome has not been assumed.

    It is no `Exception`, so that the traced function does not catch it.
    """

    def __init__(self, condition: OnnxTensor) -> None:
        super().__init__()
        self.condition = condition


class Recording:
    """What the arrays of one traced function share: the graph, and the way through its `if`s."""

    def __init__(self) -> None:
        self.graph = OnnxGraph()
        self.elements = Elements(self.graph)
        self.assumed: dict[OnnxTensor, bool] = {}

    def input(self, name: str, shape: Shape, dtype: DTypeLike = np.float32) -> "TracedArray":
        """An input of the graph, as a batch of one row. One without elements is left out."""
        if 0 in shape:
            return self.array(np.zeros((1, *shape), dtype))
        return self.result(self.graph.input(name, shape, dtype), (1, *shape), dtype)

    def array(self, value: Any) -> "TracedArray":
        """`value` as a traced array: itself, a copy of a constant, or a list of either, stacked."""
        if isinstance(value, TracedArray):
            return value
        if isinstance(value, list | tuple) and traced_among(value):
            return translate(np.stack, value)
        constant = np.array(value)
        return TracedArray(self, self.elements.add(constant), constant.dtype)

    def result(self, tensor: OnnxTensor, shape: Shape, dtype: DTypeLike) -> "TracedArray":
        """A node's output as the array that NumPy would have given."""
        ids = self.elements.add(self.graph.cast(tensor, dtype))
        return TracedArray(self, ids.reshape(shape), np.dtype(dtype))

    def decide(self, condition: OnnxTensor) -> bool:
        """The outcome of an `if` on the way that is being traced."""
        if condition in self.assumed:
            return self.assumed[condition]
        for earlier, holds in self.assumed.items():
            # So a choice among n skills takes n ways, not 2 to the n.
            if holds and self.graph.exclude_each_other(earlier, condition):
                return False
        raise Undecided(condition)


class TracedArray(NDArrayOperatorsMixin):
    """Stands for an array whose values are known only when the graph runs.

    It implements NumPy's `__array_ufunc__` and `__array_function__` protocols.
    """

    def __init__(self, recording: Recording, ids: Any, dtype: np.dtype[Any]) -> None:
        self.recording = recording
        self.ids = np.asarray(ids)
        self.dtype = dtype

    def with_ids(self, ids: Any) -> "TracedArray":
        """An array of the same dtype with other elements."""
        return TracedArray(self.recording, ids, self.dtype)

    def tensor(self, dtype: DTypeLike | None = None) -> OnnxTensor:
        """The tensor whose rows have this array's shape and values."""
        tensor = self.recording.elements.tensor(self.ids, self.dtype)
        return tensor if dtype is None else self.recording.graph.cast(tensor, dtype)

    def constant(self) -> np.ndarray | None:
        """The values, if they do not depend on the graph's inputs."""
        return self.recording.elements.constant(self.ids, self.dtype)

    def decided(self) -> np.ndarray:
        """Whether each element is true, on the way through the `if`s that is being traced."""
        return np.array([bool(element) for element in self.reshape(-1)], bool).reshape(self.shape)

    @property
    def shape(self) -> Shape:
        """The length of each axis."""
        return self.ids.shape

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return self.ids.ndim

    @property
    def size(self) -> int:
        """The number of elements."""
        return self.ids.size

    @property
    def T(self) -> "TracedArray":
        """A view with the axes reversed."""
        return self.transpose()

    def reshape(self, *shape: Any) -> "TracedArray":
        """The same elements in another shape; a view where NumPy would give one."""
        return self.with_ids(self.ids.reshape(*shape))

    def transpose(self, *axes: Any) -> "TracedArray":
        """A view with the axes in another order."""
        return self.with_ids(self.ids.transpose(*axes))

    def flatten(self) -> "TracedArray":
        """A copy with one axis."""
        return self.with_ids(self.ids.flatten())

    def copy(self) -> "TracedArray":
        """An array whose assignments do not change this one."""
        return self.with_ids(self.ids.copy())

    def astype(self, dtype: DTypeLike, copy: bool = True) -> "TracedArray":
        """The same values in another dtype."""
        dtype = np.dtype(dtype)
        if dtype == self.dtype and not copy:
            return self
        if graph_dtype(dtype) == graph_dtype(self.dtype):
            return TracedArray(self.recording, self.ids.copy(), dtype)
        constant = self.constant()
        if constant is not None:
            return self.recording.array(constant.astype(dtype))
        return self.recording.result(self.squeeze().tensor(), self.shape, dtype)

    def view(self, dtype: DTypeLike) -> "TracedArray":
        """The floats that an observation row of bytes holds. Each has the id of its first byte."""
        if self.dtype != np.uint8 or np.dtype(dtype) != np.float32:
            raise Unexportable(f"a view of {self.dtype} as {np.dtype(dtype)}")
        return TracedArray(self.recording, self.ids[..., ::4], np.dtype(dtype))

    def look_up_in(self, table: Any) -> "TracedArray":
        """The entries of `table` that this array's integers name. See `core.arrays.look_up`."""
        recording = self.recording
        if isinstance(table, LazyTable):
            table = np.stack([table[index] for index in range(len(table))])
        # A table of constants gets no ids, since it may have millions of entries.
        table = known(table)
        indices = self.constant()
        if indices is not None:
            return recording.array(table[indices])
        shape = self.shape + table.shape[1:]
        if not isinstance(table, TracedArray):
            operands = [table, self.reshape(-1).tensor(np.int64)]
            gathered = (self.size, *table.shape[1:])
            tensor = recording.graph.node("Gather", operands, gathered, table.dtype)
            return recording.result(tensor, shape, table.dtype)
        entries = table.reshape(len(table), -1)
        repeated = self.reshape(-1, 1).repeat(entries.shape[1], 1)
        operands = [entries.tensor(), repeated.tensor(np.int64)]
        tensor = recording.graph.node(
            "GatherElements", operands, repeated.shape, table.dtype, axis=1
        )
        return recording.result(tensor, shape, table.dtype)

    def __getattr__(self, name: str) -> Any:
        if name in METHODS:
            return lambda *args, **kwargs: translate(getattr(np, name), self, *args, **kwargs)
        if not name.startswith("_") and hasattr(np.ndarray, name):
            raise Unexportable(f"`.{name}`, which has no ONNX form")
        raise AttributeError(name)

    def __len__(self) -> int:
        return len(self.ids)

    def __iter__(self) -> Iterator["TracedArray"]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, key: Any) -> "TracedArray":
        key = _with_masks_decided(key)
        if not traced_among(key):
            return self.with_ids(self.ids[key])
        if any(part is None or part is ... or isinstance(part, slice) for part in key):
            raise Unexportable(
                "a computed index beside a slice (`take_along_axis` can be exported)"
            )
        flat_index: Any = 0
        for part, length in zip(key, self.shape, strict=False):
            flat_index = flat_index * length + np.remainder(part, length)
        return flat_index.look_up_in(self.reshape(-1, *self.shape[len(key) :]))

    def __setitem__(self, key: Any, value: Any) -> None:
        value = self.recording.array(value).astype(self.dtype)
        is_full_mask = (
            isinstance(key, TracedArray) and key.dtype == bool and key.shape == self.shape
        )
        if is_full_mask and not value.ndim:
            self[...] = translate(np.where, key, value, self)
            return
        key = _with_masks_decided(key)
        if traced_among(key):
            raise Unexportable("an assignment at a computed index (`where` can be exported)")
        self.ids[key] = value.ids

    def __bool__(self) -> bool:
        bool(self.ids)  # NumPy's error, unless there is just one element
        truth = self.astype(bool).reshape(())
        constant = truth.constant()
        if constant is not None:
            return bool(constant)
        return self.recording.decide(truth.tensor())

    def __float__(self) -> NoReturn:
        raise Unexportable("turning an array into a Python number")

    __int__ = __float__

    def __array__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise Unexportable(
            "handing an array to code that needs its values, such as `np.asarray(x)`, `table[x]` "
            "or an assignment into `np.zeros(...)` (`x.astype`, `np.stack`, `look_up(table, x)` "
            "and `np.zeros_like(x)` can be exported)"
        )

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if function in (np.array, np.asarray, np.empty, np.zeros, np.ones, np.full):
            return _create(self.recording, function, *args, **kwargs)  # called with `like=self`
        return translate(function, *args, **kwargs)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **kwargs: Any) -> Any:
        (out,) = kwargs.pop("out", (None,))
        function = ufunc if method == "__call__" else getattr(ufunc, method)
        result = translate(function, *inputs, **kwargs)
        if out is None:
            return result
        if not out.ndim:
            return result  # it stands for a NumPy scalar, which `+=` replaces and does not change
        out[...] = result
        return out

    def __repr__(self) -> str:
        return f"<an array of shape {self.shape} and dtype {self.dtype}>"


def traced_among(values: Any) -> list[TracedArray]:
    """The traced arrays in nested lists and tuples."""
    if isinstance(values, list | tuple):
        return [array for value in values for array in traced_among(value)]
    return [values] if isinstance(values, TracedArray) else []


def recording_of(*values: Any) -> Recording:
    """The recording that the traced arrays among `values` belong to."""
    return traced_among(values)[0].recording


def known(value: Any) -> Any:
    """`value` as a NumPy array if it is a traced constant, and otherwise as it is."""
    if isinstance(value, list | tuple) and traced_among(value):
        value = recording_of(value).array(value)
    if not isinstance(value, TracedArray):
        return value
    constant = value.constant()
    return value if constant is None else constant


def example(value: Any) -> Any:
    """Something like `value` that NumPy can work on, to tell a result's shape and dtype."""
    return np.ones(value.shape, value.dtype) if isinstance(value, TracedArray) else value


def _with_masks_decided(key: Any) -> tuple[Any, ...]:
    """An index as a tuple. A mask decides the result's shape, so each of its entries is an `if`."""
    if not isinstance(key, tuple):
        key = (key,)
    parts = []
    for part in key:
        is_mask = isinstance(part, TracedArray) and part.dtype == bool
        parts.append(part.decided() if is_mask else known(part))
    return tuple(parts)


def _create(recording: Recording, function: Any, first: Any, *args: Any, **kwargs: Any) -> Any:
    """What one of NumPy's constructors gives, as a traced array that can be assigned to."""
    if function not in (np.array, np.asarray):
        constructor = np.zeros if function is np.empty else function
        return recording.array(constructor(first, *args, **kwargs))
    array = recording.array(first)
    dtype = function(example(array), *args, **kwargs).dtype
    return array.astype(dtype, copy=function is np.array)
