"""Starts a run's workers or meets those that others start, and ends their work with the run."""

import logging
import secrets
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from rl_coach_lite.config.lookup import NamedPreset
from rl_coach_lite.core.errors import InputError, SupersededError, unknown
from rl_coach_lite.core.interrupts import StopRequest
from rl_coach_lite.distributed.dispatcher import RemoteRunner
from rl_coach_lite.distributed.local import PipePool, WorkerProcesses
from rl_coach_lite.distributed.pool import WorkerPool
from rl_coach_lite.distributed.status import StatusPublisher

log = logging.getLogger(__name__)
LAUNCHERS = ("local", "ray")
MOST_WORKERS = 1024


@dataclass(frozen=True)
class Placement:
    """How many workers a run has, who starts them, and how the trainer reaches them."""

    workers: int
    launcher: str | None
    """What starts the workers, or None if someone else does."""
    redis: str | None
    ray_address: str | None
    name: str | None
    """The run's name, by which workers find it in Redis."""
    timeout: float
    """Seconds that a job may take, and that either side waits for the other."""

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


class Remote(NamedTuple):
    """The runner that has workers do a run's jobs, and the publisher of their status."""

    runner: RemoteRunner
    status: StatusPublisher


@contextmanager
def open_remote(
    named_preset: NamedPreset, placement: Placement, stop: StopRequest
) -> Iterator[Remote]:
    """Gives access to the run's workers, and tells them at the end how the run went."""
    env = named_preset.preset.env
    env.args_for(
        named_preset.preset.slots * env.count - 1
    )  # refuses too few values before any start
    pool = _open_pool(named_preset, placement)
    exit_status: int | None = 1
    try:
        runner = RemoteRunner(pool, named_preset, placement.workers, placement.timeout, stop)
        try:
            with closing(_status_publisher(pool, runner, placement)) as status:
                yield Remote(runner, status)
        finally:
            for why, count in runner.dropped.items():
                log.warning("Messages dropped as %s: %d.", why, count)
        exit_status = 0
    except (KeyboardInterrupt, SupersededError):
        exit_status = None  # the workers wait for the trainer that resumes the run
        raise
    finally:
        pool.close(exit_status)


def _open_pool(named_preset: NamedPreset, placement: Placement) -> WorkerPool:
    # Ray and Redis are slow to import, so only a run that uses one does.
    if placement.launcher == "ray":
        from rl_coach_lite.distributed.ray_pool import RayPool

        return RayPool(named_preset, placement.workers, placement.ray_address)
    if placement.redis is None:
        return PipePool(named_preset, placement.workers)

    from rl_coach_lite.distributed.redis_pool import RedisPool
    from rl_coach_lite.distributed.redis_worker import serve_as_child

    run = placement.name or secrets.token_hex(8)
    pool = RedisPool(placement.redis, run)
    if placement.launcher:
        pool.processes = WorkerProcesses(
            serve_as_child, named_preset, placement.workers, placement.redis, run, placement.timeout
        )
    return pool


def _status_publisher(
    pool: WorkerPool, runner: RemoteRunner, placement: Placement
) -> StatusPublisher:
    if placement.redis:
        from rl_coach_lite.distributed.redis_pool import RedisPool

        if isinstance(pool, RedisPool):
            return StatusPublisher(pool.worker_statuses, pool.publish)
    return StatusPublisher(runner.worker_statuses, None)
