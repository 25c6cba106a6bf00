"""Chooses where a run's jobs are done."""

from contextlib import ExitStack
from dataclasses import dataclass

from rl_coach_lite.config.lookup import Found
from rl_coach_lite.core.errors import InputError, unknown
from rl_coach_lite.core.interrupts import StopRequest
from rl_coach_lite.core.jobs import EVALUATION
from rl_coach_lite.core.protocols import Runner
from rl_coach_lite.environments.batch import describe
from rl_coach_lite.environments.spec import Spec
from rl_coach_lite.levels.runner import LocalRunner
from rl_coach_lite.reporting.viewer import Viewer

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


def open_runners(
    found: Found, placement: Placement, viewer: Viewer | None, stop: StopRequest, cleanup: ExitStack
) -> tuple[Runner, Runner, Spec]:
    """The runner for training, the one for evaluations, and what the environment is like."""
    preset, remote = found.preset, None
    env = Viewer.prepare(preset.env) if viewer else preset.env
    if placement.workers or placement.launcher is None:
        from rl_coach_lite.distributed.launch import open_remote

        remote = cleanup.enter_context(open_remote(found, stop, **vars(placement)))
        spec = remote.describe()
        if viewer is None:
            return remote, remote, spec
    # Only what runs in this process can be watched, so with a viewer the evaluations stay here.
    with stop.interruptible(0):
        spec = describe(env, EVALUATION if remote else 0)
    local = LocalRunner(env, preset.stack, spec, stop, viewer)
    cleanup.callback(local.close)
    return remote or local, local, spec
