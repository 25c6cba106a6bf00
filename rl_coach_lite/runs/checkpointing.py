"""Decides when a run is checkpointed, and sees that its last checkpoint is stored somewhere."""

import logging
import shlex
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from rl_coach_lite.checkpoints.manifest import LevelSummary, Summary
from rl_coach_lite.checkpoints.savers import SaverCollection
from rl_coach_lite.checkpoints.stores import FolderStore
from rl_coach_lite.checkpoints.uploader import Upload, Uploader
from rl_coach_lite.checkpoints.writer import CheckpointWriter
from rl_coach_lite.core.errors import CoachError, StoreError, SupersededError
from rl_coach_lite.core.interrupts import StopRequest
from rl_coach_lite.graph.events import Counters, Listener, RunStart
from rl_coach_lite.graph.loop import TrainingLoop
from rl_coach_lite.runs import user_savers
from rl_coach_lite.runs.folder import CONFIG, Record, write_record

log = logging.getLogger(__name__)

# All in seconds.
FINAL_PATIENCE = 20.0  # of outage that the last checkpoint waits out
SIGNAL_PATIENCE = 3.0  # the same, after a signal
SIGNAL_DEADLINE = 14.0  # after a signal; then the run's folder takes it, in time for a limit of 20
RESERVE_PERIOD = 5.0  # at least, from one reserve to the next
SLOW_ROUND = 2.0

# The shares of the time that packing reserves may take: in general, and of a slow round.
RESERVE_SHARE = 0.003
SLOW_RESERVE_SHARE = 0.02


class _Reserve(NamedTuple):
    """A recent checkpoint that is kept in memory, and stored only if a round breaks off."""

    upload: Upload
    counters: Counters
    heating_up: bool
    packed_at: float
    packing_seconds: float


class Checkpointer(Listener):
    """The listener that stores a run's checkpoints. It must come after all others.

    Args:
        loop: The run's training loop.
        savers: All of the run's savers.
        record: The run's config.json, which is written again if it vanishes.
        provenance: What the checkpoints record of this machine.
        writer: Writes to the run's store.
        stop: Says whether a signal has come, after which there is less time.
        is_stored: Whether the store already has the loop's present state.
    """

    def __init__(
        self,
        loop: TrainingLoop,
        savers: SaverCollection,
        record: Record,
        provenance: dict[str, str],
        writer: CheckpointWriter,
        stop: StopRequest,
        is_stored: bool,
    ) -> None:
        assert record.folder is not None
        self.uploader = Uploader(writer)
        self.store_url = writer.store.url
        # The counters of the newest checkpoint that is stored, or on its way.
        self.saved = replace(loop.counters) if is_stored else None
        self._loop = loop
        self._savers = savers
        self._record = record
        self._folder = Path(record.folder)
        self._provenance = provenance
        self._stop = stop
        self._upload: Upload | None = None
        self._reserve: _Reserve | None = None
        self._period_began = replace(loop.counters)
        self._period_began_at = time.monotonic()
        self._round_began_at = time.monotonic()

    def on_start(self, run: RunStart) -> None:
        log.info("Checkpoints are written to %s", self.store_url)

    def on_round(self, counters: Counters) -> None:
        self.uploader.check()
        if self._is_due(counters):
            self._loop.profile.timed("checkpoints", self.save)

    def close(self) -> None:
        self.uploader.close()

    def before_round(self) -> None:
        """Renews the reserve, as often as that costs next to nothing."""
        now = time.monotonic()
        if self._reserve_is_due(now):
            self._loop.profile.timed("checkpoints", self._renew_reserve)
        self._round_began_at = now

    def save(self) -> None:
        """Packs the present state, which must be between two rounds, and sends it off."""
        self._send(self._pack(), replace(self._loop.counters))

    def finish(self) -> None:
        """Returns once the store has all of the present state.

        Raises:
            StoreError: The store did not take it. The message says where it is instead.
        """
        # A user's saver can change without a step being taken.
        has_user_savers = any(path.startswith(user_savers.PREFIX) for path in self._savers)
        has_moved = self.saved is None or self.saved.progress != self._loop.counters.progress
        if has_user_savers or has_moved or self._has_vanished():
            self.save()
        self._stop.rescue = None
        self.flush()
        self._keep_record()

    def finish_from_reserve(self, least_progress: int = 0) -> Counters:
        """Like `finish`, for a state that cannot be saved. Any thread may call it.

        Args:
            least_progress: A reserve with less `Counters.progress` is not worth storing.

        Returns:
            The run's counters at its newest checkpoint.
        """
        reserve = self._reserve
        if self.saved and not self._has_vanished():
            least_progress = max(least_progress, self.saved.progress + 1)
        if reserve and reserve.counters.progress >= least_progress:
            self._send(reserve.upload, reserve.counters)
        self.flush()
        return self._period_began

    def flush(self) -> None:
        """Waits for the checkpoints on their way. The run's folder takes one that is refused."""
        try:
            if self.uploader.flush(self._should_give_up) or self._upload is None:
                return
            reason = str(self.uploader.outage or f"{self.store_url} is too slow for a stop.")
        except SupersededError:
            raise
        except Exception as error:  # a user's store may raise anything
            reason = str(error) if isinstance(error, CoachError) else f"The store raised {error!r}."
        self.uploader.writer.cancelled = True
        problem = f"The last checkpoint is not stored. {reason}"
        if self._record.store is None or self._upload is None:
            raise StoreError(problem)
        try:
            CheckpointWriter(FolderStore(self._folder), keep=1).write(*self._upload)
        except StoreError as error:
            raise StoreError(f"{problem} {error}") from None
        raise StoreError(
            f"{problem} It is kept in {self._folder}. To upload it, resume the run on this machine "
            f"with -ep {shlex.quote(str(self._folder))}."
        )

    def _pack(self) -> Upload:
        loop = self._loop
        summary = Summary(
            run=self._record.run,
            preset=self._record.preset,
            steps=loop.counters.steps,
            updates=loop.counters.updates,
            best_steps=loop.best.policy.value.get("steps"),
            levels=[LevelSummary(name=level.name, updates=level.updates) for level in loop.levels],
            config=self._record.config,
            provenance=self._provenance,
        )
        return Upload(summary, self._savers.pack())

    def _send(self, upload: Upload, counters: Counters) -> None:
        self._upload = upload
        self._period_began = counters
        self.uploader.submit(upload, hurry=lambda: self._stop.signal is not None)
        self.saved = counters
        self._period_began_at = time.monotonic()
        self._keep_record()

    def _keep_record(self) -> None:
        with suppress(StoreError, OSError):  # the checkpoints matter more
            if not (self._folder / CONFIG).exists():
                write_record(self._folder, self._record)

    def _is_due(self, counters: Counters) -> bool:
        schedule = self._loop.schedule
        period = schedule.checkpoint_steps
        if period and counters.steps // period > self._period_began.steps // period:
            return True
        if period and counters.updates // period > self._period_began.updates // period:
            return True
        if time.monotonic() - self._period_began_at < schedule.checkpoint_seconds:
            return False
        # A slow store stretches the period in seconds, and never holds training up for it.
        return not self.uploader.busy or self.uploader.outage is not None

    def _has_vanished(self) -> bool:
        """Whether something has deleted parts of the newest checkpoint."""
        if self.uploader.busy:
            return False  # the writer looks when it is done
        try:
            return not self.uploader.writer.latest_is_present()
        except StoreError:
            return False  # it was there when the store could last be asked

    def _reserve_is_due(self, now: float) -> bool:
        reserve = self._reserve
        # The first update has to be compiled, so it is slow in any run.
        if reserve is None or reserve.heating_up != self._loop.heating_up:
            return True
        cost = reserve.packing_seconds
        if now - self._round_began_at > max(SLOW_ROUND, cost / SLOW_RESERVE_SHARE):
            return True
        return now - reserve.packed_at > max(RESERVE_PERIOD, cost / RESERVE_SHARE)

    def _renew_reserve(self) -> None:
        began = time.monotonic()
        upload = self._pack()
        upload.hold()
        older = self._reserve
        self._reserve = _Reserve(
            upload=upload,
            counters=replace(self._loop.counters),
            heating_up=self._loop.heating_up,
            packed_at=began,
            packing_seconds=time.monotonic() - began,
        )
        if older:
            older.upload.release()

    def _should_give_up(self, outage_seconds: float) -> bool:
        if self._stop.signal is None:
            return outage_seconds > FINAL_PATIENCE
        is_late = time.monotonic() - self._stop.time > SIGNAL_DEADLINE
        folder_can_take_it = self._record.store is not None
        return outage_seconds > SIGNAL_PATIENCE or (is_late and folder_can_take_it)
