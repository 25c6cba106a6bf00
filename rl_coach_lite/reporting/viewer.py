"""Shows episodes in a window, and records them as GIF or MP4, with the levels' goals drawn in."""

import importlib.util
import logging
import time
from pathlib import Path
from typing import Any

import numpy as np

from rl_coach_lite.core.errors import InputError, missing_extra
from rl_coach_lite.core.jobs import EVALUATION, Job
from rl_coach_lite.directives.goal_rule import GoalRule
from rl_coach_lite.environments.batch import FPS, Batch
from rl_coach_lite.environments.config import Env
from rl_coach_lite.environments.drawing import Marker
from rl_coach_lite.levels.stack import Stack
from rl_coach_lite.reporting.window import Window

log = logging.getLogger(__name__)
FASTEST_GIF = 50  # browsers slow down any faster one
MOST_FRAMES = 1000
NO_DISPLAY = "There is no display for -r. Record with -dg or -dm instead."


class Viewer:
    """The watcher behind `-r`, `-dg` and `-dm`, which is called after each step of a job.

    It records the first episode of each evaluation, and shows it at full length. At other times
    the window only samples what happens, so that training keeps its speed.
    """

    def __init__(self, folder: Path, window: bool, gifs: bool, mp4: bool) -> None:
        self._folder = folder / "videos"
        self._formats = []
        if gifs:
            self._formats.append("gif")
        if mp4:
            _need_ffmpeg()
            self._formats.append("mp4")
        self._window = Window(NO_DISPLAY) if window else None
        self._shown_at = 0.0
        # The episode that is being recorded.
        self._frames: list[np.ndarray] = []
        self._job: Job | None = None
        self._fps = 0.0

    @staticmethod
    def prepare(env: Env) -> Env:
        """`env`, set to render into arrays."""
        return env.replace(args={**env.args, "render_mode": "rgb_array"})

    def __call__(self, job: Job, batch: Batch, stack: Stack) -> None:
        in_first_episode = job.slot == EVALUATION and not batch.episodes
        if self._frames and not (in_first_episode and job is self._job):
            self._save()

        seconds_to_next_frame = self._shown_at + 1 / FPS - time.monotonic()
        record = in_first_episode and self._formats and len(self._frames) < MOST_FRAMES
        show = self._window and job.slot <= 0 and (in_first_episode or seconds_to_next_frame <= 0)
        if not (record or show):
            return
        frame = frame_of(batch, stack)
        if record:
            self._job = job
            self._fps = batch.fps
            self._frames.append(frame)
        if self._window and show:
            time.sleep(max(seconds_to_next_frame, 0))
            self._window.show(frame)
            self._shown_at = time.monotonic()

    def close(self) -> None:
        """Saves the episode that is being recorded, and closes the window."""
        if self._frames:
            self._save()
        if self._window:
            self._window.close()

    def _save(self) -> None:
        frames = self._frames
        self._frames = []
        for extension in self._formats:
            path = self._folder / f"step-{self._job.steps if self._job else 0}.{extension}"
            try:
                write_video(path, frames, self._fps)
            except OSError as error:  # a full disk must not cost the run its training
                log.warning("%s cannot be written: %s.", path, error.strerror or "ffmpeg failed")
            else:
                log.info("Recorded %s", path)


def write_video(path: Path, frames: Any, fps: float) -> None:
    """Writes RGB frames as a GIF or an MP4, by the suffix of `path`."""
    import imageio.v2 as imageio

    suffix = path.suffix.lower()
    if suffix not in (".gif", ".mp4"):
        raise InputError(f"{path} must end in .gif or .mp4.")
    path.parent.mkdir(parents=True, exist_ok=True)
    if suffix == ".gif":
        # In memory first, since imageio prints a traceback of its own when a write fails.
        duration = 1000 / min(fps, FASTEST_GIF)
        path.write_bytes(imageio.mimwrite("<bytes>", frames, "GIF", duration=duration, loop=0))
    else:
        _need_ffmpeg()
        # H.264 needs even sides.
        even = [frame[: len(frame) // 2 * 2, : frame.shape[1] // 2 * 2] for frame in frames]
        imageio.mimwrite(path, even, fps=fps, macro_block_size=2)


def _need_ffmpeg() -> None:
    if importlib.util.find_spec("imageio_ffmpeg") is None:
        raise missing_extra("Recording MP4", "render")


def frame_of(batch: Batch, stack: Stack) -> np.ndarray:
    """A picture of the batch's first environment, with each level's goal drawn in."""
    return batch.simulators[0].render(markers_of(batch, stack))


def markers_of(batch: Batch, stack: Stack) -> list[Marker]:
    """The goal and any plan of each level that seeks a goal, in the batch's first environment."""
    observation = batch.next_observation[:1]
    return [
        Marker(
            level.name,
            level.directive[0],
            level.rule.achieved(observation)[0],
            level.rule.tolerance,
            level.controller.sketch(observation, level.directive[:1], level.actor_state[:1]),
        )
        for level in stack.levels
        if isinstance(level.rule, GoalRule)
    ]
