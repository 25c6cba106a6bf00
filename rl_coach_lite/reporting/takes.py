"""Watchers that keep whole episodes of an evaluation: as pictures, or as demonstrations."""

import csv
import logging
import math
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.jobs import Episode, Job
from rl_coach_lite.core.transitions import End
from rl_coach_lite.datasets.demonstrations import Demonstration
from rl_coach_lite.environments.batch import Batch
from rl_coach_lite.levels.stack import Stack
from rl_coach_lite.reporting.viewer import frame_of, write_video

log = logging.getLogger(__name__)


class Take(NamedTuple):
    """One episode, with a frame for each step."""

    total_reward: float
    length: int
    success: bool | None
    frames: Sequence[np.ndarray]
    fps: float

    def save(self, path: str | os.PathLike[str]) -> None:
        """As a GIF or an MP4, by the file's name."""
        write_video(Path(path).expanduser(), self.frames, self.fps)


class EpisodeWatcher(ABC):
    """A watcher is called before an episode is known to be over, so call `close` after the job."""

    def __init__(self) -> None:
        self._episodes: list[Episode] = []
        self._seen = 0

    def __call__(self, job: Job, batch: Batch, stack: Stack) -> None:
        self.close()
        if batch.episodes is not self._episodes:
            self._episodes, self._seen = batch.episodes, 0
        self.see(batch, stack)

    def close(self) -> None:
        if len(self._episodes) > self._seen:
            self._seen += 1
            self.finish(self._episodes[-1])

    @abstractmethod
    def see(self, batch: Batch, stack: Stack) -> None: ...

    @abstractmethod
    def finish(self, episode: Episode) -> None: ...


class Filming(EpisodeWatcher):
    """An episode that would have more than `most` frames is filmed as a time lapse."""

    def __init__(self, sink: Callable[[Take], None], most: float = math.inf) -> None:
        super().__init__()
        self._sink, self._most = sink, most
        self._frames: list[np.ndarray] = []
        self._steps, self._stride = 0, 1

    def see(self, batch: Batch, stack: Stack) -> None:
        if self._steps % self._stride == 0:
            self._frames.append(frame_of(batch, stack))
        if len(self._frames) > self._most:
            self._frames, self._stride = self._frames[::2], 2 * self._stride
        self._steps, self._fps = self._steps + 1, batch.fps / self._stride

    def finish(self, episode: Episode) -> None:
        frames, self._frames, self._steps, self._stride = self._frames, [], 0, 1
        self._sink(Take(episode.total_reward, episode.length, episode.success, frames, self._fps))


class Demonstrating(EpisodeWatcher):
    """`decided` gives the action that began with this step, if one did."""

    def __init__(
        self,
        sink: Callable[[Demonstration], None],
        decided: Callable[[Batch], np.ndarray | None] = lambda batch: batch.actions[0],
    ) -> None:
        super().__init__()
        self._sink, self._decided = sink, decided
        self._rows: list[list[Any]] = []

    def see(self, batch: Batch, stack: Stack) -> None:
        if (action := self._decided(batch)) is not None:
            self._rows.append([batch.observation[0], action.copy(), 0.0])
        self._after, (reward, self._end, _, _) = batch.next_observation[0], batch.last[0]
        self._rows[-1][2] += reward

    def finish(self, episode: Episode | None) -> None:
        """With None, it keeps what there is of an unfinished episode."""
        rows, self._rows = self._rows, []
        if rows:
            seen, actions, rewards = map(np.array, zip(*rows, strict=True))
            outcome = bool(self._end & End.TERMINATED), bool(episode and episode.success)
            self._sink(Demonstration(np.vstack([seen, self._after]), actions, rewards, *outcome))


class TakeFolder:
    """A GIF for each take, and a row for it in takes.csv. Earlier takes stay."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._folder = Path(folder).expanduser()
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"Takes cannot be saved in {folder}: {error}") from None
        self._number = 0

    def add(self, take: Take) -> None:
        while (path := self._folder / f"take-{self._number:03}.gif").exists():
            self._number += 1
        take.save(path)
        with (self._folder / "takes.csv").open("a", newline="", encoding="utf-8") as file:
            header = [] if file.tell() else [("file", "return", "length", "success")]
            success = None if take.success is None else int(take.success)
            csv.writer(file).writerows(
                [*header, (path.name, take.total_reward, take.length, success)]
            )
        log.info("%s: return %g in %d steps", path, take.total_reward, take.length)
