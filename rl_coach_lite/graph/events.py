"""What a run tells its listeners."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from rl_coach_lite.core.jobs import Episode, Evaluation


@dataclass
class Counters:
    steps: int = 0
    episodes: int = 0
    seconds: float = 0.0
    planned_rounds: int = 0
    planned_steps: int = 0
    evaluated_steps: int = 0
    evaluated_episodes: int = 0
    target_met: bool = False
    random_heatup: bool = True
    simulated_steps: int = 0  # in model environments; they are not among `steps`


class RunStart(NamedTuple):
    folder: Path
    preset: str
    steps: int  # above 0 when a run is continued
    budget: int
    seconds: float  # of training so far
    settings: dict[str, Any]  # by the paths that -cp takes


class Finished(NamedTuple):
    """A training episode, and the run's counts when it ended."""

    steps: int
    number: int
    slot: int
    episode: Episode


class Health(NamedTuple):
    """One level since the last report. A share is None where nothing was counted."""

    level: str
    updates: int
    decisions: int
    reached: float | None
    duration: float | None  # primitive steps per attempt
    failed_tests: float | None
    losses: dict[str, float]


class Listener:
    """Hears of a run in the trainer's process. Override any methods; change nothing they get."""

    def on_start(self, run: RunStart) -> None:
        pass

    def on_episodes(self, counters: Counters, episodes: list[Finished]) -> None:
        pass

    def on_health(self, counters: Counters, levels: list[Health]) -> None:
        pass

    def on_evaluation(self, counters: Counters, evaluation: Evaluation) -> None:
        pass

    def on_round(self, counters: Counters) -> None:
        pass

    def should_stop(self) -> bool:
        """Asked after each round. True ends the run as if its budget were spent."""
        return False

    def close(self) -> None:
        """The run is over, for whatever reason."""
