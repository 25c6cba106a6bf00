"""The only file that uses TensorFlow's private APIs.

Both uses are there for speed alone. Each falls back on the public API in a TensorFlow release that
lacks the private one.
"""

import hashlib
import re
from collections.abc import Callable, Sequence
from typing import Any

from rl_coach_lite.networks.lazy import Tensor

# Levels that are alike, and the runs of a sweep, trace equal graphs over their own variables.
_function_by_graph: dict[bytes, Any] = {}


def optimization_barrier(x: Tensor) -> Tensor:
    """Returns `x`, which XLA must then compute as written and not merge into its consumers."""
    try:
        from tensorflow.compiler.tf2xla.python.xla import optimization_barrier as barrier
    except ImportError:
        return x
    return barrier(x)[0]


def shared_call(concrete: Any) -> Callable[..., Sequence[Tensor]]:
    """Returns a way to call a concrete function that shares one compilation among equal graphs.

    Args:
        concrete: A `ConcreteFunction` that takes tensors and returns a list of tensors.
    """
    try:
        variables = concrete.captured_inputs
        function = _function_by_graph.setdefault(_fingerprint(concrete), concrete.inference_fn)
        call_flat = function.call_flat
    except AttributeError:
        return concrete

    def call(*inputs: Tensor) -> Sequence[Tensor]:
        return call_flat(*inputs, *variables)

    return call


def _fingerprint(concrete: Any) -> bytes:
    """A hash of the traced graph, without the serial numbers in the names of its functions."""
    graph = concrete.graph.as_graph_def(add_shapes=True)
    functions = {function.signature.name: function for function in graph.library.function}
    names = sorted(functions, key=lambda name: name.rpartition("_")[2].zfill(12))
    text = "".join(map(str, [*graph.node, *(functions[name] for name in names)]))
    text = re.sub(r"CustomGradient-\d+", "", text)
    for index, name in enumerate(names):
        text = re.sub(rf"{re.escape(name)}(?!\d)", f"<function {index}>", text)
    return hashlib.sha256(text.encode()).digest()
