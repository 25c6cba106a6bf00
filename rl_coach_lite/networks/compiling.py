"""XLA compilation, done once in a process for each distinct computation."""

import hashlib
import re
from collections.abc import Callable
from typing import Any

from rl_coach_lite.networks.runtime import tf

# Levels that are alike, and the runs of a sweep, trace equal graphs over their own variables.
_known: dict[bytes, Any] = {}


def _fingerprint(concrete: Any) -> bytes:
    """Of the graph, but for the serial numbers in the names of its functions."""
    graph = concrete.graph.as_graph_def(add_shapes=True)
    functions = {function.signature.name: function for function in graph.library.function}
    names = sorted(functions, key=lambda name: name.rpartition("_")[2].zfill(12))
    text = "".join(map(str, [*graph.node, *(functions[name] for name in names)]))
    text = re.sub(r"CustomGradient-\d+", "", text)
    for index, name in enumerate(names):
        text = re.sub(rf"{re.escape(name)}(?!\d)", f"<function {index}>", text)
    return hashlib.sha256(text.encode()).digest()


class Compiled:
    """A function of nested arrays, for the shapes of its first call."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._call: Any = None

    def __call__(self, *arguments: Any) -> Any:
        flat = [tf.constant(array) for array in tf.nest.flatten(arguments)]
        if self._call is None:
            self._trace(tf.nest.map_structure(lambda _: None, arguments), flat)
        outputs = self._call(*flat, *self._captures)
        return tf.nest.pack_sequence_as(self._outputs, [tensor.numpy() for tensor in outputs])

    def _trace(self, structure: Any, flat: list[Any]) -> None:
        def run(*tensors: Any) -> Any:
            return self._function(*tf.nest.pack_sequence_as(structure, list(tensors)))

        concrete = tf.function(run, jit_compile=True, autograph=False).get_concrete_function(*flat)
        self._outputs, self._captures = concrete.structured_outputs, concrete.captured_inputs
        self._call = _known.setdefault(_fingerprint(concrete), concrete.inference_fn).call_flat
