"""A slot: some environments with a stack of levels on them, which does one job at a time."""

import itertools
import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np

from rl_coach_lite.collection.requests import RequestServer, requesting_agent
from rl_coach_lite.collection.side_by_side import SideBySide, evaluation_count
from rl_coach_lite.core import codec
from rl_coach_lite.core.errors import SnapshotError
from rl_coach_lite.core.jobs import EVALUATION, SKILLS, Job, Result
from rl_coach_lite.core.products import row_by_row
from rl_coach_lite.core.protocols import State
from rl_coach_lite.core.seeding import EVALUATION_SEEDS, seed_globals
from rl_coach_lite.directives.task_goal import TaskGoal
from rl_coach_lite.environments.batch import Batch
from rl_coach_lite.environments.config import Env
from rl_coach_lite.environments.goal_access import BorrowingJudge
from rl_coach_lite.environments.spec import Spec
from rl_coach_lite.environments.vector import VectorBatch
from rl_coach_lite.levels.binding import bind_levels
from rl_coach_lite.levels.config import Level
from rl_coach_lite.levels.controllers import new_skill_counts
from rl_coach_lite.levels.stack import Stack

log = logging.getLogger(__name__)
Watcher = Callable[[Job, Batch, Stack], None]
"""Called in each primitive step, once the levels have decided and the environments have moved."""

FRESH = b""  # the state of a slot that has not started
LOST = b"lost"  # the state of a slot that could not be captured


class BaseSlot(ABC):
    """What one series of jobs runs on. Episodes go on across jobs.

    The slot whose index is `EVALUATION` does one job, and records no transitions.
    """

    def __init__(self, index: int, env: Env) -> None:
        self.index = index
        self._env = env
        self._training = index != EVALUATION
        self._instances = range(EVALUATION, EVALUATION + 1)
        if self._training:
            self._instances = range(index * env.count, (index + 1) * env.count)
        self._started = False
        self._warned_of_no_snapshot = False
        self._early_result: Result | None = None

    def run(self, job: Job, watchers: Sequence[Watcher] = ()) -> Result:
        """Does the job, or returns its result if `run_early` has done it."""
        if self._early_result is not None:
            result = self._early_result
            self._early_result = None
            return result
        began = time.perf_counter()
        result = self._do(job, watchers)
        return result._replace(seconds=time.perf_counter() - began)

    def run_early(self, job: Job, watchers: Sequence[Watcher] = ()) -> Result:
        """Does the next job ahead of time. Its result is part of the slot's state until `run`."""
        self._early_result = self.run(job, watchers)
        return self._early_result

    def capture(self) -> bytes:
        """The slot's state between two jobs: `FRESH`, `LOST`, or what `resume` goes on from."""
        if not self._is_under_way:
            return FRESH
        if not self._env.takes_snapshots:
            return LOST
        try:
            state = self._state()
        except SnapshotError as error:
            if not self._warned_of_no_snapshot:
                log.warning("Slot %d has no snapshot: %s", self.index, error)
                self._warned_of_no_snapshot = True
            return LOST
        if self._early_result is not None:
            state["early"] = self._early_result
        return codec.pack("part", state)

    def resume(self, blob: bytes) -> None:
        """Goes on from `capture`'s state, or else warns that it starts new episodes."""
        self._started = False
        self._early_result = None
        if blob == FRESH:
            return
        try:
            if blob == LOST or not self._env.takes_snapshots:
                raise SnapshotError("it has no snapshot, or env.snapshots is off.")
            state = codec.unpack("part", blob)
            self._restore(state)
        except SnapshotError as error:
            log.warning("Slot %d starts a new episode, not an exact resume: %s", self.index, error)
            return
        if "early" in state:
            self._early_result = Result.from_data(state["early"])
        self._started = True

    @abstractmethod
    def close(self) -> None:
        """Closes the environments."""

    @property
    def _is_under_way(self) -> bool:
        """Whether it has episodes that the next job goes on with."""
        return self._started

    def _episode_seeds(self, job: Job, rng: np.random.Generator) -> Callable[[], int]:
        """What gives the seed of each episode that starts in a job."""
        if self._training:
            return lambda: int(rng.integers(EVALUATION_SEEDS))
        return itertools.count(EVALUATION_SEEDS + job.seed % 10**9).__next__

    @abstractmethod
    def _do(self, job: Job, watchers: Sequence[Watcher]) -> Result: ...

    @abstractmethod
    def _state(self) -> State: ...

    @abstractmethod
    def _restore(self, state: State) -> None: ...


class Slot(BaseSlot):
    """Some environments of one player, with a stack of levels on them."""

    def __init__(self, index: int, env: Env, levels: Mapping[str, Level], spec: Spec) -> None:
        super().__init__(index, env)
        self._spec = spec
        self._is_vector = bool(env.vector) and self._training
        new_batch = partial(Batch, env, spec, self._instances, self._training)
        # With a vector, nothing needs more than the two kinds of batch have in common.
        self.batch = cast(Batch, VectorBatch(env, spec)) if self._is_vector else new_batch()
        self._judge = BorrowingJudge(env, spec)  # for an agent that works out rewards in its job
        controllers = bind_levels(levels, replace(spec, judge=self._judge))
        self._controllers = controllers
        self.stack = Stack(controllers, self.batch, record=self._training)
        top = controllers[0]
        self._seeks_goal = (
            isinstance(top.level.directive, TaskGoal) and not top.rule.reached_on_success
        )
        self._requests: RequestServer | None = None
        agent = requesting_agent(levels)
        if agent and self._training:
            self._requests = RequestServer(agent, env, spec, new_batch)

    @property
    def _is_under_way(self) -> bool:
        return self._started and not self.batch.interrupted

    def _do(self, job: Job, watchers: Sequence[Watcher]) -> Result:
        count = 1
        if not (self._training or watchers):
            count = evaluation_count(job, self._env, self._controllers, self._spec)
        if count > 1:
            result = self._evaluate_side_by_side(job, count)
        elif self._requests and job.question is not None:
            rng = self._prepare(job)
            result = self._requests.serve(job, self.batch, self._controllers, rng)
        else:
            self._prepare(job)
            result = self._collect(job, () if self._is_vector else watchers)
        episodes = result.episodes
        if self._seeks_goal:  # an episode that never said that it succeeded has failed
            episodes = [episode._replace(success=bool(episode.success)) for episode in episodes]
        return result._replace(
            episodes=episodes,
            wrapper_statistics=self.batch.statistics() if self.index == 0 else None,
        )

    def _evaluate_side_by_side(self, job: Job, count: int) -> Result:
        self.batch.close()
        batch = SideBySide(self._env, self._spec, count, job.amount)
        self.batch = batch
        self.stack = Stack(self._controllers, batch, record=False)
        self._started = False
        self._prepare(job)
        with row_by_row():
            result = self._collect(job, ())
        return result._replace(episodes=batch.episodes_in_order())

    def _prepare(self, job: Job) -> np.random.Generator:
        """Seeds the job's draws, and gives the levels its phase and weights."""
        rng = np.random.default_rng(job.seed)
        seed_globals(job.seed)
        self.batch.begin(self._episode_seeds(job, rng))
        if not self._is_under_way:
            self.batch.load_statistics(job.weights[0])
            self.batch.reset()
            self.stack.reset()
            self._started = True
        self.stack.top.set_phase(job.phase, rng)
        self.stack.top.sync(job.weights, job.steps)
        return rng

    def _collect(self, job: Job, watchers: Sequence[Watcher]) -> Result:
        """Takes the steps of a training job, or plays the episodes of an evaluation."""
        batch = self.batch
        stack = self.stack
        steps = job.amount * batch.size
        forks = self._requests.fork_sampler(job) if self._requests else None
        skill_counts = {}
        if not self._training:  # the trainer counts from the transitions
            skill_counts = new_skill_counts(self._controllers)
            stack.count_skills(skill_counts)
        while (batch.steps < steps) if self._training else (len(batch.episodes) < job.amount):
            if forks:
                forks.offer(batch, stack.top.waiting)
            stack.send()
            for watcher in watchers:
                watcher(job, batch, stack)
            stack.receive()

        first_stream = self.index * batch.size
        transitions = [
            level.recorder.drain(first_stream) if level.recorder else None for level in stack.levels
        ]
        findings: State | None = None
        if forks:
            findings = {"forks": forks.taken}
        elif skill_counts:
            findings = {SKILLS: {name: counts.uses() for name, counts in skill_counts.items()}}
        return Result(
            steps=batch.steps,
            transitions=transitions,
            episodes=batch.episodes,
            findings=findings,
            environment_seconds=batch.seconds,
        )

    def _state(self) -> State:
        return {"batch": self.batch.state(), "stack": self.stack.state()}

    def _restore(self, state: State) -> None:
        self.batch.restore(state["batch"])
        self.stack.restore(state["stack"])

    def close(self) -> None:
        """Closes the environments."""
        self._judge.close()
        self.batch.close()
        if self._requests:
            self._requests.close()
