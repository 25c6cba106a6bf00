"""Lets one long call that releases the GIL run beside other work.

Only that call goes to a thread. Environments stay on the main one, where their signals and
drawing contexts are, and no two stretches of Python compete for the GIL.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

T = TypeVar("T")
_pending_work: ContextVar[Callable[[], None] | None] = ContextVar("pending_work", default=None)
_thread = ThreadPoolExecutor(1, "learner")


@contextmanager
def meanwhile(work: Callable[[], None] | None) -> Iterator[None]:
    """Does `work` during the first `long_call` in the block, if there is one."""
    token = _pending_work.set(work)
    try:
        yield
    finally:
        _pending_work.reset(token)


def long_call(function: Callable[..., T], *arguments: Any) -> T:
    """Calls `function`: on another thread if `meanwhile` has left work for this one to do."""
    work = _pending_work.get()
    if work is None:
        return function(*arguments)
    _pending_work.set(None)
    future = _thread.submit(function, *arguments)
    try:
        work()
    finally:
        future.exception()  # waits, so that no error leaves it running
    return future.result()
