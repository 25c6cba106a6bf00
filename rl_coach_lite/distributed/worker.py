"""A rollout worker: a request's bytes in, a reply's bytes out, whatever carries them."""

import logging
from typing import Any

from threadpoolctl import threadpool_limits

from rl_coach_lite.collection.requests import check_environment
from rl_coach_lite.collection.slot import Slot
from rl_coach_lite.config.lookup import EnvSource, Found, buildable, rebuild
from rl_coach_lite.config.provenance import compare, provenance
from rl_coach_lite.core import codec
from rl_coach_lite.core.errors import CoachError, InputError, error_to_data
from rl_coach_lite.core.jobs import EVALUATION, Job
from rl_coach_lite.distributed.pool import LARGEST_MESSAGE
from rl_coach_lite.environments.spec import Spec

log = logging.getLogger(__name__)


class _Warnings(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.messages: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.messages.append(record.getMessage())


class Worker:
    """`own` and `env` are the user's code, which a config that is received never brings."""

    def __init__(self, own: Found | None, env: EnvSource | None = None) -> None:
        self._own, self._env = own, env
        self.jobs, self.unfit = 0, False
        self._trainer, self._ticket = "", 0
        self._cache: dict[str, Any] = {}  # what the trainer sends only when it changes
        self._slots: dict[int, Slot] = {}
        self._holds: dict[int, int] = {}  # the ticket whose end state each slot is in
        self._warnings = _Warnings()
        threadpool_limits(1, "blas")

    def handle(self, message: bytes) -> bytes | None:
        """None for a repeated or late request. Raises if this worker cannot serve the run."""
        request = codec.unpack("message", message)
        with codec.reading("message"):
            trainer, ticket, cache = request["trainer"], int(request["ticket"]), request["cache"]
        if trainer == self._trainer and ticket <= self._ticket:
            return None
        reply: dict[str, Any] = {"trainer": trainer, "ticket": ticket}
        package = logging.getLogger("rl_coach_lite")
        package.addHandler(self._warnings)
        try:
            if trainer != self._trainer:
                self._join(cache["setup"])
            self._trainer, self._ticket = trainer, ticket
            self._cache |= cache
            try:
                reply |= self._do(request)
            except (Exception, SystemExit) as error:
                self._holds.clear()
                reply["error"] = error_to_data(error)
        finally:
            package.removeHandler(self._warnings)
        reply["warnings"], self._warnings.messages = self._warnings.messages, []
        blob = codec.pack("message", reply)
        if len(blob) <= LARGEST_MESSAGE:
            return blob
        problem = InputError(f"A job's result has {len(blob) >> 20} MB. Lower round_steps.")
        return codec.pack("message", {**reply, "result": None, "error": error_to_data(problem)})

    def close(self) -> None:
        for slot in list(self._slots):
            self._release(slot)

    def _join(self, setup: dict[str, Any]) -> None:
        self.close()
        own = self._own.preset if self._own else None
        preset = rebuild(setup["config"], own)
        self._preset = preset.replace(env=buildable(preset.env, own, self._env))
        if self._preset.env.short_name != preset.env.short_name:
            raise InputError(f"The trainer runs {preset.env.name}, not {self._preset.env.name}.")
        ours = provenance(Found("", self._preset, file=self._own.file if self._own else None))
        for difference in compare(setup["provenance"], ours):
            log.warning("This worker differs from its trainer: %s.", difference)

    def _do(self, request: dict[str, Any]) -> dict[str, Any]:
        match request["kind"]:
            case "describe":
                return {
                    "spec": check_environment(
                        self._preset.env, self._preset.stack, EVALUATION
                    ).to_data()
                }
            case "release":
                self._release(request["slot"])
                return {}
            case "job":
                return self._run(request)
        raise CoachError(f"Unknown request {request['kind']!r}.")

    def _run(self, request: dict[str, Any]) -> dict[str, Any]:
        levels = self._preset.stack
        weights = [self._cache[f"weights/{index}"] for index in range(len(levels))]
        job = Job.from_data({**request["job"], "weights": weights})
        if job.slot not in self._slots:
            spec = Spec.from_data(self._cache["spec"])
            try:
                self._slots[job.slot] = Slot(job.slot, self._preset.env, levels, spec)
            except InputError as error:
                # Another worker has built this environment, so the run itself is sound.
                log.warning("This worker cannot serve the run (does it need -p?): %s", error)
                self.unfit = True
                return {"unfit": True}
        slot, training = self._slots[job.slot], job.slot != EVALUATION
        if training and self._holds.pop(job.slot, None) != request["after"]:
            slot.resume(request["state"])
        result = slot.run(job)
        self._holds[job.slot] = request["ticket"]
        self.jobs += 1
        if not training:
            self._release(EVALUATION)  # so that no evaluation depends on an earlier one
        return {"result": result, "state": slot.capture() if training else b""}

    def _release(self, slot: int) -> None:
        self._holds.pop(slot, None)
        if slot in self._slots:
            self._slots.pop(slot).close()
