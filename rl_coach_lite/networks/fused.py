"""Runs many gradient steps in one XLA call, so that Python's overhead is met once for all."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from rl_coach_lite.core.errors import CoachError
from rl_coach_lite.core.jobs import Weights
from rl_coach_lite.core.weak import weakly
from rl_coach_lite.networks.compiling import Compiled
from rl_coach_lite.networks.lazy import Tensor, tf
from rl_coach_lite.networks.tf_private import declare_width

Settings = Mapping[str, Tensor]
"""Numbers that can change between compiled calls, such as the learning rate, by name."""


class FusedResult(NamedTuple):
    """What one fused call gives back."""

    measures: dict[str, np.ndarray]  # what each step returned, stacked along a first axis
    weights: Weights  # the values of the published variables after the last step


class FusedSteps:
    """A compiled loop that calls `step` on each of several equal parts of some arrays.

    Args:
        step: `step(batch, settings)` takes one gradient step and returns tensors by name.
        published: The variables whose new values each call returns, by name.
        after_steps: `after_steps(settings)` runs once in each call, after its last step.
    """

    def __init__(
        self,
        step: Callable[[Any, Settings], dict[str, Tensor]],
        published: Mapping[str, Any],
        after_steps: Callable[[Settings], None] | None = None,
    ) -> None:
        self._step = step
        self._published = published
        self._after_steps = after_steps
        self._count = 0
        self._compiled = Compiled(weakly(self._loop))

    def __call__(self, batches: Any, count: int, settings: Mapping[str, float]) -> FusedResult:
        """Takes `count` steps. The count and the shapes of the first call hold for all calls."""
        if self._count and count != self._count:
            raise CoachError(f"A call compiled for {self._count} steps cannot take {count}.")
        self._count = count
        numbers = {name: np.float32(value) for name, value in settings.items()}
        measures, weights = self._compiled(batches, numbers)
        return FusedResult(measures, {name: weights[name] for name in self._published})

    def _loop(self, batches: Any, settings: Settings) -> Any:
        count = self._count
        batches = tf.nest.map_structure(
            lambda rows: tf.reshape(rows, (count, rows.shape[0] // count, *rows.shape[1:])), batches
        )
        shapes: dict[str, Any] = {}

        # All that a step returns is written as one row, since each array in a loop has a cost.
        def take_step(index: Tensor, table: Any) -> Any:
            batch = tf.nest.map_structure(lambda stacked: stacked[index], batches)
            returned = self._step(batch, settings)
            measures = {name: tf.cast(value, tf.float32) for name, value in returned.items()}
            shapes.update({name: value.shape for name, value in measures.items()})
            row = tf.concat([tf.reshape(value, [-1]) for value in measures.values()], 0)
            return index + 1, table.write(index, row)

        empty = tf.TensorArray(tf.float32, count, element_shape=[None])
        _, table = tf.while_loop(lambda index, _: index < count, take_step, (0, empty))
        widths = [shape.num_elements() for shape in shapes.values()]
        declare_width(empty, sum(widths))
        rows = table.stack()
        if self._after_steps:
            self._after_steps(settings)

        columns = tf.split(rows, widths, 1)
        measures = {
            name: tf.reshape(values, (count, *shape))
            for (name, shape), values in zip(shapes.items(), columns, strict=True)
        }
        weights = {name: tf.identity(variable.value) for name, variable in self._published.items()}
        return measures, weights
