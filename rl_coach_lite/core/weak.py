"""Callbacks that do not keep their owner alive."""

import weakref
from collections.abc import Callable
from typing import ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def weakly(method: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """A bound method as a function, for a part that the method's own object holds.

    The method itself would close a reference cycle. A finished run's replay memory would then stay
    until Python next looks for garbage, which in a notebook can be several runs later.
    """
    reference = weakref.WeakMethod(method)

    def call(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        bound = reference()
        assert bound is not None, "A part was used after its owner was freed."
        return bound(*arguments, **keywords)

    return call
