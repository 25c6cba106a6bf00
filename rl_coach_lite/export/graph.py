"""Builds an ONNX graph from expressions over batches of rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from rl_coach_lite.core.version import VERSION

OPSET, IR_VERSION = 17, 8  # old enough for the runtimes that robots come with


class Unexportable(Exception):
    """Its message names the part."""


@dataclass(frozen=True, eq=False)
class Expression:
    """A tensor of a graph. The other operand of an operator may be a number or an array."""

    graph: "OnnxGraph"
    name: str
    shape: tuple[int, ...]  # without the batch

    @property
    def width(self) -> int:
        return self.shape[0]

    def op(
        self, kind: str, *others: Any, shape: Sequence[int] | None = None, **how: Any
    ) -> "Expression":
        """Without `shape`, the result has that of the broadcast values."""
        inputs = [self, *others]
        if shape is None:
            shape = np.broadcast_shapes(*(x.shape for x in inputs if isinstance(x, Expression)))
        return self.graph.node(kind, inputs, tuple(shape), how)

    def __add__(self, other: Any) -> "Expression":
        return self.op("Add", other)

    def __sub__(self, other: Any) -> "Expression":
        return self.op("Sub", other)

    def __mul__(self, other: Any) -> "Expression":
        return self.op("Mul", other)

    def __truediv__(self, other: Any) -> "Expression":
        return self.op("Div", other)

    def __matmul__(self, kernel: np.ndarray) -> "Expression":
        if not self.width:
            return self.graph.zeros(kernel.shape[1])
        return self.op("MatMul", kernel, shape=kernel.shape[1:])

    def __getitem__(self, columns: int | slice | Sequence[int] | np.ndarray) -> "Expression":
        """Columns of each row. A single one stays a column."""
        indices = np.atleast_1d(np.arange(self.width)[columns])
        if np.array_equal(indices, np.arange(self.width)):
            return self
        return self.op("Gather", Integers(indices), axis=1, shape=indices.shape)

    def cast(self, dtype: Any) -> "Expression":
        return self.op("Cast", to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def reshape(self, *shape: int) -> "Expression":
        return self.op("Reshape", Integers([0, *shape]), shape=shape)

    def transpose(self, order: Sequence[int]) -> "Expression":
        shape = [self.shape[axis] for axis in order]
        return self.op("Transpose", perm=[0, *(axis + 1 for axis in order)], shape=shape)

    def clip(self, low: Any, high: Any) -> "Expression":
        return self.op("Max", low).op("Min", high)

    def equals(self, values: np.ndarray) -> "Expression":
        """1 or 0, for each of `values`."""
        return self.op("Equal", values, shape=values.shape).cast(np.float32)

    def norm(self) -> "Expression":
        return (self * self).op("ReduceSum", Integers([1]), shape=[1]).op("Sqrt")

    def argmax(self) -> "Expression":
        """As a number; the first among equals."""
        return self.op("ArgMax", axis=1, shape=[1]).cast(np.float32)

    def look_up(self, table: np.ndarray) -> "Expression":
        """The row of `table` that each index names."""
        inputs = [table, self.cast(np.int64).reshape()]
        return self.graph.node("Gather", inputs, table.shape[1:], {})


@dataclass(frozen=True)
class Integers:
    """A constant operand of indices or sizes. Any other is float32."""

    values: Any


def join(*parts: Expression) -> Expression:
    first, *others = [part for part in parts if part.width] or parts[:1]
    width = sum(part.width for part in parts)
    return first.op("Concat", *others, axis=1, shape=[width]) if others else first


def turn(pair: Expression, cos: Expression, sin: Expression) -> Expression:
    x, y = pair[0], pair[1]
    return join(x * cos - y * sin, x * sin + y * cos)


class OnnxGraph:
    def __init__(self) -> None:
        self._inputs: list[onnx.ValueInfoProto] = []
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def input(self, name: str, shape: tuple[int, ...], dtype: Any = np.float32) -> Expression:
        """One without columns is left out of the file."""
        if 0 in shape:
            return self.zeros(0)
        self._inputs.append(_described(name, shape, dtype))
        return Expression(self, name, shape)

    def zeros(self, width: int) -> Expression:
        """A row for each of the first input's."""
        batch = Expression(self, self._inputs[0].name, ()).op("Shape", end=1)
        return batch.op("Concat", Integers([width]), axis=0).op("ConstantOfShape", shape=[width])

    def node(
        self, kind: str, inputs: Sequence[Any], shape: tuple[int, ...], how: Any
    ) -> Expression:
        names = [x.name if isinstance(x, Expression) else self._constant(x) for x in inputs]
        result = Expression(self, f"{kind}_{len(self._nodes)}", shape)
        self._nodes.append(helper.make_node(kind, names, [result.name], **how))
        return result

    def finish(self, outputs: Mapping[str, tuple[Expression, Any]]) -> bytes:
        """The file, with these values as its outputs, each in the given dtype."""
        needed, nodes = set(outputs), []
        for name, (value, dtype) in outputs.items():
            self._nodes.append(helper.make_node("Identity", [value.cast(dtype).name], [name]))
        for node in reversed(self._nodes):
            if node.output[0] in needed:
                needed.update(node.input)
                nodes.append(node)
        graph = helper.make_graph(
            nodes[::-1],
            "policy",
            self._inputs,
            [_described(name, value.shape, dtype) for name, (value, dtype) in outputs.items()],
            [constant for constant in self._constants if constant.name in needed],
        )
        model = helper.make_model(
            graph,
            opset_imports=[helper.make_opsetid("", OPSET)],
            ir_version=IR_VERSION,
            producer_name="rl_coach_lite",
            producer_version=VERSION,
        )
        onnx.checker.check_model(model, full_check=True)
        return model.SerializeToString()

    def _constant(self, value: Any) -> str:
        is_index = isinstance(value, Integers)
        array = np.asarray(value.values, np.int64) if is_index else np.asarray(value, np.float32)
        self._constants.append(numpy_helper.from_array(array, f"constant_{len(self._constants)}"))
        return self._constants[-1].name


def _described(name: str, shape: tuple[int, ...], dtype: Any) -> onnx.ValueInfoProto:
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, kind, ["batch", *map(int, shape)])
