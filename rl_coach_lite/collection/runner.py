"""Runs jobs in this process."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from rl_coach_lite.collection.slot import FRESH, LOST, Slot, Watcher
from rl_coach_lite.core.interrupts import Interrupted, StopRequest
from rl_coach_lite.core.jobs import EVALUATION, Job, Result
from rl_coach_lite.environments.config import Env
from rl_coach_lite.environments.spec import Spec
from rl_coach_lite.levels.config import Level

SLOW_ROUND = 0.5  # seconds; a slower round starts with a snapshot, so that a stop need not wait
PATIENCE = 8.0  # seconds that a stop waits for a round without one


class LocalRunner:
    """Implements `Runner`. Environments are built when their slot first has a job."""

    processes = 1

    def __init__(
        self,
        env: Env,
        levels: Mapping[str, Level],
        spec: Spec,
        stop: StopRequest | None = None,
        watchers: Sequence[Watcher] = (),
    ) -> None:
        self._env, self._levels, self._spec = env, levels, spec
        self._stop, self._watchers = stop or StopRequest(), watchers
        self._slots: dict[int, Slot] = {}
        self._to_resume: dict[int, bytes] = {}
        self._slow, self._early = True, False

    def run(self, jobs: Sequence[Job], upcoming: Sequence[Job] = ()) -> list[Result]:
        if jobs[0].slot == EVALUATION:
            try:
                with self._stop.interruptible(0):
                    return [self._run(job) for job in jobs]
            finally:
                self.release(EVALUATION)  # so that no evaluation depends on an earlier one
        self._stop.check()
        early, self._early = self._early, False
        if early:  # they are done, so there is nothing to undo after a stop
            return [self._run(job) for job in jobs]
        return self._round(jobs, self._run)

    def run_early(self, jobs: Sequence[Job]) -> None:
        with suppress(Interrupted):  # the next `run` raises it again
            self._round(jobs, lambda job: self._slot(job).run_early(job, self._watchers))
            self._early = True

    def capture(self, slot: int) -> bytes:
        if slot in self._to_resume:
            return self._to_resume[slot]
        return self._slots[slot].capture() if slot in self._slots else FRESH

    def resume(self, slot: int, state: bytes) -> None:
        self._to_resume[slot] = state

    def release(self, slot: int) -> None:
        if slot in self._slots:
            self._slots.pop(slot).close()

    def close(self) -> None:
        for slot in list(self._slots):
            self.release(slot)

    def _round(self, jobs: Sequence[Job], do: Callable[[Job], Result]) -> list[Result]:
        self._stop.check()
        before = {job.slot: self.capture(job.slot) if self._slow else LOST for job in jobs}
        entered = False
        try:
            with self._stop.interruptible(0 if self._slow else PATIENCE):
                entered = True
                results = [do(job) for job in jobs]
        except Interrupted:
            if entered:
                self._to_resume.update(before)
            raise
        self._slow = sum(result.seconds for result in results) > SLOW_ROUND
        return results

    def _run(self, job: Job) -> Result:
        return self._slot(job).run(job, self._watchers)

    def _slot(self, job: Job) -> Slot:
        if job.slot not in self._slots:
            self._slots[job.slot] = Slot(job.slot, self._env, self._levels, self._spec)
        slot = self._slots[job.slot]
        if job.slot in self._to_resume:
            slot.resume(self._to_resume.pop(job.slot))
        return slot
