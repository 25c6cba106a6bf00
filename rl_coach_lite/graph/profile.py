"""Where the trainer's time goes."""

import time
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from rl_coach_lite.core.jobs import Result

T = TypeVar("T")
PARTS = ("environment", "acting", "learning", "transport", "checkpoints", "evaluation", "other")


class Profile:
    """Every second goes to the innermost part that is being timed."""

    def __init__(self) -> None:
        self._seconds = dict.fromkeys(("collecting", *PARTS), 0.0)
        self._in_jobs = self._in_environments = 0.0
        self._part, self._since = "", 0.0

    def timed(self, part: str, call: Callable[..., T], *arguments: Any) -> T:
        outer = self._switch(part)
        try:
            return call(*arguments)
        finally:
            self._switch(outer)

    def note(self, results: Sequence[Result], processes: int) -> None:
        share = 1 / min(processes, len(results))
        self._in_jobs += share * sum(result.seconds for result in results)
        self._in_environments += share * sum(result.environment_seconds for result in results)

    def parts(self) -> dict[str, float]:
        """The wait for results is split as the jobs' own time was. What is left is transport."""
        seconds = dict(self._seconds)
        waited = seconds.pop("collecting")
        worked = min(waited, self._in_jobs)
        environment = worked * self._in_environments / self._in_jobs if worked else 0.0
        split = {"environment": environment, "acting": worked - environment}
        return seconds | split | {"transport": waited - worked}

    def _switch(self, part: str) -> str:
        now, outer = time.perf_counter(), self._part
        if outer:
            self._seconds[outer] += now - self._since
        self._part, self._since = part, now
        return outer
