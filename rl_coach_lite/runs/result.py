"""What `train` gives back: its result, or `Stopped` after a signal."""

from dataclasses import dataclass
from pathlib import Path

from rl_coach_lite.core.jobs import Evaluation


@dataclass(frozen=True)
class TrainResult:
    """Where a run is, and how far it has come."""

    run: Path
    """The run's folder."""
    steps: int
    """Primitive steps since the run first began."""
    episodes: int
    """Finished training episodes since the run first began."""
    steps_per_second: float
    """The speed of training in this call."""
    evaluation: Evaluation | None
    """The closing evaluation, if there was one."""
    simulated_steps: int
    """Steps in models of the environment. They are not among `steps`."""
    profile: dict[str, float]
    """Seconds of this call, by what they were spent on."""


class Stopped(KeyboardInterrupt):
    """Ctrl-C or SIGTERM ended the run. If it had begun, `result` says where its checkpoint is."""

    def __init__(self, signal: int, result: TrainResult | None) -> None:
        super().__init__()
        self.signal = signal
        self.result = result
