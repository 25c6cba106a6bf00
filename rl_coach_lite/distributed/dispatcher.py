"""The runner that has rollout workers do a run's jobs."""

import itertools
import logging
import secrets
import time
from collections import Counter
from collections.abc import Sequence
from typing import Any

from rl_coach_lite.collection.slot import FRESH
from rl_coach_lite.config.lookup import NamedPreset
from rl_coach_lite.config.provenance import provenance
from rl_coach_lite.core import codec
from rl_coach_lite.core.config_data import to_data
from rl_coach_lite.core.errors import AbandonedError, FormatError, RemoteError
from rl_coach_lite.core.interrupts import StopRequest
from rl_coach_lite.core.jobs import EVALUATION, Job, Result, Weights
from rl_coach_lite.distributed.assignment import SlotAssignment
from rl_coach_lite.distributed.pool import LARGEST_MESSAGE, NOTICE_EVERY, Outgoing, WorkerPool
from rl_coach_lite.distributed.replies import Reply, ReplyReader
from rl_coach_lite.distributed.requests import Request, SlotState, WorkerRecord, WorkItem
from rl_coach_lite.distributed.status import WorkerStatus
from rl_coach_lite.environments.spec import Spec

log = logging.getLogger(__name__)
POLL_SECONDS = 0.1
RESEND_AFTER = 3.0  # seconds, if the worker is idle and has not answered
FIRST_NOTICE = 5.0  # seconds of waiting before the log says for whom
MOST_LOSSES = 8  # workers lost in one job
MOST_HANGS = 2  # workers that hung in one job


class RemoteRunner:
    """A `Runner` that sends each job to a worker, and to another if that one is lost.

    A request carries the state that its job starts from, so any worker can do it, or do it again.
    The exception is a job that is sent ahead, to wait at the worker behind the slot's current one.
    That hides the network's delay. It starts from the state that the worker then has.

    Args:
        pool: The workers.
        named_preset: The run's preset.
        expected: How many workers there should be.
        timeout: Seconds that a job may take, and that the run waits for any worker.
        stop: Ends a wait at Ctrl-C or SIGTERM.
    """

    def __init__(
        self,
        pool: WorkerPool,
        named_preset: NamedPreset,
        expected: int,
        timeout: float,
        stop: StopRequest,
    ) -> None:
        self.dropped: Counter[str] = Counter()  # messages, by what was wrong with them
        self._pool = pool
        self._preset = named_preset.preset
        self._timeout = timeout
        self._stop = stop
        self._assignment = SlotAssignment(named_preset.preset.slots, expected)
        self._id = secrets.token_hex(8)
        self._reader = ReplyReader(self._id, named_preset.preset.env.count)
        self._tickets = itertools.count(1)
        setup = {"config": to_data(named_preset.preset), "provenance": provenance(named_preset)}
        self._for_every_worker: dict[str, Any] = {"setup": setup}
        self._workers: dict[str, WorkerRecord] = {}
        self._tasks: dict[tuple[int, int], WorkItem] = {}  # by slot and job number
        self._requests: dict[int, Request] = {}  # the unanswered ones, by ticket
        self._replies: dict[WorkItem, Reply] = {}  # until `run` returns them
        self._returned_states: dict[int, bytes] = {}  # after the results that `run` has returned
        self._newest_states: dict[int, SlotState] = {}  # after the results that have arrived
        self._newest_weights: list[Weights] = []
        self._policy_version = 0

    def describe(self) -> Spec:
        """Has a worker build the environment, and returns what it is like."""
        task = WorkItem("describe", EVALUATION)
        self._tasks[EVALUATION, -1] = task
        (reply,) = self._wait_for([task])
        assert reply.spec is not None
        self._for_every_worker["spec"] = reply.spec
        self._reader.spec = Spec.from_data(reply.spec)
        return self._reader.spec

    def run(self, jobs: Sequence[Job], upcoming: Sequence[Job]) -> list[Result]:
        """Returns the results of `jobs`. The workers go on with the `upcoming` ones."""
        for job in (*jobs, *upcoming):
            if (job.slot, job.number) not in self._tasks:
                task = WorkItem("job", job.slot, job, self._version_of(job))
                self._tasks[job.slot, job.number] = task
        replies = self._wait_for([self._tasks[job.slot, job.number] for job in jobs])
        results = []
        for job, reply in zip(jobs, replies, strict=True):
            assert reply.result is not None and reply.state is not None
            self._returned_states[job.slot] = reply.state
            results.append(reply.result)
        return results

    def run_early(self, jobs: Sequence[Job]) -> None:
        """Does nothing: these jobs went out as the `upcoming` ones of `run`."""

    @property
    def processes(self) -> int:
        """How many processes share the jobs."""
        return max(len(self._workers), 1)

    def capture(self, slot: int) -> bytes:
        """The slot's state after the last result that `run` returned."""
        return self._returned_states.get(slot, FRESH)

    def resume(self, slot: int, state: bytes) -> None:
        """Makes the slot's next job start from `state`."""
        self._returned_states[slot] = state
        self._newest_states[slot] = SlotState(0, state)

    def worker_statuses(self) -> list[WorkerStatus]:
        """What each worker said of itself in its last reply. Any thread may call this."""
        statuses = []
        for worker in list(self._workers.values()):
            handle = self._pool.workers.get(worker.name)
            if handle and worker.report:
                silence = time.monotonic() - worker.replied_at
                statuses.append(WorkerStatus.of(worker.report, handle.slot, silence))
        return statuses

    def _version_of(self, job: Job) -> int | None:
        """A policy's version is the number of the first round that acted with its weights."""
        if job.slot == EVALUATION:
            return None
        if list(map(id, job.weights)) != list(map(id, self._newest_weights)):
            self._newest_weights = job.weights
            self._policy_version = job.number
        return self._policy_version

    def _wait_for(self, tasks: list[WorkItem]) -> list[Reply]:
        """Keeps the workers busy until all `tasks` are done, and returns their replies."""
        began = time.monotonic()
        last_contact = began
        next_notice = began + FIRST_NOTICE
        if self._requests:
            self._receive_replies(0)
        while True:
            self._stop.check()
            self._review_workers()
            self._pool.send(self._releases() + self._next_requests())
            waiting = [task for task in tasks if not task.done]
            if not waiting:
                break
            now = time.monotonic()
            if self._workers and not self._pool.outage:
                last_contact = now
            if now - last_contact > self._timeout:
                raise AbandonedError(self._why_nobody_works())
            if now > next_notice and not self._pool.outage:
                next_notice = now + NOTICE_EVERY
                log.info("Waiting %.0f seconds for %s.", now - began, self._awaited(waiting))
            self._receive_replies(POLL_SECONDS)
        self._tasks = {key: task for key, task in self._tasks.items() if task not in tasks}
        return [self._replies.pop(task) for task in tasks]

    def _why_nobody_works(self) -> str:
        if self._pool.outage:
            return f"Gave up after {self._timeout:g} seconds without {self._pool.outage}."
        return f"No worker for {self._timeout:g} seconds: giving up."

    def _awaited(self, waiting: list[WorkItem]) -> str:
        if not self._workers:
            return f"any worker (the run has {self._preset.slots} slots)"
        labels = []
        for task in waiting:
            owner = self._assignment.owners.get(task.slot)
            labels.append(self._workers[owner].label if owner else f"worker {task.slot}")
        return ", ".join(dict.fromkeys(labels))

    # Workers that come and go

    def _review_workers(self) -> None:
        """Notices workers that came, left, hang or lost a message."""
        present = self._pool.workers
        for worker in list(self._workers.values()):
            if worker.requests and worker.name in present:
                self._check_progress(worker)
            if worker.name not in present:
                log.warning("Lost %s.", worker.label)
                del self._workers[worker.name]
                self._count_loss(worker)
        for name in present.keys() - self._workers.keys():
            self._workers[name] = self._record_for(name)
        self._assignment.update(present)

    def _check_progress(self, worker: WorkerRecord) -> None:
        handle = self._pool.workers[worker.name]
        task = worker.requests[0].task
        if self._pool.outage:
            # The worker is not to blame for this time.
            worker.busy_since = time.monotonic()
            task.outage = self._pool.outage
        seconds = time.monotonic() - worker.busy_since
        if seconds > self._timeout * task.timeouts_allowed:
            if handle.problem:
                raise AbandonedError(f"Giving up: {worker.label} cannot use {handle.problem}.")
            log.warning("No answer from %s for %.0f seconds.", worker.label, seconds)
            task.hangs += 1
            self._pool.dismiss(worker.name)
        elif handle.idle and seconds > RESEND_AFTER:
            # A message was lost, perhaps with weights in it, so nothing is assumed of the worker.
            self._workers[worker.name] = WorkerRecord(worker.name, worker.label, built=worker.built)
            for request in worker.requests:
                del self._requests[request.ticket]
            self._count_loss(worker)

    def _record_for(self, name: str) -> WorkerRecord:
        # A worker that was cut off, or silenced by a simulator that holds Python's lock, is
        # still at work on its requests when it comes back.
        for request in self._requests.values():
            if request.worker.name == name:
                return request.worker
        return WorkerRecord(name, self._pool.workers[name].label)

    def _count_loss(self, worker: WorkerRecord) -> None:
        """Ends the run if the job that `worker` was at has cost too many workers."""
        if not worker.requests or worker.requests[0].task.done:
            return
        request = worker.requests[0]
        task = request.task
        if not request.counted_as_lost:
            request.counted_as_lost = True
            task.losses += 1
        if task.losses < MOST_LOSSES and task.hangs < MOST_HANGS:
            return
        if task.outage and task.hangs < MOST_HANGS:
            raise AbandonedError(f"Giving up: a job was lost {task.losses} times to {task.outage}.")
        raise AbandonedError(
            f"Giving up: {task.losses} workers died or hung in the same job. For an "
            "environment that crashes, set env.restarts."
        )

    # Requests

    def _releases(self) -> list[Outgoing]:
        """Asks workers to close the environments of slots that have moved to another."""
        messages = []
        for name, worker in self._workers.items():
            moved = [slot for slot in worker.built if self._assignment.owners.get(slot) != name]
            if moved and not worker.requests:
                messages.append(self._request(worker, WorkItem("release", moved[0]), None))
        return messages

    def _next_requests(self) -> list[Outgoing]:
        """The requests for all tasks that can go out now. A slot's tasks go in order."""
        running: dict[WorkItem, Request] = {}
        for worker in self._workers.values():
            running |= {request.task: request for request in worker.requests}
        messages = []
        previous_tasks: dict[int, WorkItem] = {}  # by slot
        for task in sorted(self._tasks.values(), key=lambda task: task.slot != EVALUATION):
            if task.done:
                continue
            previous = previous_tasks.get(task.slot)
            previous_tasks[task.slot] = task
            owner = None if task in running else self._free_owner(task.slot)
            if owner is None:
                continue
            if previous is None:
                start = self._newest_state(task.slot)
            elif previous in running and running[previous].worker is owner:
                start = SlotState(running[previous].ticket, None)
            else:
                continue
            messages.append(self._request(owner, task, start))
            running[task] = owner.requests[-1]
        return messages

    def _newest_state(self, slot: int) -> SlotState:
        return self._newest_states.get(slot, SlotState(0, FRESH))

    def _free_owner(self, slot: int) -> WorkerRecord | None:
        """The slot's worker, if it can be sent a request for that slot now."""
        name = self._assignment.owners.get(slot)
        if name is None or len(self._workers[name].requests) >= self._pool.capacity:
            return None
        # A slot's environments may hold ports, so they close before they open elsewhere.
        for other in self._workers.values():
            if other.name != name and slot in other.built:
                return None
        return self._workers[name]

    def _request(self, worker: WorkerRecord, task: WorkItem, start: SlotState | None) -> Outgoing:
        """Records that `worker` is asked to do `task`, and returns the message that asks it."""
        request = Request(next(self._tickets), task, worker, after=None)
        content = {
            "trainer": self._id,
            "ticket": request.ticket,
            "previous": worker.last_ticket,
            "kind": task.kind,
            "slot": task.slot,
        }
        needed = dict(self._for_every_worker)
        if task.job and start:
            for level, weights in enumerate(task.job.weights):
                needed[f"weights/{level}"] = weights
            content["job"] = task.job._replace(weights=[]).to_data()
            content["weight_count"] = len(task.job.weights)
            content["policy_version"] = task.policy_version
            content["after"] = start.ticket
            content["state"] = start.state
            worker.built.add(task.slot)
            if task.slot != EVALUATION:
                request.after = start.ticket
        changed = {
            key: value for key, value in needed.items() if worker.cache.get(key) is not value
        }
        worker.cache |= changed

        if not worker.requests:
            worker.busy_since = time.monotonic()
        worker.requests.append(request)
        worker.last_ticket = request.ticket
        self._requests[request.ticket] = request
        return Outgoing(worker.name, codec.pack("message", {**content, "cache": changed}))

    # Replies

    def _receive_replies(self, seconds: float) -> None:
        for message in self._pool.poll(seconds):
            if len(message) > LARGEST_MESSAGE:
                self._drop("oversized")
                continue
            try:
                reply = self._reader.read(message, self._requests)
            except FormatError:
                self._drop("malformed")
                continue
            if reply is None:
                self._drop("duplicated or late")
            else:
                self._accept(reply)

    def _accept(self, reply: Reply) -> None:
        """Closes the request, and its task too if the reply is the one that the task needs."""
        request = self._requests.pop(reply.request.ticket)
        task = request.task
        worker = request.worker
        # A worker answers in order, so the replies to any earlier requests have been lost.
        while (earlier := worker.requests.pop(0)) is not request:
            del self._requests[earlier.ticket]
        worker.busy_since = time.monotonic()
        worker.replied_at = time.monotonic()
        worker.report = reply.report
        for text in reply.warnings:
            log.warning("%s: %s", worker.label.capitalize(), text)

        if reply.unfit:
            if worker.name in self._pool.workers:
                self._pool.dismiss(worker.name)
            return
        if reply.skipped:
            return
        # A job that was sent ahead counts only if the result before it did.
        follows_on = request.after in (None, self._newest_state(task.slot).ticket)
        if task.done or not follows_on:
            self._drop("duplicated or late")
            return
        if isinstance(reply.error, RemoteError):
            raise AbandonedError(str(reply.error))
        if reply.error:
            raise reply.error

        task.done = True
        if task.kind == "release":
            worker.built.discard(task.slot)
        else:
            self._replies[task] = reply
        if request.after is not None:
            self._newest_states[task.slot] = SlotState(request.ticket, reply.state)
        self._forget_lost_requests(task)

    def _forget_lost_requests(self, task: WorkItem) -> None:
        """Once a task is done, lets go of the absent workers that were asked to do it."""
        for request in list(self._requests.values()):
            worker = request.worker
            if request.task is task and self._workers.get(worker.name) is not worker:
                for lost in worker.requests:
                    self._requests.pop(lost.ticket, None)

    def _drop(self, why: str) -> None:
        self.dropped[why] += 1
        if self.dropped[why] == 1:
            log.warning("Dropped a message that was %s. More of these are only counted.", why)
