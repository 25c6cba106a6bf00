"""`-tb`: the run's logs as TensorBoard events."""

import csv
import time
from contextlib import ExitStack

import numpy as np
from tensorboard.summary import Writer

from rl_coach_lite.graph.events import Counters, Listener, RunStart
from rl_coach_lite.reporting.tables import EPISODES, MEASURES, Columns, read_table

WINDOW = 1000  # steps whose episodes make one point, since an event each would slow training
PERIOD = 2  # seconds


class TensorBoard(Listener):
    """Follows the CSV files from their first row, which a checkpoint restores.

    So a resume on any machine leaves no gap and no step twice. It must come after `Logs`.
    """

    def __init__(self) -> None:
        self._cleanup = ExitStack()
        self._waiting: Columns = {}

    def on_start(self, run: RunStart) -> None:
        folder = run.folder / "tensorboard"
        for earlier in folder.glob("events.out.tfevents.*"):
            earlier.unlink()
        self._writer = Writer(str(folder))
        self._cleanup.callback(self._writer.close)
        self._files = {
            name: self._cleanup.enter_context((run.folder / name).open("rb")) for name in MEASURES
        }
        self._headers = {name: file.readline() for name, file in self._files.items()}
        self._others = self._cleanup.enter_context(
            (run.folder / "measures.csv").open(encoding="utf-8", newline="")
        )
        self._others.readline()
        self._origin, self._written = time.time() - run.seconds, 0.0
        self._cleanup.callback(self._catch_up, np.inf)

    def on_round(self, counters: Counters) -> None:
        if time.monotonic() - self._written >= PERIOD:
            self._catch_up(counters.steps // WINDOW * WINDOW)

    def close(self) -> None:
        self._cleanup.close()

    def _catch_up(self, settled: float) -> None:
        """Episodes after step `settled` wait for the rest of their window."""
        for name, file in self._files.items():
            table = read_table(self._headers[name] + file.read(), name)
            if name == "episodes.csv":
                table = self._windows(table, settled)
            for row, steps in enumerate(table["steps"]):
                group = table["level"][row] if "level" in table else name.removesuffix(".csv")
                when = self._origin + table["seconds"][row]
                for measure in MEASURES[name]:
                    if not np.isnan(value := table[measure][row]):
                        self._writer.add_scalar(f"{group}/{measure}", value, steps, wall_time=when)
        for step, seconds, level, name, number in csv.reader(self._others):
            when = self._origin + float(seconds)
            self._writer.add_scalar(f"{level}/{name}", float(number), int(step), wall_time=when)
        self._writer.flush()
        self._written = time.monotonic()

    def _windows(self, new: Columns, settled: float) -> Columns:
        rows = {name: np.append(self._waiting.get(name, []), new[name]) for name in new}
        ready = int(np.searchsorted(rows["steps"], settled, "right"))
        self._waiting = {name: column[ready:] for name, column in rows.items()}
        windows = np.ceil(rows["steps"][:ready] / WINDOW)
        _, firsts, counts = np.unique(windows, return_index=True, return_counts=True)
        means = {name: np.add.reduceat(rows[name][:ready], firsts) / counts for name in EPISODES}
        return {name: rows[name][firsts + counts - 1] for name in ("steps", "seconds")} | means
