"""`-tb`: a run's logs as TensorBoard events."""

import logging
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import numpy as np
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.plugins.scalar.summary_v2 import scalar_pb
from tensorboard.summary.writer.record_writer import RecordWriter

from rl_coach_lite.graph.events import Counters, Listener, RunStart
from rl_coach_lite.reporting.tables import (
    DATA_UPDATES,
    EPISODES_FILE,
    FILES,
    NUMBER_COLUMNS,
    Columns,
    read_table,
)

log = logging.getLogger(__name__)
WINDOW = 1000  # steps whose episodes make one point, since an event each would slow training
PERIOD = 2  # seconds between writes


class TensorBoard(Listener):
    """The listener that copies a run's CSV logs to TensorBoard. It must come after `Logs`.

    It follows the logs from their first row, which a checkpoint restores. So a resume on any
    machine leaves no gap and no step twice. If it cannot write, it warns and the run goes on.
    """

    def __init__(self) -> None:
        self._open_files = ExitStack()
        self._working = False
        self._written_at = 0.0
        self._update_budget = 0
        self._waiting: Columns = {}  # the episodes of a window that is not over

    def on_start(self, run: RunStart) -> None:
        self._folder = run.folder / "tensorboard"
        self._update_budget = run.update_budget
        self._start_time = time.time() - run.seconds
        with self._giving_up_on_disk_errors():
            self._folder.mkdir(exist_ok=True)
            for earlier in self._folder.glob("events.out.tfevents.*"):
                earlier.unlink()
            keep_open = self._open_files.enter_context
            # TensorBoard's own writer has a thread, which prints a traceback if the disk is full.
            path = self._folder / f"events.out.tfevents.{time.time():.6f}.coach"
            self._events = RecordWriter(keep_open(path.open("wb")))
            self._write(Event(wall_time=self._start_time, file_version="brain.Event:2"))
            paths = [run.folder / name for name in FILES]
            self._logs = {path.name: keep_open(path.open("rb")) for path in paths if path.exists()}
            self._headers = {name: file.readline() for name, file in self._logs.items()}
            self._working = True

    def on_round(self, counters: Counters) -> None:
        if time.monotonic() - self._written_at >= PERIOD:
            self._catch_up(counters.steps // WINDOW * WINDOW)

    def close(self) -> None:
        self._catch_up(np.inf)
        with suppress(OSError):  # it has been reported
            self._open_files.close()

    @contextmanager
    def _giving_up_on_disk_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._working = False
            log.warning(
                "%s cannot be written: %s. Training goes on without it, and a resume with -tb "
                "writes all of it again.",
                self._folder,
                error.strerror,
            )

    def _catch_up(self, settled_steps: float) -> None:
        """Writes the new rows. Episodes after `settled_steps` wait for the rest of their window."""
        self._written_at = time.monotonic()
        if not self._working:
            return
        with self._giving_up_on_disk_errors():
            for name, file in self._logs.items():
                table = read_table(self._headers[name] + file.read(), name)
                if name == EPISODES_FILE:
                    table = self._window_means(table, settled_steps)
                for row in range(len(table["steps"])):
                    self._write_row(name, table, row)
            self._events.flush()

    def _write_row(self, file: str, table: Columns, row: int) -> None:
        group = table["level"][row] if "level" in table else file.removesuffix(".csv")
        if "skill" in table:
            group = f"{group}/{table['skill'][row]}"
        if "side" in table:
            group = f"{group}/{table['side'][row]}"
        wall_time = self._start_time + table["seconds"][row]
        # Updates from data come first on the one axis. Episodes, whose log lacks them, follow all.
        updates = self._update_budget
        if file != EPISODES_FILE and self._update_budget:
            updates = table[DATA_UPDATES][row]
        step = int(table["steps"][row] + updates)
        for column in NUMBER_COLUMNS[file]:
            measure = table["name"][row] if "name" in table else column
            value = table[column][row]
            if not np.isnan(value):
                summary = scalar_pb(f"{group}/{measure}", value)
                self._write(Event(wall_time=wall_time, step=step, summary=summary))

    def _write(self, event: Event) -> None:
        self._events.write(event.SerializeToString())

    def _window_means(self, new: Columns, settled_steps: float) -> Columns:
        """A row for each window that is over: its means, at its last episode's step and time."""
        rows = {name: np.append(self._waiting.get(name, []), new[name]) for name in new}
        ready = int(np.searchsorted(rows["steps"], settled_steps, "right"))
        self._waiting = {name: column[ready:] for name, column in rows.items()}
        windows = np.ceil(rows["steps"][:ready] / WINDOW)
        _, firsts, counts = np.unique(windows, return_index=True, return_counts=True)
        lasts = firsts + counts - 1
        table = {"steps": rows["steps"][lasts], "seconds": rows["seconds"][lasts]}
        for name in NUMBER_COLUMNS[EPISODES_FILE]:
            table[name] = np.add.reduceat(rows[name][:ready], firsts) / counts
        return table
