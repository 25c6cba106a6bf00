"""Lets long calls that release the GIL run beside other work.

Only those calls go to other threads. All Python stays on the main one, where the environments have
their signals and drawing contexts. So it runs in a fixed order, and never waits for the GIL.
"""

from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from typing import Any, TypeVar

from rl_coach_lite.core.cpus import cpu_count

T = TypeVar("T")
Work = Callable[[], object]
_waiting: ContextVar[deque[Work] | None] = ContextVar("waiting", default=None)
_threads = ThreadPoolExecutor(cpu_count(), "learner")


def overlap(pieces: Iterable[Work]) -> None:
    """Does independent pieces of work. Each begins once the one before it is in a `long_call`."""
    waiting = deque(pieces)
    token = _waiting.set(waiting)
    try:
        _work_off(waiting)
    finally:
        _waiting.reset(token)


def long_call(function: Callable[..., T], *arguments: Any) -> T:
    """Calls `function`: on another thread if `overlap` has work left for this one to do."""
    waiting = _waiting.get()
    if not waiting:
        return function(*arguments)
    future = _threads.submit(function, *arguments)
    try:
        _work_off(waiting)
    finally:
        future.exception()  # waits, so that no error leaves it running
    return future.result()


def _work_off(waiting: deque[Work]) -> None:
    while waiting:
        waiting.popleft()()
