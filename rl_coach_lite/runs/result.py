"""What `train` gives back: its result, or `Stopped` after a signal."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from rl_coach_lite.checkpoints.stores import DataStore
from rl_coach_lite.config.preset import Preset
from rl_coach_lite.core.jobs import Evaluation


@dataclass(frozen=True)
class TrainResult:
    """Where a run is, and how far it has come.

    It is a source for `load`, `evaluate`, `restore=` and the like, and stands for the checkpoint
    at its `steps`. In the process that trained it, your own code need not be named again.
    """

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
    updates: int = 0
    """Updates from logged data since the run first began."""

    @property
    def source(self) -> str:
        """The text that names this result's checkpoint: "RUN@STEP"."""
        return f"{self.run}@{self.steps}"


class LiveParts(NamedTuple):
    """The objects that a run was made with, which its checkpoints can only name."""

    preset: Preset
    store: DataStore


# By `TrainResult.source`. They are kept beside the results, which stay plain data.
_LIVE_PARTS: dict[str, LiveParts] = {}


def remember(result: TrainResult, parts: LiveParts) -> None:
    """Notes what a result of this process was made with."""
    _LIVE_PARTS[result.source] = parts


def live_parts(source: Any) -> LiveParts | None:
    """What `source` was made with, if it is a result of this process, or the text for one."""
    if isinstance(source, TrainResult):
        source = source.source
    return _LIVE_PARTS.get(source) if isinstance(source, str) else None


class Stopped(KeyboardInterrupt):
    """Ctrl-C or SIGTERM ended the run. If it had begun, `result` says where its checkpoint is."""

    def __init__(self, signal: int, result: TrainResult | None) -> None:
        super().__init__()
        self.signal = signal
        self.result = result
