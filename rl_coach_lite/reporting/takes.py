"""Watchers that keep whole episodes of an evaluation: as pictures, or as demonstrations."""

import csv
import logging
import math
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rl_coach_lite.core.errors import CoachError, InputError
from rl_coach_lite.core.jobs import Episode, Job
from rl_coach_lite.core.protocols import Sketch
from rl_coach_lite.core.transitions import End
from rl_coach_lite.datasets.demonstrations import Demonstration
from rl_coach_lite.environments.batch import Batch
from rl_coach_lite.levels.stack import Stack
from rl_coach_lite.reporting.viewer import frame_of, markers_of, write_video

log = logging.getLogger(__name__)


class Take(NamedTuple):
    """One recorded episode, with a frame for each step. `take` returns one.

    Attributes:
        total_reward: The episode's return.
        length: Its primitive steps.
        success: Whether it succeeded, or None if the environment does not say.
        frames: RGB pictures, with the levels' goals drawn in.
        fps: Frames a second at which it plays in real time.
    """

    total_reward: float
    length: int
    success: bool | None
    frames: Sequence[np.ndarray]
    fps: float

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the episode as a video.

        Args:
            path: A file name that ends in .gif or .mp4.
        """
        write_video(Path(path).expanduser(), self.frames, self.fps)


class EpisodeWatcher(ABC):
    """A watcher of a job's steps that is also told when each episode has ended.

    A watcher is called before an episode is known to be over, so call `close` after the job.
    """

    def __init__(self) -> None:
        self._episodes: list[Episode] = []  # the batch's own list, which is new in each job
        self._finished = 0

    def __call__(self, job: Job, batch: Batch, stack: Stack) -> None:
        self.close()
        if batch.episodes is not self._episodes:
            self._episodes = batch.episodes
            self._finished = 0
        self.see(batch, stack)

    def close(self) -> None:
        """Calls `finish` if the last step ended an episode."""
        if len(self._episodes) > self._finished:
            self._finished += 1
            self.finish(self._episodes[-1])

    @abstractmethod
    def see(self, batch: Batch, stack: Stack) -> None:
        """Takes note of the step that was just made."""

    @abstractmethod
    def finish(self, episode: Episode) -> None:
        """Passes on the episode whose steps were seen."""


class Filming(EpisodeWatcher):
    """Gives each episode to `sink` as a `Take`: a time lapse, if it has over `most_frames`."""

    def __init__(self, sink: Callable[[Take], None], most_frames: float = math.inf) -> None:
        super().__init__()
        self._sink = sink
        self._most_frames = most_frames
        self._begin_episode()

    def see(self, batch: Batch, stack: Stack) -> None:
        if self._steps % self._stride == 0:
            self._frames.append(frame_of(batch, stack))
        if len(self._frames) > self._most_frames:
            del self._frames[1::2]
            self._stride *= 2
        self._steps += 1
        self._fps = batch.fps / self._stride

    def finish(self, episode: Episode) -> None:
        take = Take(episode.total_reward, episode.length, episode.success, self._frames, self._fps)
        self._begin_episode()
        self._sink(take)

    def _begin_episode(self) -> None:
        self._frames: list[np.ndarray] = []
        self._steps = 0
        self._stride = 1  # steps for each frame


class PlanWatcher(EpisodeWatcher):
    """Keeps the first plan that a level has, as `plan`."""

    plan: Sketch | None = None

    def see(self, batch: Batch, stack: Stack) -> None:
        if self.plan is None:
            sketches = (marker.sketch for marker in markers_of(batch, stack))
            self.plan = next(filter(None, sketches), None)

    def finish(self, episode: Episode) -> None:
        """Does nothing: only the start matters."""


@dataclass
class _RecordedDecision:
    """One action of a demonstration, with the reward of all the steps that it lasted."""

    observation: np.ndarray
    action: np.ndarray
    reward: float = 0.0


class Demonstrating(EpisodeWatcher):
    """Gives each episode to `sink` as a `Demonstration`.

    `new_action` returns the action that began with this step, or None if the last one goes on.
    """

    def __init__(
        self,
        sink: Callable[[Demonstration], None],
        new_action: Callable[[Batch], np.ndarray | None] = lambda batch: batch.actions[0],
    ) -> None:
        super().__init__()
        self._sink = sink
        self._new_action = new_action
        self._decisions: list[_RecordedDecision] = []

    def see(self, batch: Batch, stack: Stack) -> None:
        action = self._new_action(batch)
        if action is not None:
            self._decisions.append(_RecordedDecision(batch.observation[0], action.copy()))
        reward, self._end, _, _ = batch.last[0]
        self._decisions[-1].reward += reward
        self._last_observation = batch.next_observation[0]

    def finish(self, episode: Episode | None) -> None:
        """Passes on the episode. With None, it passes on what there is of an unfinished one."""
        decisions = self._decisions
        self._decisions = []
        if not decisions:
            return
        observations = np.array([decision.observation for decision in decisions])
        observations = np.vstack([observations, self._last_observation])
        actions = np.array([decision.action for decision in decisions])
        rewards = np.array([decision.reward for decision in decisions])
        terminated = bool(self._end & End.TERMINATED)
        success = bool(episode and episode.success)
        self._sink(Demonstration(observations, actions, rewards, terminated, success))


class TakeFolder:
    """A folder with a GIF for each take, and a row for it in takes.csv. Earlier takes stay."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._folder = Path(folder).expanduser()
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"Takes cannot be saved in {folder}: {error}") from None
        self._number = 0

    def add(self, take: Take) -> None:
        """Saves `take` under the next free number."""
        try:
            self._save(take)
        except OSError as error:
            raise CoachError(
                f"A take cannot be saved in {self._folder}: {error.strerror}."
            ) from None

    def _save(self, take: Take) -> None:
        while (path := self._folder / f"take-{self._number:03}.gif").exists():
            self._number += 1
        take.save(path)
        success = None if take.success is None else int(take.success)
        with (self._folder / "takes.csv").open("a", newline="", encoding="utf-8") as file:
            writer = csv.writer(file)
            if file.tell() == 0:
                writer.writerow(["file", "return", "length", "success"])
            writer.writerow([path.name, take.total_reward, take.length, success])
        log.info("%s: return %g in %d steps", path, take.total_reward, take.length)
