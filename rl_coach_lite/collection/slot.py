"""A slot: some environments with a level stack on them, which does one job at a time."""

import itertools
import logging
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, cast

import numpy as np

from rl_coach_lite.collection.rollouts import Forks, SlotRollouts, inquirer_of
from rl_coach_lite.core import codec
from rl_coach_lite.core.errors import SnapshotError
from rl_coach_lite.core.jobs import EVALUATION, Episode, Job, Result
from rl_coach_lite.core.protocols import State
from rl_coach_lite.core.seeding import EVALUATION_SEEDS, derive, seed_globals
from rl_coach_lite.core.transitions import Transitions
from rl_coach_lite.directives.goals import TaskGoal
from rl_coach_lite.environments.batch import Batch
from rl_coach_lite.environments.config import Env
from rl_coach_lite.environments.spec import Spec
from rl_coach_lite.environments.vector import VectorBatch
from rl_coach_lite.levels.binding import bind_levels
from rl_coach_lite.levels.config import Level
from rl_coach_lite.levels.controllers import AgentController
from rl_coach_lite.levels.stack import Stack

log = logging.getLogger(__name__)
Watcher = Callable[[Job, Batch, Stack], None]
"""Called in each primitive step, once the levels have decided and the environments have moved."""

FRESH = b""  # the state of a slot that has not started
LOST = b"lost"  # the state of a slot that could not be captured


class Slot:
    def __init__(self, index: int, env: Env, levels: Mapping[str, Level], spec: Spec) -> None:
        self.index, self._env, self._spec = index, env, spec
        self._training = index != EVALUATION
        first = index * env.count
        self._instances = range(first, first + env.count) if self._training else range(-1, 0)
        self._vector = VectorBatch(env, spec) if env.vector and self._training else None
        # With a vector, nothing asks for more than the two kinds have in common.
        self.batch = cast(Batch, self._vector or Batch(env, spec, self._instances, self._training))
        self._early: Result | None = None
        self._branches: Batch | None = None
        self.stack = Stack(bind_levels(levels, spec), self.batch, record=self._training)
        self._seeks_goal = isinstance(self.stack.top.controller.level.directive, TaskGoal)
        self._started = self._warned = False
        self._inquirer = inquirer_of(levels) if self._training else None

    def run(self, job: Job, watchers: Sequence[Watcher] = ()) -> Result:
        early, self._early = self._early, None
        if early:
            return early
        began = time.perf_counter()
        result = self._play(job, () if self._vector else watchers)
        return result._replace(seconds=time.perf_counter() - began)

    def run_early(self, job: Job, watchers: Sequence[Watcher] = ()) -> Result:
        """The result is part of the slot's state until `run` is asked for it."""
        self._early = self.run(job, watchers)
        return self._early

    def _play(self, job: Job, watchers: Sequence[Watcher]) -> Result:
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
        if job.question is not None:
            return self._answer(job, job.question, rng)

        steps, every = job.amount * batch.size, self._inquirer and self._inquirer.fork_every
        forks = Forks(every, derive(job.seed, "forks")) if every else None
        while batch.steps < steps if self._training else len(batch.episodes) < job.amount:
            if forks:
                forks.offer(batch, stack.top.waiting)
            stack.send()
            for watcher in watchers:
                watcher(job, batch, stack)
            stack.receive()

        first = self.index * batch.size
        blocks = [level.recorder.drain(first) if level.recorder else None for level in stack.levels]
        findings = {"forks": forks.taken} if forks else None
        episodes = self._judged(batch.episodes)
        return Result(batch.steps, blocks, episodes, findings, environment_seconds=batch.seconds)

    def _answer(self, job: Job, question: State, rng: np.random.Generator) -> Result:
        agent, controllers = self._inquirer, [level.controller for level in self.stack.levels]
        top, batch = controllers[0], self.batch
        assert agent and isinstance(top, AgentController)
        if agent.fork_every:  # the trunks stay where they are
            self._branches = self._branches or Batch(self._env, self._spec, self._instances, True)
            batch = self._branches
        bench, batch.seconds = SlotRollouts(self._env, self._spec, batch, controllers, rng), 0.0
        findings = agent.answer(question, bench, top.task, job.weights[0], rng)
        episodes = self._judged(bench.episodes)
        blocks: list[Transitions | None] = [None] * len(controllers)
        result = Result(bench.steps, blocks, episodes, findings, bench.simulated_steps)
        return result._replace(environment_seconds=batch.seconds)

    def _judged(self, episodes: list[Episode]) -> list[Episode]:
        if not self._seeks_goal:
            return episodes
        return [episode._replace(success=bool(episode.success)) for episode in episodes]

    def capture(self) -> bytes:
        if not self._started:
            return FRESH
        if not self._env.snapshots:
            return LOST
        try:
            state: State = {"batch": self.batch.state(), "stack": self.stack.state()}
        except SnapshotError as error:
            if not self._warned:
                log.warning("Slot %d has no snapshot: %s", self.index, error)
                self._warned = True
            return LOST
        return codec.pack("part", state | ({"early": self._early} if self._early else {}))

    def resume(self, blob: bytes) -> None:
        """Goes on from `capture`'s state, or else says that it starts new episodes."""
        self._started, self._early = False, None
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
        if early := state.get("early"):
            self._early = Result.from_data(early)
        self._started = True

    def close(self) -> None:
        self.batch.close()
        if self._branches:
            self._branches.close()
