"""Runs a NumPy function on traced arrays, and gives the graph that does the same."""

import traceback
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from rl_coach_lite.export.tracing import functions, products  # noqa: F401 (they register)
from rl_coach_lite.export.tracing.array import Recording, TracedArray, Undecided
from rl_coach_lite.export.tracing.graph import OnnxGraph, OnnxTensor, Unexportable
from rl_coach_lite.export.tracing.ufuncs import where

MOST_WAYS = 256  # through a function's `if`s
MOST_CONDITIONS = 64  # on one of those ways
# An error is not blamed on code in these folders.
_NOT_OWNERS = (Path(__file__).parent, Path(np.__file__).parent)

Traceable = Callable[[Recording], Mapping[str, Any]]


def trace(function: Traceable) -> tuple[OnnxGraph, dict[str, OnnxTensor]]:
    """Records what `function` computes.

    Args:
        function: Makes its inputs with `Recording.input`, and returns its outputs by name, each as
            a batch of one row. It may be called many times.

    Returns:
        The graph, and its outputs.

    Raises:
        Unexportable: It names what cannot be recorded, and the function that does it.
    """
    tracer = _Tracer(function)
    try:
        outputs = tracer.follow({})
    except Unexportable as error:
        raise Unexportable(f"{_owner(error)}: {error}") from None
    except Exception as error:
        raise Unexportable(f"{_owner(error)}: {type(error).__name__}: {error}") from error
    return tracer.recording.graph, {name: batch[0].tensor() for name, batch in outputs.items()}


class _Tracer:
    """Follows both sides of each `if` on the inputs. The graph computes both, and picks by row."""

    def __init__(self, function: Traceable) -> None:
        self.recording = Recording()
        self._function = function
        self._ways = 1

    def follow(self, assumed: dict[OnnxTensor, bool]) -> dict[str, TracedArray]:
        """The function's outputs for the rows in which these conditions have these outcomes."""
        recording = self.recording
        recording.assumed = assumed
        try:
            outputs = self._function(recording)
            return {name: recording.array(value) for name, value in outputs.items()}
        except Undecided as undecided:
            condition = undecided.condition
            self._ways += 1
            if self._ways > MOST_WAYS or len(assumed) == MOST_CONDITIONS:
                error = Unexportable(
                    "too many `if`s, loop tests and mask entries that depend on the observation "
                    "(`np.where` can be exported)"
                )
                raise error.with_traceback(undecided.__traceback__) from None
        if_true = self.follow({**assumed, condition: True})
        if_false = self.follow({**assumed, condition: False})
        holds = recording.result(condition, (), bool)
        return {name: where(holds, if_true[name], if_false[name]) for name in if_true}


def _owner(error: BaseException) -> str:
    """The innermost function in an error's traceback that is neither NumPy's nor the tracer's."""
    owner = "its acting code"
    for frame, line in traceback.walk_tb(error.__traceback__):
        file = Path(frame.f_code.co_filename)
        if not any(file.is_relative_to(folder) for folder in _NOT_OWNERS):
            owner = f"{frame.f_code.co_qualname} ({file.name}, line {line})"
    return owner
