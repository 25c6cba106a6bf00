"""The only file that uses TensorFlow's private APIs.

Every use is there for speed or memory alone. Each falls back on the public API in a TensorFlow
release that lacks the private one.
"""

import hashlib
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from rl_coach_lite.networks.lazy import Tensor, tf

SELDOM_USED_MODULES = (
    "boto3",
    "botocore",
    "fsspec",
    "h5py",
    "keras._tf_keras",
    "keras.src.visualization",
    "keras.visualization",
    "requests",
    "scipy.io",
    "scipy.signal",
    "tensorflow._api.v2.__internal__.distribute.combinations",
    "tensorflow._api.v2.__internal__.distribute.multi_process_runner",
    "tensorflow._api.v2.__internal__.feature_column",
    "tensorflow._api.v2.__internal__.tpu",
    "tensorflow._api.v2.compat.v1",
    "tensorflow._api.v2.compat.v2",
    "tensorflow._api.v2.feature_column",
    "tensorflow._api.v2.profiler",
    "tensorflow._api.v2.tpu",
)
"""What TensorFlow and Keras import and no built-in learner needs: a third of the import."""


class Program(NamedTuple):
    """A traced function, bound to its variables."""

    call: Callable[..., Sequence[Tensor]]
    name: str | None  # the same for equal graphs in any process; None without the private APIs


def optimization_barrier(x: Tensor) -> Tensor:
    """Returns `x`, which XLA must then compute as written and not merge into its consumers."""
    try:
        from tensorflow.compiler.tf2xla.python.xla import optimization_barrier as barrier
    except ImportError:
        return x
    return barrier(x)[0]


def borrowed_tensors(arrays: Sequence[np.ndarray]) -> list[Tensor]:
    """Tensors for arrays that will not change meanwhile. `tf.constant` would copy them first."""
    try:
        from tensorflow.python.eager.context import context
        from tensorflow.python.framework.ops import EagerTensor

        device = context().device_name
    except (ImportError, AttributeError):
        return [tf.constant(array) for array in arrays]
    return [EagerTensor(array, device, None) for array in arrays]


def declare_width(table: Any, width: int) -> None:
    """Gives an empty `TensorArray` the length of its rows, once a loop's body has shown it.

    Without it, TensorFlow translates the body for XLA twice: first only to learn that length.
    """
    with suppress(AttributeError):
        table.flow.op._update_input(0, tf.constant([width]))


def shared_program(concrete: Any) -> Program:
    """Returns a way to call a concrete function that shares one compilation among equal graphs.

    Levels that are alike, and the runs of a sweep, trace equal graphs over their own variables.
    TensorFlow would tell them apart, by the serial numbers in the names of their functions.

    Args:
        concrete: A `ConcreteFunction` that takes tensors and returns a list of tensors.
    """
    try:
        from tensorflow.python.eager.context import context

        variables = concrete.captured_inputs
        functions = _definitions(concrete)
        _forget_custom_gradients(functions)
        _name_by_content(functions)
        signature = functions[-1].signature
        call_function = context().call_function
        if not context().has_function(signature.name):
            for function in functions:
                context().add_function_def(function)
    except (ImportError, AttributeError):
        return Program(concrete, None)
    name = signature.name.encode()
    outputs = len(signature.output_arg)

    def call(*inputs: Tensor) -> Sequence[Tensor]:
        return call_function(name, [*inputs, *variables], outputs)

    return Program(call, signature.name)


def _definitions(concrete: Any) -> list[Any]:
    """Copies of the definitions of all that `concrete` calls and, last, of itself."""
    library = concrete.graph.as_graph_def().library
    functions = sorted(library.function, key=_serial_numbers)
    functions.append(type(concrete.function_def)())
    functions[-1].CopyFrom(concrete.function_def)
    return functions


def _forget_custom_gradients(functions: Sequence[Any]) -> None:
    """Frees the traced graph, which TensorFlow's table of gradients would keep for ever."""
    from tensorflow.python.framework.ops import gradient_registry

    # A `tf.function` that the graph calls may be the user's, and serve another run.
    own = [each for each in functions[:-1] if not each.signature.name.startswith("__")]
    for function in [*own, functions[-1]]:
        for node in function.node_def:
            if "_gradient_op_type" not in node.attr:
                continue
            name = node.attr["_gradient_op_type"].s.decode()
            if name.startswith("CustomGradient-"):
                gradient_registry._registry.pop(name, None)


def _name_by_content(functions: Sequence[Any]) -> None:
    _rename(functions, "function")
    digest = hashlib.sha256()
    for function in functions:
        digest.update(function.SerializeToString(deterministic=True))
    _rename(functions, f"program_{digest.hexdigest()[:32]}")


def _serial_numbers(function: Any) -> list[int]:
    return [int(number) for number in re.findall(r"_(\d+)", function.signature.name)][::-1]


def _rename(functions: Sequence[Any], prefix: str) -> None:
    """Calls the functions prefix_0, prefix_1 and so on, wherever they are named."""
    names = {each.signature.name: f"{prefix}_{index}" for index, each in enumerate(functions)}
    for function in functions:
        signature = function.signature
        # A loop's condition has unused arguments that are named after it.
        for index, argument in enumerate(signature.input_arg):
            if "redundant_placeholder" in argument.name:
                argument.name = f"redundant_placeholder{index}"
        signature.name = names[signature.name]
        for node in function.node_def:
            _rename_calls(node, names)


def _rename_calls(node: Any, names: Mapping[str, str]) -> None:
    node.op = names.get(node.op, node.op)
    node.attr.pop("_gradient_op_type", None)  # numbered too, and all gradients have been taken
    for value in node.attr.values():
        for called in [value.func] if value.HasField("func") else value.list.func:
            called.name = names[called.name]
