"""Measures where the trainer's time goes."""

import time
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from rl_coach_lite.core.jobs import Result

T = TypeVar("T")
PARTS = ("environment", "acting", "learning", "transport", "checkpoints", "evaluation", "other")


class Profile:
    """Adds up seconds by part. Each second goes to the innermost part that is being timed.

    "collecting" is timed too, but `parts` splits it into environment, acting and transport.
    """

    def __init__(self) -> None:
        self._seconds = dict.fromkeys(("collecting", *PARTS), 0.0)
        self._in_jobs = 0.0
        self._in_environments = 0.0
        self._current_part: str | None = None
        self._since = 0.0

    def timed(self, part: str, call: Callable[..., T], *arguments: Any) -> T:
        """Returns `call(*arguments)`, whose time counts for `part`."""
        outer = self._current_part
        self._switch_to(part)
        try:
            return call(*arguments)
        finally:
            self._switch_to(outer)

    def note(self, results: Sequence[Result], processes: int) -> None:
        """Adds the time that a round's jobs took, of which `processes` ran at once."""
        at_once = min(processes, len(results))
        self._in_jobs += sum(result.seconds for result in results) / at_once
        self._in_environments += sum(result.environment_seconds for result in results) / at_once

    def parts(self) -> dict[str, float]:
        """The seconds of each of `PARTS`.

        The wait for results is split as the jobs' own time was. What is left of it is transport.
        """
        seconds = dict(self._seconds)
        waited = seconds.pop("collecting")
        worked = min(waited, self._in_jobs)
        if worked:
            seconds["environment"] = worked * self._in_environments / self._in_jobs
        seconds["acting"] = worked - seconds["environment"]
        seconds["transport"] = waited - worked
        return seconds

    def _switch_to(self, part: str | None) -> None:
        now = time.perf_counter()
        if self._current_part is not None:
            self._seconds[self._current_part] += now - self._since
        self._current_part = part
        self._since = now
