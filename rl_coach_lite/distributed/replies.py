"""Reads a worker's reply, and checks that it answers the request whose ticket it has."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from rl_coach_lite.core import codec
from rl_coach_lite.core.errors import CoachError, FormatError, error_from_data
from rl_coach_lite.core.jobs import EVALUATION, Job, Result
from rl_coach_lite.distributed.requests import Request
from rl_coach_lite.distributed.status import WorkerReport
from rl_coach_lite.environments.spec import Spec


class Reply(NamedTuple):
    """A worker's answer to one request."""

    request: Request
    report: WorkerReport
    warnings: list[str]
    """What the worker logged while it did the request."""
    unfit: bool
    """The worker cannot build the environment, and leaves."""
    skipped: bool
    """The job was sent ahead, and the worker did not have the state to start it from."""
    error: CoachError | None = None
    result: Result | None = None
    state: bytes | None = None
    """The slot's state after the job."""
    spec: dict[str, Any] | None = None
    """The environment's `Spec` as data, if that was asked for."""


class ReplyReader:
    """Turns messages into the replies to one trainer's requests.

    Args:
        trainer: The id that the trainer puts in its requests.
        environments: How many environments a slot has.

    Attributes:
        spec: What the environment is like. It must be set before a job's reply is read.
    """

    spec: Spec

    def __init__(self, trainer: str, environments: int) -> None:
        self._trainer = trainer
        self._environments = environments

    def read(self, message: bytes, open_requests: Mapping[int, Request]) -> Reply | None:
        """Returns None if the message answers none of `open_requests`, which are by ticket.

        Raises:
            FormatError: The message is damaged, or its result does not fit its job.
        """
        with codec.reading("message"):
            content = codec.unpack("message", message)
            if content["trainer"] != self._trainer or content["ticket"] not in open_requests:
                return None
            request = open_requests[content["ticket"]]
            reply = Reply(
                request=request,
                report=WorkerReport.model_validate(content["report"]),
                warnings=[str(text) for text in content["warnings"]],
                unfit=bool(content.get("unfit")),
                skipped=bool(content.get("skipped")),
            )
            if "error" in content:
                return reply._replace(error=error_from_data(content["error"], request.worker.label))
            if request.task.kind == "describe":
                return reply._replace(spec=dict(content["spec"]))
            if request.task.job is None or reply.unfit or reply.skipped:
                return reply
            result = Result.from_data(content["result"])
            if not (isinstance(content["state"], bytes) and self._fits(request.task.job, result)):
                raise FormatError("The result does not fit its job.")
            return reply._replace(result=result, state=content["state"])

    def _fits(self, job: Job, result: Result) -> bool:
        if len(result.transitions) != len(job.weights):
            return False
        layouts = [spec.observations for spec in (self.spec, *self.spec.players.values())]
        forms = [((layout.width,), layout.dtype) for layout in layouts]
        for transitions in filter(None, result.transitions):
            if any(len(column) != transitions.size for column in transitions):
                return False
            for rows in (transitions.observation, transitions.next_observation):
                if (rows.shape[1:], rows.dtype) not in forms:
                    return False
        if job.slot == EVALUATION:
            return len(result.episodes) == job.amount
        if job.question is not None:
            return result.findings is not None
        return result.steps == job.amount * self._environments
