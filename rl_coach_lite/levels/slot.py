"""A slot: some environments with a level stack on them, which does one job at a time."""

import itertools
import logging
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from rl_coach_lite.core import codec
from rl_coach_lite.core.errors import SnapshotError
from rl_coach_lite.core.jobs import EVALUATION, Job, Result
from rl_coach_lite.core.seeding import EVALUATION_SEEDS, seed_globals
from rl_coach_lite.environments.batch import Batch
from rl_coach_lite.environments.config import Env
from rl_coach_lite.environments.spec import Spec
from rl_coach_lite.levels.binding import bind_levels
from rl_coach_lite.levels.config import Level
from rl_coach_lite.levels.goals import TaskGoal
from rl_coach_lite.levels.stack import Stack

log = logging.getLogger(__name__)
Watcher = Callable[[Job, Batch, Stack], None]
"""Called in each primitive step, once the levels have decided and the environments have moved."""

FRESH = b""  # the state of a slot that has not started
LOST = b"lost"  # the state of a slot that could not be captured


class Slot:
    def __init__(self, index: int, env: Env, levels: Mapping[str, Level], spec: Spec) -> None:
        self.index, self._env = index, env
        self._training = index != EVALUATION
        first = index * env.count
        instances = range(first, first + env.count) if self._training else range(-1, 0)
        self.batch = Batch(env, spec, instances, self._training)
        self.stack = Stack(bind_levels(levels, spec), self.batch, record=self._training)
        self._seeks_goal = isinstance(self.stack.top.controller.level.directive, TaskGoal)
        self._started = self._warned = False

    def run(self, job: Job, watchers: Sequence[Watcher] = ()) -> Result:
        batch, stack = self.batch, self.stack
        rng = np.random.default_rng(job.seed)
        seed_globals(job.seed)
        if self._training:
            batch.begin(lambda: int(rng.integers(EVALUATION_SEEDS)))
        else:
            batch.begin(itertools.count(EVALUATION_SEEDS + job.seed % 10**9).__next__)
        if not self._started:
            batch.reset()
            stack.reset()
            self._started = True
        stack.top.set_phase(job.phase, rng)
        stack.top.sync(job.weights, job.steps)

        steps = job.amount * batch.size
        while batch.steps < steps if self._training else len(batch.episodes) < job.amount:
            stack.send()
            for watcher in watchers:
                watcher(job, batch, stack)
            stack.receive()

        first = self.index * batch.size
        blocks = [level.recorder.drain(first) if level.recorder else None for level in stack.levels]
        episodes = batch.episodes
        if self._seeks_goal:
            episodes = [episode._replace(success=bool(episode.success)) for episode in episodes]
        return Result(batch.steps, blocks, episodes)

    def capture(self) -> bytes:
        if not self._started:
            return FRESH
        if not self._env.snapshots:
            return LOST
        try:
            state = {"batch": self.batch.state(), "stack": self.stack.state()}
        except SnapshotError as error:
            if not self._warned:
                log.warning("Slot %d has no snapshot: %s", self.index, error)
                self._warned = True
            return LOST
        return codec.pack("part", state)

    def resume(self, blob: bytes) -> None:
        """Goes on from `capture`'s state, or else says that it starts new episodes."""
        self._started = False
        if blob == FRESH:
            return
        try:
            if blob == LOST or not self._env.snapshots:
                raise SnapshotError("it has no snapshot, or env.snapshots is off.")
            state: Any = codec.unpack("part", blob)
            self.batch.restore(state["batch"])
        except SnapshotError as error:
            log.warning("Slot %d starts a new episode, not an exact resume: %s", self.index, error)
            return
        self.stack.restore(state["stack"])
        self._started = True

    def close(self) -> None:
        self.batch.close()
