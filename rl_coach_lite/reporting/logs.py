"""The CSV logs in a run's folder. They are part of its checkpoints, so a resume repeats no row."""

import csv
import io
import logging
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from rl_coach_lite.checkpoints.stores import FolderStore
from rl_coach_lite.core.chunks import Chunk
from rl_coach_lite.core.errors import CoachError, StoreError
from rl_coach_lite.core.jobs import Evaluation
from rl_coach_lite.core.protocols import State
from rl_coach_lite.core.scores import SideScore
from rl_coach_lite.core.skill_use import SkillUse
from rl_coach_lite.graph.events import Counters, Finished, Health, Listener, RunStart
from rl_coach_lite.graph.loop import TrainingLoop
from rl_coach_lite.reporting.tables import (
    DATA_UPDATES,
    EPISODES_FILE,
    EVALUATIONS_FILE,
    LEVELS_FILE,
    MEASURES_FILE,
    SIDES_FILE,
    SKILLS_FILE,
)

log = logging.getLogger(__name__)
CHUNK_BYTES = 2**17
REPAIR_PERIOD = 5.0  # seconds between looks for a log that is missing or incomplete
HEALTH_FIELDS = ("level", "updates", "decisions", "reached", "duration", "failed_tests")
LOSSES = ("value_loss", "policy_loss", "entropy")

Row = Sequence[Any]


def as_cell(value: Any) -> Any:
    """A value as it is written to a CSV file: flags as 0 or 1, and text that stays text."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, bool):
        return int(value)
    if isinstance(value, float):
        return f"{value:.9g}"
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"  # a spreadsheet would run it as a formula
    return value


def csv_text(rows: Iterable[Row]) -> bytes:
    """`rows` as the lines of a CSV file."""
    text = io.StringIO()
    csv.writer(text).writerows(map(as_cell, row) for row in rows)
    return text.getvalue().encode(errors="replace")


def stored_text(state: State) -> bytes:
    """The whole of a log, from its state in a checkpoint."""
    chunks = [chunk.data["text"] for chunk in state["chunks"]]
    return b"".join([*chunks, state["tail"], state.get("unfinished", b"")])


class CsvLog:
    """One CSV log, and its saver. It keeps every row in memory, and a file follows it.

    So a file that is deleted, or cannot be written for a while, loses nothing: `repair` brings
    it up to date. Until then it has whole rows only.
    """

    def __init__(self, header: Sequence[str]) -> None:
        self.problem: str | None = None  # why the file lacks rows
        self._chunks: list[Chunk] = []
        self._tail = bytearray()  # the text after the chunks
        self._path: Path | None = None
        self._file: io.FileIO | None = None
        self._file_size = 0
        self.append([header])

    def open(self, path: Path) -> None:
        """Replaces the file, so that an older process of this run writes to it no more."""
        self.close()
        self._path = path
        text = stored_text(self.state())
        try:
            FolderStore(path.parent).put(path.name, text)
            self._file = io.FileIO(path, "a")
        except (StoreError, OSError) as error:
            self.problem = str(error)
            return
        self._file_size = len(text)
        self.problem = None

    def append(self, rows: Iterable[Row]) -> None:
        """Adds rows. If the file cannot take them, `problem` says why."""
        data = csv_text(rows)
        self._tail += data
        if len(self._tail) >= CHUNK_BYTES:
            self._chunks.append(Chunk({"text": bytes(self._tail)}))
            self._tail.clear()
        if self._file and not self.problem:
            self._write(self._file, data)

    def repair(self) -> None:
        """Writes again a file that has vanished, or the rows that it could not take."""
        if self._path is None:
            return
        if self._file is None or not self._path.exists():
            self.open(self._path)
        elif self.problem:
            self._write(self._file, stored_text(self.state())[self._file_size :])

    def state(self) -> State:
        """All its text. The older part is in chunks."""
        return {"chunks": list(self._chunks), "tail": bytes(self._tail)}

    def restore(self, state: State) -> None:
        """Goes back to the text of `state`. Call it before `open`."""
        self._chunks = state["chunks"]
        self._tail = bytearray(state["tail"])

    def close(self) -> None:
        """Closes the file."""
        if self._file:
            self._file.close()
            self._file = None

    def _write(self, file: io.FileIO, data: bytes) -> None:
        written = 0
        try:
            while written < len(data):  # a disk that fills up takes only some of it
                written += file.write(data[written:])
        except OSError as error:
            self.problem = f"{self._path} cannot be written: {error.strerror}."
            with suppress(OSError):
                file.truncate(self._file_size)
            return
        self._file_size += written
        self.problem = None


class Logs(Listener):
    """The listener that writes a run's CSV logs, and their saver.

    The levels' logs end with the period in which the run stopped. A resume drops those rows, and
    writes them when the period is over, so its logs are those of a run that never stopped.

    Args:
        info_keys: The keys of the environment's `info` that each episode's row has.
        has_data: Whether the run learns from logged data. All logs but that of the episodes then
            end with a column for its updates from them.
        has_skills: Whether a level obeys skills, which then have a log of their own.
        has_sides: Whether it plays a game of several players, whose sides then have one too.
        has_rating: Whether it has a pool of past versions. Evaluations then have a rating.
        loop: The run's loop, which is asked for its unfinished period.
    """

    def __init__(
        self,
        info_keys: Sequence[str],
        has_data: bool = False,
        has_skills: bool = False,
        has_sides: bool = False,
        has_rating: bool = False,
        loop: TrainingLoop | None = None,
    ) -> None:
        info_columns = [f"info.{key}" for key in info_keys]
        columns = {
            EPISODES_FILE: ["episode", "slot", "return", "length", "success", *info_columns],
            EVALUATIONS_FILE: ["mean_return", "success_rate", "episodes"],
            LEVELS_FILE: [*HEALTH_FIELDS, *LOSSES],
            MEASURES_FILE: ["level", "name", "value"],
        }
        if has_skills:
            columns[SKILLS_FILE] = ["level", "skill", *SkillUse._fields]
        if has_sides:
            columns[SIDES_FILE] = ["side", "opponent", *SideScore._fields]
        if has_rating:
            columns[EVALUATIONS_FILE].append("rating")
        self._has_data = has_data
        self._loop = loop
        if has_data:
            for name in columns.keys() - {EPISODES_FILE}:
                columns[name].append(DATA_UPDATES)
        self._logs = {name: CsvLog(["steps", "seconds", *columns[name]]) for name in columns}
        self._repaired_at = time.monotonic()
        self._warned = False

    def on_start(self, run: RunStart) -> None:
        for name, csv_log in self._logs.items():
            csv_log.open(run.folder / name)

    def on_episodes(self, counters: Counters, episodes: list[Finished]) -> None:
        seconds = round(counters.seconds, 3)
        rows = []
        for finished in episodes:
            episode = finished.episode
            when = [finished.steps, seconds, finished.number, finished.slot]
            score = [episode.total_reward, episode.length, episode.success]
            rows.append([*when, *score, *episode.info])
        self._logs[EPISODES_FILE].append(rows)

    def on_evaluation(self, counters: Counters, evaluation: Evaluation) -> None:
        score = [evaluation.mean_return, evaluation.success_rate, evaluation.episodes]
        if evaluation.rating is not None:
            score.append(evaluation.rating)
        self._logs[EVALUATIONS_FILE].append([self._row(counters, score)])
        for side, own in evaluation.sides.items():
            self._logs[SIDES_FILE].append([self._row(counters, [side, evaluation.opponent, *own])])

    def on_health(self, counters: Counters, levels: list[Health]) -> None:
        for name, rows in self._health_rows(counters, levels).items():
            self._logs[name].append(rows)

    def on_round(self, counters: Counters) -> None:
        if time.monotonic() - self._repaired_at < REPAIR_PERIOD:
            return
        problem = self._repair()
        if problem and not self._warned:
            log.warning("%s Training goes on, and the checkpoints keep every row.", problem)
        self._warned = problem is not None

    def write_unfinished_period(self) -> None:
        """Adds the rows of the period in which the run stops. No checkpoint may follow."""
        for name, rows in self._unfinished_rows().items():
            self._logs[name].append(rows)

    def check_complete(self) -> None:
        """Raises `CoachError` if the files lack rows that cannot be written now either."""
        if problem := self._repair():
            raise CoachError(
                f"{problem} The checkpoint has every row: make room, and resume the run to write "
                "its logs."
            )

    def state(self) -> State:
        """The text of each log, by its file's name."""
        state = {name: csv_log.state() for name, csv_log in self._logs.items()}
        for name, rows in self._unfinished_rows().items():
            state[name]["unfinished"] = csv_text(rows)
        return state

    def restore(self, state: State) -> None:
        """Goes back to the rows of `state`. Call it before `on_start`."""
        for name, stored in state.items():
            self._logs[name].restore(stored)

    def close(self) -> None:
        self._repair()
        for csv_log in self._logs.values():
            csv_log.close()

    def _row(self, counters: Counters, cells: Row) -> Row:
        if self._has_data:
            cells = [*cells, counters.updates]
        return [counters.steps, round(counters.seconds, 3), *cells]

    def _health_rows(self, counters: Counters, levels: list[Health]) -> dict[str, list[Row]]:
        """The rows of one period, by the name of their file."""
        cells: dict[str, list[Row]] = defaultdict(list)
        for health in levels:
            fields = [getattr(health, field) for field in HEALTH_FIELDS]
            losses = [health.losses.get(name) for name in LOSSES]
            cells[LEVELS_FILE].append([*fields, *losses])
            for name, value in health.losses.items():
                if name not in LOSSES:
                    cells[MEASURES_FILE].append([health.level, name, value])
            for name, use in health.skills.items():
                cells[SKILLS_FILE].append([health.level, name, *use])
        if counters.simulated_steps:
            simulated = [levels[0].level, "simulated_steps", counters.simulated_steps]
            cells[MEASURES_FILE].append(simulated)
        return {name: [self._row(counters, row) for row in rows] for name, rows in cells.items()}

    def _unfinished_rows(self) -> dict[str, list[Row]]:
        if self._loop is None:
            return {}
        counters = self._loop.counters
        if counters.progress == counters.evaluated_steps + counters.evaluated_updates:
            return {}
        return self._health_rows(counters, self._loop.health())

    def _repair(self) -> str | None:
        """Returns the first problem that remains."""
        for csv_log in self._logs.values():
            csv_log.repair()
        self._repaired_at = time.monotonic()
        problems = [csv_log.problem for csv_log in self._logs.values() if csv_log.problem]
        return problems[0] if problems else None
