"""Starts or meets a run's workers, and sees them off."""

import logging
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from rl_coach_lite.config.lookup import Found
from rl_coach_lite.core.errors import InputError, SupersededError, unknown
from rl_coach_lite.core.interrupts import StopRequest
from rl_coach_lite.distributed.dispatcher import RemoteRunner
from rl_coach_lite.distributed.local import Children, PipePool
from rl_coach_lite.distributed.pool import WorkerPool

log = logging.getLogger(__name__)
LAUNCHERS = ("local", "ray")
MOST_WORKERS = 1024


@dataclass(frozen=True)
class Placement:
    workers: int
    launcher: str | None  # None: the workers are started by someone else
    redis: str | None
    ray_address: str | None
    name: str | None
    timeout: float

    def __post_init__(self) -> None:
        if self.launcher not in (None, *LAUNCHERS):
            raise unknown("launcher", str(self.launcher), LAUNCHERS)
        if not 0 <= self.workers <= MOST_WORKERS:
            raise InputError(f"-n must be from 0 to {MOST_WORKERS}, not {self.workers}.")
        if not self.timeout > 0:
            raise InputError("--worker-timeout must be above 0.")
        if self.launcher is None and not (self.redis and self.name):
            raise InputError("A trainer meets its workers by --redis URL and -e NAME. Give both.")
        if self.ray_address and self.launcher != "ray":
            raise InputError("--ray-address needs --launcher ray.")
        if self.launcher == "ray" and self.redis:
            raise InputError("Ray carries its workers' messages itself: leave out --redis.")
        if self.launcher and not self.workers and (self.redis or self.launcher == "ray"):
            raise InputError("--redis and --launcher ray need workers: give -n.")


@contextmanager
def open_remote(found: Found, placement: Placement, stop: StopRequest) -> Iterator[RemoteRunner]:
    env = found.preset.env
    env.args_for(found.preset.slots * env.count - 1)  # refuses too few values before any start
    crew = _crew(found, placement)
    status: int | None = 1
    try:
        runner = RemoteRunner(crew, found, placement.workers, placement.timeout, stop)
        try:
            yield runner
        finally:
            for why, count in runner.dropped.items():
                log.warning("Messages dropped as %s: %d.", why, count)
        status = 0
    except (KeyboardInterrupt, SupersededError):
        status = None  # the workers wait for the trainer that resumes the run
        raise
    finally:
        crew.close(status)


def _crew(found: Found, placement: Placement) -> WorkerPool:
    if placement.launcher == "ray":
        from rl_coach_lite.distributed.ray_pool import RayPool

        return RayPool(found, placement.workers, placement.ray_address)
    if placement.redis is None:
        return PipePool(found, placement.workers)

    from rl_coach_lite.distributed.redis_pool import RedisPool
    from rl_coach_lite.distributed.redis_worker import serve_as_child

    run = placement.name or secrets.token_hex(8)
    crew = RedisPool(placement.redis, run)
    if placement.launcher:
        meeting = placement.redis, run, placement.timeout
        crew.children = Children(serve_as_child, found, placement.workers, *meeting)
    return crew
