"""An ONNX graph under construction, whose tensors all have the batch as their first axis."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx
from numpy.typing import DTypeLike
from onnx import helper, numpy_helper

from rl_coach_lite.core.version import VERSION

# Old enough for the runtimes that robots come with.
OPSET = 17
IR_VERSION = 8

Shape = tuple[int, ...]


class Unexportable(Exception):
    """Something cannot be put in an ONNX graph. The message is a phrase that names it."""


class OnnxTensor(NamedTuple):
    """An input of the graph, or the output of one of its nodes."""

    name: str
    shape: Shape  # without the batch
    dtype: np.dtype[Any]


def graph_dtype(dtype: DTypeLike) -> np.dtype[Any]:
    """The dtype that stands for `dtype` in a graph. Small runtimes have no float but float32."""
    dtype = np.dtype(dtype)
    if dtype.kind == "f":
        return np.dtype(np.float32)
    if dtype.kind not in "iub":
        raise Unexportable(f"an array of {dtype}")
    return dtype


class OnnxGraph:
    """Collects inputs, constants and nodes. Asked twice for the same one, it adds it once."""

    def __init__(self) -> None:
        self._inputs: dict[str, OnnxTensor] = {}
        self._constants: dict[str, onnx.TensorProto] = {}
        self._nodes: dict[str, onnx.NodeProto] = {}  # by the name of their output
        self._names: dict[tuple[Any, ...], str] = {}  # of constants and nodes, by their content
        self._before_reshape: dict[OnnxTensor, OnnxTensor] = {}

    def input(self, name: str, shape: Shape, dtype: DTypeLike) -> OnnxTensor:
        """The input of this name."""
        return self._inputs.setdefault(name, OnnxTensor(name, shape, graph_dtype(dtype)))

    def remove_input(self, name: str) -> None:
        """Takes back an input that no output depends on."""
        del self._inputs[name]

    def node(
        self,
        operator: str,
        operands: Sequence[OnnxTensor | np.ndarray],
        shape: Shape,
        dtype: DTypeLike,
        **attributes: Any,
    ) -> OnnxTensor:
        """The output of an ONNX operator, which the caller knows to have this shape and dtype."""
        inputs = [x.name if isinstance(x, OnnxTensor) else self._constant(x) for x in operands]
        content = (operator, *inputs, repr(attributes))
        name = self._names.setdefault(content, f"{operator}_{len(self._nodes)}")
        if name not in self._nodes:
            self._nodes[name] = helper.make_node(operator, inputs, [name], **attributes)
        return OnnxTensor(name, shape, graph_dtype(dtype))

    def cast(self, tensor: OnnxTensor, dtype: DTypeLike) -> OnnxTensor:
        """`tensor` in another dtype."""
        dtype = graph_dtype(dtype)
        if tensor.dtype == dtype:
            return tensor
        code = helper.np_dtype_to_tensor_dtype(dtype)
        return self.node("Cast", [tensor], tensor.shape, dtype, to=code)

    def reshape(self, tensor: OnnxTensor, shape: Shape) -> OnnxTensor:
        """`tensor` with another shape for each row."""
        tensor = self._before_reshape.get(tensor, tensor)
        if tensor.shape == shape:
            return tensor
        sizes = np.array([0, *shape], np.int64)  # 0 keeps the batch's size
        reshaped = self.node("Reshape", [tensor, sizes], shape, tensor.dtype)
        self._before_reshape[reshaped] = tensor
        return reshaped

    def transpose(self, tensor: OnnxTensor, axes: Sequence[int]) -> OnnxTensor:
        """`tensor` with the axes of each row in another order."""
        shape = tuple(tensor.shape[axis] for axis in axes)
        order = [0, *(int(axis) + 1 for axis in axes)]
        return self.node("Transpose", [tensor], shape, tensor.dtype, perm=order)

    def for_each_row(self, value: np.ndarray) -> OnnxTensor:
        """A constant, repeated for each row of the batch."""
        first_input = next(iter(self._inputs.values()))
        batch = self.node("Shape", [first_input], (), np.int64, end=1)
        sizes = self.node("Concat", [batch, np.array(value.shape, np.int64)], (), np.int64, axis=0)
        return self.node("Expand", [value, sizes], value.shape, value.dtype)

    def exclude_each_other(self, first: OnnxTensor, second: OnnxTensor) -> bool:
        """Whether these conditions test one tensor for equality with two different constants."""
        one = self._nodes.get(first.name)
        other = self._nodes.get(second.name)
        if one is None or other is None or first == second:
            return False
        if not one.op_type == other.op_type == "Equal" or one.input[0] != other.input[0]:
            return False
        return one.input[1] in self._constants and other.input[1] in self._constants

    def needed_for(self, tensors: Iterable[OnnxTensor]) -> set[str]:
        """The names of `tensors`, and of all that they are computed from."""
        needed = {tensor.name for tensor in tensors}
        for name, node in reversed(self._nodes.items()):
            if name in needed:
                needed.update(node.input)
        return needed

    def to_bytes(self, outputs: Mapping[str, OnnxTensor]) -> bytes:
        """The ONNX file that computes these outputs, without the nodes that they do not need."""
        needed = self.needed_for(outputs.values())
        nodes = [node for name, node in self._nodes.items() if name in needed]
        for name, tensor in outputs.items():
            nodes.append(helper.make_node("Identity", [tensor.name], [name]))
        graph = helper.make_graph(
            nodes,
            "policy",
            [_describe(name, tensor) for name, tensor in self._inputs.items()],
            [_describe(name, tensor) for name, tensor in outputs.items()],
            [constant for name, constant in self._constants.items() if name in needed],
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

    def _constant(self, value: np.ndarray) -> str:
        with np.errstate(over="ignore"):  # a float64 bound beyond float32 becomes infinite
            value = np.asarray(value, graph_dtype(value.dtype))
        content = (value.dtype, value.shape, value.tobytes())
        name = self._names.setdefault(content, f"constant_{len(self._constants)}")
        if name not in self._constants:
            self._constants[name] = numpy_helper.from_array(value, name)
        return name


def _describe(name: str, tensor: OnnxTensor) -> onnx.ValueInfoProto:
    code = helper.np_dtype_to_tensor_dtype(tensor.dtype)
    return helper.make_tensor_value_info(name, code, ["batch", *map(int, tensor.shape)])
