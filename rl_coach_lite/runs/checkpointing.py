"""Decides when a run is checkpointed, and sees its last checkpoint stored somewhere."""

import time

from rl_coach_lite.checkpoints.manifest import LevelSummary, Summary
from rl_coach_lite.checkpoints.savers import SaverCollection
from rl_coach_lite.checkpoints.stores import FolderStore
from rl_coach_lite.checkpoints.uploader import Upload, Uploader
from rl_coach_lite.checkpoints.writer import CheckpointWriter
from rl_coach_lite.core.errors import StoreError
from rl_coach_lite.core.interrupts import StopRequest
from rl_coach_lite.graph.events import Counters, Listener
from rl_coach_lite.graph.loop import TrainingLoop
from rl_coach_lite.runs import user_savers

# Seconds of outage that the last checkpoint waits out: at the run's end, and after a signal.
FINAL_PATIENCE, SIGNAL_PATIENCE = 20.0, 3.0
SIGNAL_DEADLINE = 14.0  # seconds; then the run's folder takes it, in time for a limit of 20


class Checkpointer(Listener):
    def __init__(
        self,
        loop: TrainingLoop,
        savers: SaverCollection,
        about: Summary,
        writer: CheckpointWriter,
        folder: FolderStore,
        stop: StopRequest,
        stored_steps: int | None,
    ) -> None:
        self._loop, self._savers, self._about = loop, savers, about
        self._folder, self._stop = folder, stop
        self.uploader = Uploader(writer)
        self._is_local = writer.store.url == folder.url
        self._upload: Upload | None = None
        self._steps, self._time = loop.counters.steps, time.monotonic()
        self._stored_steps = stored_steps

    def on_round(self, counters: Counters) -> None:
        self.uploader.check()
        schedule = self._loop.schedule
        period = schedule.checkpoint_steps
        by_steps = period and counters.steps // period > self._steps // period
        by_time = time.monotonic() - self._time >= schedule.checkpoint_seconds
        # A slow store stretches the period in seconds, and never holds training up for it.
        if by_steps or (by_time and (not self.uploader.busy or self.uploader.outage)):
            self._loop.profile.timed("checkpoints", self.save)

    def save(self) -> None:
        loop = self._loop
        now = {
            "steps": loop.counters.steps,
            "best_steps": loop.best.policy.value.get("steps"),
            "levels": [LevelSummary(name=lv.name, updates=lv.updates) for lv in loop.levels],
        }
        self._upload = Upload(self._about.model_copy(update=now), self._savers.pack())
        self.uploader.submit(self._upload, hurry=lambda: bool(self._stop.signal))
        self._steps = self._stored_steps = loop.counters.steps
        self._time = time.monotonic()

    def finish(self) -> None:
        """Returns once the present state is in the store."""
        # A user's saver can change without a step being taken.
        has_user_savers = any(path.startswith(user_savers.PREFIX) for path in self._savers)
        if has_user_savers or self._stored_steps != self._loop.counters.steps:
            self.save()
        if self.uploader.flush(self._give_up) or self._upload is None:
            return
        self.uploader.writer.cancelled = True
        reason = self.uploader.outage or f"{self.uploader.writer.store.url} is too slow for a stop."
        problem = f"The last checkpoint is not stored. {reason}"
        if self._is_local:
            raise StoreError(problem)
        CheckpointWriter(self._folder, keep=1).write(*self._upload)
        raise StoreError(
            f"{problem} It is kept in {self._folder.url}. Resume the run by name on this machine "
            "to upload it."
        )

    def _give_up(self, outage: float) -> bool:
        if not self._stop.signal:
            return outage > FINAL_PATIENCE
        late = time.monotonic() - self._stop.time > SIGNAL_DEADLINE
        return outage > SIGNAL_PATIENCE or (late and not self._is_local)

    def close(self) -> None:
        self.uploader.close()
