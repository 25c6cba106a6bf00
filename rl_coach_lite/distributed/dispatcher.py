"""The runner whose jobs are done by a crew of workers."""

import itertools
import logging
import secrets
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from rl_coach_lite.collection.slot import FRESH
from rl_coach_lite.config.lookup import Found
from rl_coach_lite.config.provenance import provenance
from rl_coach_lite.core import codec
from rl_coach_lite.core.config import to_data
from rl_coach_lite.core.errors import AbandonedError, FormatError, RemoteError, error_from_data
from rl_coach_lite.core.interrupts import StopRequest
from rl_coach_lite.core.jobs import EVALUATION, Job, Result
from rl_coach_lite.distributed.assignment import SlotAssignment
from rl_coach_lite.distributed.pool import LARGEST_MESSAGE, NOTICE_EVERY, WorkerPool
from rl_coach_lite.environments.spec import Spec

log = logging.getLogger(__name__)
RESEND_AFTER = 5.0  # seconds, if the worker is idle and has not answered
FIRST_NOTICE = 5.0
MOST_LOSSES, MOST_HANGS = 8, 2  # of one job


@dataclass(eq=False)
class _Task:
    kind: str
    slot: int
    job: Job | None = None
    reply: dict[str, Any] | None = None
    running: bool = False
    losses: int = 0
    hangs: int = 0

    @property
    def allowance(self) -> int:
        """Timeouts that it may take: an evaluation gets one for each episode."""
        return self.job.amount if self.job and self.slot == EVALUATION else 1


@dataclass
class _Link:
    """What the trainer knows of one worker. A worker has one request at a time."""

    name: str
    label: str
    cache: dict[str, Any] = field(default_factory=dict)
    built: set[int] = field(default_factory=set)
    task: _Task | None = None
    since: float = 0.0
    missed: bool = False  # it has been away during this request


class RemoteRunner:
    """Implements `Runner`. A job names its start state, so any worker can do it, or do it again."""

    def __init__(
        self, crew: WorkerPool, found: Found, expected: int, timeout: float, stop: StopRequest
    ) -> None:
        self._crew, self._preset, self._timeout, self._stop = crew, found.preset, timeout, stop
        self._roster = SlotAssignment(found.preset.slots, expected)
        self._id, self._tickets = secrets.token_hex(8), itertools.count(1)
        self._shared = {"setup": {"config": to_data(found.preset), "provenance": provenance(found)}}
        self._links: dict[str, _Link] = {}
        self._tasks: dict[tuple[int, int], _Task] = {}
        self._open: dict[int, tuple[_Task, _Link]] = {}  # by ticket
        self._states: dict[int, bytes] = {}  # after the results that `run` has returned
        self._tips: dict[int, tuple[int, bytes]] = {}  # after those that have arrived
        self.dropped: Counter[str] = Counter()

    def describe(self) -> Spec:
        task = self._tasks[EVALUATION, -1] = _Task("describe", EVALUATION)
        (reply,) = self._wait([task])
        self._shared["spec"] = reply["spec"]
        self._spec = Spec.from_data(reply["spec"])
        return self._spec

    def run(self, jobs: Sequence[Job], upcoming: Sequence[Job]) -> list[Result]:
        for job in (*jobs, *upcoming):
            self._tasks.setdefault((job.slot, job.number), _Task("job", job.slot, job))
        replies = self._wait([self._tasks[job.slot, job.number] for job in jobs])
        for job, reply in zip(jobs, replies, strict=True):
            self._states[job.slot] = reply["state"]
        return [reply["result"] for reply in replies]

    def run_early(self, jobs: Sequence[Job]) -> None:
        """They went out as the `upcoming` ones."""

    @property
    def processes(self) -> int:
        return max(len(self._links), 1)

    def capture(self, slot: int) -> bytes:
        return self._states.get(slot, FRESH)

    def resume(self, slot: int, state: bytes) -> None:
        self._states[slot], self._tips[slot] = state, (0, state)

    def _wait(self, tasks: list[_Task]) -> list[dict[str, Any]]:
        began = attended = time.monotonic()
        notice, seconds = began + FIRST_NOTICE, 0.0
        while True:
            self._stop.check()
            if seconds or self._open:
                for message in self._crew.poll(seconds):
                    self._receive(message)
            self._review()
            self._dispatch()
            waiting, now, seconds = [t for t in tasks if t.reply is None], time.monotonic(), 0.1
            if not waiting:
                self._tasks = {key: t for key, t in self._tasks.items() if t not in tasks}
                return [task.reply for task in tasks if task.reply]
            attended = now if self._links else attended
            if now - attended > self._timeout:
                raise AbandonedError(f"No worker for {self._timeout:g} seconds: giving up.")
            if now > notice:
                notice = now + NOTICE_EVERY
                log.info("Waiting %.0f seconds for %s.", now - began, self._awaited(waiting))

    def _awaited(self, waiting: list[_Task]) -> str:
        if not self._links:
            return f"any worker (the run has {self._preset.slots} slots)"
        owners = [(task.slot, self._roster.owners.get(task.slot)) for task in waiting]
        labels = [self._links[name].label if name else f"worker {slot}" for slot, name in owners]
        return ", ".join(dict.fromkeys(labels))

    def _review(self) -> None:
        """Notices workers that came, left, hang or lost a message."""
        members, now = self._crew.members, time.monotonic()
        for name, link in list(self._links.items()):
            task, age = link.task, now - link.since
            if task and name in members and age > self._timeout * task.allowance:
                log.warning("%s has not answered for %.0f seconds.", link.label.capitalize(), age)
                task.hangs += 1
                self._crew.dismiss(name)
            if name not in members:
                log.warning("Lost %s.", link.label)
            elif task and members[name].idle and age > RESEND_AFTER:
                link.name = ""  # a message was lost, so it starts again as a stranger
            else:
                continue
            del self._links[name]
            if task and task.reply is None:
                self._take_back(task, link)
        for name in members.keys() - self._links.keys():
            # A simulator that holds Python's lock silences its worker, which is then still at work.
            back = (link for _, link in self._open.values() if link.name == name)
            self._links[name] = next(back, None) or _Link(name, members[name].label)
        self._roster.update(members)

    def _take_back(self, task: _Task, link: _Link) -> None:
        task.running = any(other.task is task for other in self._links.values())
        task.losses, link.missed = task.losses + (not link.missed), True
        if task.losses >= MOST_LOSSES or task.hangs >= MOST_HANGS:
            raise AbandonedError(
                f"Giving up: {task.losses} workers died or hung in the same job. For an "
                "environment that crashes, set env.restarts."
            )

    def _dispatch(self) -> None:
        owners, seen = self._roster.owners, set()
        for name, link in self._links.items():
            # A slot's environments may hold ports, so they close before they open elsewhere.
            moved = [slot for slot in link.built if owners.get(slot) != name]
            if moved and link.task is None:
                self._send(name, _Task("release", moved[0]), {"slot": moved[0]})
        for task in sorted(self._tasks.values(), key=lambda task: task.slot != EVALUATION):
            if task.reply is not None or task.slot in seen:
                continue
            seen.add(task.slot)
            owner = owners.get(task.slot)
            if task.running or owner is None or self._links[owner].task:
                continue
            if any(task.slot in link.built for name, link in self._links.items() if name != owner):
                continue
            if task.job is None:
                self._send(owner, task, {})
                continue
            after, state = self._tips.get(task.slot, (0, FRESH))
            job = task.job._replace(weights=[]).to_data()
            self._links[owner].built.add(task.slot)
            self._send(owner, task, {"job": job, "after": after, "state": state})

    def _send(self, name: str, task: _Task, details: dict[str, Any]) -> None:
        link, ticket = self._links[name], next(self._tickets)
        weights = {f"weights/{i}": w for i, w in enumerate(task.job.weights if task.job else [])}
        needed = {**self._shared, **weights}
        news = {key: value for key, value in needed.items() if link.cache.get(key) is not value}
        link.cache |= news
        link.task, link.since, link.missed, task.running = task, time.monotonic(), False, True
        self._open[ticket] = task, link
        request = {"trainer": self._id, "ticket": ticket, "kind": task.kind, "cache": news}
        self._crew.send(name, codec.pack("message", request | details))

    def _receive(self, message: bytes) -> None:
        if len(message) > LARGEST_MESSAGE:
            return self._drop("oversized")
        try:
            with codec.reading("message"):
                reply = codec.unpack("message", message)
                ticket = reply["ticket"]
                if reply["trainer"] != self._id or ticket not in self._open:
                    return self._drop("duplicated or late")
                task, link = self._open[ticket]
                warnings = [str(text) for text in reply["warnings"]]
                error = reply.get("error") and error_from_data(reply["error"], link.label)
                if task.job and not (error or reply.get("unfit")):
                    reply["result"] = self._checked(task.job, reply["result"], reply["state"])
        except FormatError:
            return self._drop("malformed")

        del self._open[ticket]
        for text in warnings:
            log.warning("%s: %s", link.label.capitalize(), text)
        if reply.get("unfit"):
            return self._crew.dismiss(link.name) if link.name in self._crew.members else None
        link.task = None
        if task.reply is not None:
            return self._drop("duplicated or late")
        if error:
            raise AbandonedError(str(error)) if isinstance(error, RemoteError) else error
        task.reply = reply
        if task.kind == "release":
            link.built.discard(task.slot)
        elif task.job:
            self._tips[task.slot] = ticket, reply["state"]
        if task.losses:  # forget the tickets of the workers that it outlived
            live = [id(link) for link in self._links.values()]
            self._open = {
                t: (other, link)
                for t, (other, link) in self._open.items()
                if other is not task or id(link) in live
            }
        return None

    def _checked(self, job: Job, data: Any, state: Any) -> Result:
        result, layout = Result.from_data(data), self._spec.observations
        whole = isinstance(state, bytes) and len(result.transitions) == len(job.weights)
        if job.slot == EVALUATION:
            whole &= len(result.episodes) == job.amount
        elif job.question is not None:
            whole &= result.findings is not None
        else:
            whole &= result.steps == job.amount * self._preset.env.count
        for block in filter(None, result.transitions):
            whole &= all(len(column) == block.size for column in block)
            for rows in (block.observation, block.next_observation):
                whole &= (rows.shape[1:], rows.dtype) == ((layout.width,), layout.dtype)
        if not whole:
            raise FormatError("The result does not fit its job.")
        return result

    def _drop(self, why: str) -> None:
        self.dropped[why] += 1
        if self.dropped[why] == 1:
            log.warning("Dropped a message that was %s. More of these are only counted.", why)
