"""A rollout worker: a request's bytes in, a reply's bytes out, whatever carries them."""

import logging
import os
import socket
import time
from collections import deque
from typing import Any, NamedTuple

from threadpoolctl import threadpool_limits

from rl_coach_lite.collection.requests import check_environment
from rl_coach_lite.collection.runner import open_slot
from rl_coach_lite.collection.slot import BaseSlot
from rl_coach_lite.config.lookup import EnvSource, NamedPreset, buildable, rebuild
from rl_coach_lite.config.provenance import compare, provenance
from rl_coach_lite.core import codec
from rl_coach_lite.core.errors import CoachError, InputError, error_to_data
from rl_coach_lite.core.jobs import EVALUATION, Job
from rl_coach_lite.distributed.pool import LARGEST_MESSAGE
from rl_coach_lite.distributed.status import WorkerReport
from rl_coach_lite.environments.spec import Spec

log = logging.getLogger(__name__)
RATE_JOBS = 16  # how many of its latest jobs a worker's rate is taken over


class _WarningCollector(logging.Handler):
    """Keeps the warnings that are logged during a request, which go to the trainer's log."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.messages: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        """Keeps one warning."""
        self.messages.append(record.getMessage())


class _FinishedJob(NamedTuple):
    """When a training job began, on the monotonic clock, and how many steps it took."""

    began: float
    steps: int


class Worker:
    """Holds the slots that a trainer gives it, and does their jobs.

    The trainer's config never brings code, so the user's code has to be named here again.

    Args:
        own: The preset that was named on the worker's command line, if any.
        env: The environment that was named there, if any.
    """

    def __init__(self, own: NamedPreset | None, env: EnvSource | None = None) -> None:
        self.jobs = 0
        self.unfit = False  # it has found that it cannot build the environment
        self._own = own
        self._env = env
        self._trainer = ""
        self._last_ticket = 0
        self._cache: dict[str, Any] = {}  # what the trainer sends only when it changes
        self._slots: dict[int, BaseSlot] = {}
        self._state_tickets: dict[int, int] = {}  # the request whose end state each slot is in
        self._policy_version: int | None = None
        self._recent_jobs: deque[_FinishedJob] = deque(maxlen=RATE_JOBS)
        threadpool_limits(1, "blas")

    def handle(self, message: bytes) -> bytes | None:
        """Does one request, and returns the reply. An error in a job goes into the reply.

        Returns:
            None if the request is repeated, late, or follows one that was lost.

        Raises:
            InputError: This worker lacks the code that the run needs.
        """
        request = codec.unpack("message", message)
        with codec.reading("message"):
            if not self._is_next(request):
                return None
        warnings = _WarningCollector()
        package_log = logging.getLogger("rl_coach_lite")
        package_log.addHandler(warnings)
        try:
            if request["trainer"] != self._trainer:
                self._join(request["cache"]["setup"])
            self._trainer = request["trainer"]
            self._last_ticket = request["ticket"]
            self._cache |= request["cache"]
            try:
                outcome = self._do(request)
            except (Exception, SystemExit) as error:
                self._state_tickets.clear()
                outcome = {"error": error_to_data(error)}
        finally:
            package_log.removeHandler(warnings)

        envelope = {
            "trainer": self._trainer,
            "ticket": self._last_ticket,
            "warnings": warnings.messages,
            "report": self.report().model_dump(),
        }
        reply = codec.pack("message", envelope | outcome)
        if len(reply) <= LARGEST_MESSAGE:
            return reply
        problem = InputError(f"A job's result has {len(reply) >> 20} MB. Lower round_steps.")
        return codec.pack("message", {**envelope, "error": error_to_data(problem)})

    def report(self) -> WorkerReport:
        """Where this worker is, and how it is doing. Any thread may call this."""
        recent = list(self._recent_jobs)
        rate = 0.0
        if recent:
            rate = sum(job.steps for job in recent) / (time.monotonic() - recent[0].began)
        return WorkerReport(
            host=socket.gethostname(),
            process=os.getpid(),
            jobs=self.jobs,
            policy_version=self._policy_version,
            steps_per_second=rate,
        )

    def close(self) -> None:
        """Closes all environments."""
        for slot in list(self._slots):
            self._release(slot)

    def _is_next(self, request: dict[str, Any]) -> bool:
        """A request builds on the cache of the one before it, so none may be left out."""
        if request["trainer"] != self._trainer:
            return request["previous"] is None
        is_new = request["ticket"] > self._last_ticket
        return bool(is_new and request["previous"] in (None, self._last_ticket))

    def _join(self, setup: dict[str, Any]) -> None:
        """Takes over a new trainer's config."""
        self.close()
        own_preset = self._own.preset if self._own else None
        own_file = self._own.file if self._own else None
        preset = rebuild(setup["config"], own_preset)
        self._preset = preset.replace(env=buildable(preset.env, own_preset, self._env))
        if self._preset.env.short_name != preset.env.short_name:
            raise InputError(f"The trainer runs {preset.env.name}, not {self._preset.env.name}.")
        self._lineup = self._preset.lineup
        ours = provenance(NamedPreset("", self._preset, file=own_file))
        for difference in compare(setup["provenance"], ours):
            log.warning("This worker differs from its trainer: %s.", difference)

    def _do(self, request: dict[str, Any]) -> dict[str, Any]:
        match request["kind"]:
            case "describe":
                spec = check_environment(self._preset.env, self._lineup.levels, EVALUATION)
                return {"spec": spec.to_data()}
            case "release":
                self._release(request["slot"])
                return {}
            case "job":
                return self._run(request)
        raise CoachError(f"Unknown request {request['kind']!r}.")

    def _run(self, request: dict[str, Any]) -> dict[str, Any]:
        count = request.get("weight_count", len(self._lineup.levels))  # a pool adds to the levels'
        weights = [self._cache[f"weights/{level}"] for level in range(count)]
        job = Job.from_data({**request["job"], "weights": weights})
        if job.slot not in self._slots:
            spec = Spec.from_data(self._cache["spec"])
            try:
                self._slots[job.slot] = open_slot(job.slot, self._preset.env, self._lineup, spec)
            except InputError as error:
                # Another worker has built this environment, so the run itself is sound.
                log.warning("This worker cannot serve the run (does it need -p?): %s", error)
                self.unfit = True
                return {"unfit": True}
        if job.slot == EVALUATION:
            return self._evaluate(job)
        return self._collect(job, request)

    def _evaluate(self, job: Job) -> dict[str, Any]:
        result = self._slots[EVALUATION].run(job)
        self._release(EVALUATION)  # so that no evaluation depends on an earlier one
        self.jobs += 1
        return {"result": result, "state": b""}

    def _collect(self, job: Job, request: dict[str, Any]) -> dict[str, Any]:
        began = time.monotonic()
        slot = self._slots[job.slot]
        if self._state_tickets.pop(job.slot, None) != request["after"]:
            if request["state"] is None:
                return {"skipped": True}  # it was sent ahead, and the job before it failed
            slot.resume(request["state"])
        self._policy_version = request["policy_version"]
        result = slot.run(job)
        self._state_tickets[job.slot] = request["ticket"]
        self._recent_jobs.append(_FinishedJob(began, result.steps))
        self.jobs += 1
        return {"result": result, "state": slot.capture()}

    def _release(self, slot: int) -> None:
        self._state_tickets.pop(slot, None)
        if slot in self._slots:
            self._slots.pop(slot).close()
