"""The runner that does jobs in this process."""

from collections.abc import Callable, Sequence

from rl_coach_lite.collection.game_slot import GameSlot
from rl_coach_lite.collection.slot import FRESH, LOST, BaseSlot, Slot, Watcher
from rl_coach_lite.core.interrupts import Interrupted, StopRequest
from rl_coach_lite.core.jobs import EVALUATION, Job, Result
from rl_coach_lite.environments.config import Env
from rl_coach_lite.environments.spec import Spec
from rl_coach_lite.levels.lineup import Lineup

SLOW_ROUND = 0.5  # seconds; a slower round starts with a snapshot, so that a stop need not wait
PATIENCE = 8.0  # seconds that a stop waits for a round without one


def open_slot(index: int, env: Env, lineup: Lineup, spec: Spec) -> BaseSlot:
    """A new slot of the kind that the environment needs."""
    if spec.players:
        return GameSlot(index, env, lineup, spec)
    return Slot(index, env, lineup.levels, spec)


class LocalRunner:
    """Implements `Runner`. A slot's environments are built when it first has a job."""

    processes = 1

    def __init__(
        self,
        env: Env,
        lineup: Lineup,
        spec: Spec,
        stop: StopRequest | None = None,
        watchers: Sequence[Watcher] = (),
    ) -> None:
        self._env = env
        self._lineup = lineup
        self._spec = spec
        self._stop = StopRequest() if stop is None else stop
        self._watchers = watchers
        self._slots: dict[int, BaseSlot] = {}
        self._to_resume: dict[int, bytes] = {}  # states that slots take on before their next job
        self._rounds_are_slow = True
        self._ran_early = False
        self._early_error: BaseException | None = None

    def run(self, jobs: Sequence[Job], upcoming: Sequence[Job] = ()) -> list[Result]:
        """See `Runner.run`. If it raises, each slot is as it was before, or else `LOST`."""
        if jobs[0].slot == EVALUATION:
            return self._evaluate(jobs)
        if error := self._early_error:
            self._early_error = None
            raise error
        self._stop.check()
        if self._ran_early:  # the results are there, so a stop has nothing to undo
            self._ran_early = False
            return [self._run_job(job) for job in jobs]
        return self._run_round(jobs, self._run_job)

    def run_early(self, jobs: Sequence[Job]) -> None:
        """See `Runner.run_early`."""
        try:
            self._run_round(jobs, lambda job: self._slot_for(job).run_early(job, self._watchers))
            self._ran_early = True
        except Interrupted:
            pass  # the next `run` raises it again
        except (Exception, SystemExit) as error:
            self._early_error = error  # an update is under way, and must come to its end first

    def capture(self, slot: int) -> bytes:
        """See `Runner.capture`."""
        if slot in self._to_resume:
            return self._to_resume[slot]
        if slot in self._slots:
            return self._slots[slot].capture()
        return FRESH

    def resume(self, slot: int, state: bytes) -> None:
        """See `Runner.resume`."""
        self._to_resume[slot] = state

    def release(self, slot: int) -> None:
        """Closes a slot's environments. Its next job builds new ones."""
        if slot in self._slots:
            self._slots.pop(slot).close()

    def close(self) -> None:
        """Closes all environments."""
        for slot in list(self._slots):
            self.release(slot)

    def _evaluate(self, jobs: Sequence[Job]) -> list[Result]:
        try:
            with self._stop.interruptible(0):
                return [self._run_job(job) for job in jobs]
        finally:
            self.release(EVALUATION)  # so that no evaluation depends on an earlier one

    def _run_round(self, jobs: Sequence[Job], run_job: Callable[[Job], Result]) -> list[Result]:
        self._stop.check()
        if self._rounds_are_slow:
            before = {job.slot: self.capture(job.slot) for job in jobs}
            patience = 0.0
        else:
            before = {job.slot: LOST for job in jobs}
            patience = PATIENCE
        begun = False
        try:
            with self._stop.interruptible(patience):
                begun = True
                results = [run_job(job) for job in jobs]
        except BaseException:
            if begun:
                self._to_resume.update(before)
            raise
        self._rounds_are_slow = sum(result.seconds for result in results) > SLOW_ROUND
        return results

    def _run_job(self, job: Job) -> Result:
        return self._slot_for(job).run(job, self._watchers)

    def _slot_for(self, job: Job) -> BaseSlot:
        if job.slot not in self._slots:
            self._slots[job.slot] = open_slot(job.slot, self._env, self._lineup, self._spec)
        slot = self._slots[job.slot]
        if job.slot in self._to_resume:
            slot.resume(self._to_resume.pop(job.slot))
        return slot
