"""The CSV files of a run's folder. They are part of its checkpoints, so a resume repeats no row."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import IO, Any

from rl_coach_lite.checkpoints.stores import FolderStore
from rl_coach_lite.core.chunks import Chunk
from rl_coach_lite.core.jobs import Evaluation
from rl_coach_lite.core.protocols import State
from rl_coach_lite.graph.events import Counters, Finished, Health, Listener, RunStart

CHUNK_BYTES = 2**17
LOSSES = ("value_loss", "policy_loss", "entropy")
FILES = ("episodes.csv", "evaluations.csv", "levels.csv", "measures.csv")


def as_cell(value: Any) -> Any:
    if isinstance(value, bool):
        return int(value)
    if isinstance(value, float):
        return f"{value:.9g}"
    # A spreadsheet would run such text as a formula.
    risky = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if risky else value


class Table:
    def __init__(self, header: Sequence[str]) -> None:
        self._chunks: list[Chunk] = []
        self._tail = bytearray()
        self._file: IO[bytes] | None = None
        self.append([header])

    def open(self, path: Path) -> None:
        """Replaces the file, so that an older process of this run writes to it no more."""
        text = b"".join([*(chunk.data["text"] for chunk in self._chunks), self._tail])
        FolderStore(path.parent).put(path.name, text)
        self._file = path.open("ab", buffering=0)

    def append(self, rows: Iterable[Sequence[Any]]) -> None:
        text = io.StringIO()
        csv.writer(text).writerows([as_cell(value) for value in row] for row in rows)
        data = text.getvalue().encode(errors="replace")
        if self._file:
            self._file.write(data)
        self._tail += data
        if len(self._tail) >= CHUNK_BYTES:
            self._chunks.append(Chunk({"text": bytes(self._tail)}))
            self._tail.clear()

    def state(self) -> State:
        return {"chunks": list(self._chunks), "tail": bytes(self._tail)}

    def restore(self, state: State) -> None:
        self._chunks, self._tail = state["chunks"], bytearray(state["tail"])

    def close(self) -> None:
        if self._file:
            self._file.close()


class Logs(Listener):
    def __init__(self, info_keys: Sequence[str]) -> None:
        episodes = ["episode", "slot", "return", "length", "success"]
        levels = [*Health._fields[:-1], *LOSSES]
        headers = (
            [*episodes, *(f"info.{key}" for key in info_keys)],
            ["mean_return", "success_rate", "episodes"],
            levels,
            ["level", "name", "value"],
        )
        self._tables = {
            name: Table(["steps", "seconds", *header])
            for name, header in zip(FILES, headers, strict=True)
        }

    def on_start(self, run: RunStart) -> None:
        for name, table in self._tables.items():
            table.open(run.folder / name)

    def on_episodes(self, counters: Counters, episodes: list[Finished]) -> None:
        seconds = round(counters.seconds, 3)
        self._tables["episodes.csv"].append(
            [steps, seconds, number, slot, e.total_reward, e.length, e.success, *e.info]
            for steps, number, slot, e in episodes
        )

    def on_evaluation(self, counters: Counters, evaluation: Evaluation) -> None:
        row = [evaluation.mean_return, evaluation.success_rate, evaluation.episodes]
        self._tables["evaluations.csv"].append([[counters.steps, round(counters.seconds, 3), *row]])

    def on_health(self, counters: Counters, levels: list[Health]) -> None:
        self._tables["levels.csv"].append(
            [
                counters.steps,
                round(counters.seconds, 3),
                *level[:-1],
                *map(level.losses.get, LOSSES),
            ]
            for level in levels
        )
        measures = [
            (level.level, name, value)
            for level in levels
            for name, value in level.losses.items()
            if name not in LOSSES
        ]
        if counters.simulated_steps:
            measures.append((levels[0].level, "simulated_steps", counters.simulated_steps))
        now = counters.steps, round(counters.seconds, 3)
        self._tables["measures.csv"].append([*now, *measure] for measure in measures)

    def state(self) -> State:
        return {name: table.state() for name, table in self._tables.items()}

    def restore(self, state: State) -> None:
        for name, stored in state.items():
            self._tables[name].restore(stored)

    def close(self) -> None:
        for table in self._tables.values():
            table.close()
