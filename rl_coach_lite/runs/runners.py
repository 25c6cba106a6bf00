"""Chooses where a run's jobs are done: in this process, or on workers."""

from contextlib import ExitStack
from typing import NamedTuple

from rl_coach_lite.collection.requests import check_environment
from rl_coach_lite.collection.runner import LocalRunner
from rl_coach_lite.config.lookup import Found
from rl_coach_lite.core.interrupts import StopRequest
from rl_coach_lite.core.jobs import EVALUATION
from rl_coach_lite.core.protocols import Runner
from rl_coach_lite.distributed.launch import Placement, open_remote
from rl_coach_lite.environments.spec import Spec
from rl_coach_lite.reporting.viewer import Viewer


class Runners(NamedTuple):
    """A run's two runners, which may be the same one, and what their environment is like."""

    training: Runner
    evaluation: Runner
    spec: Spec


def open_runners(
    found: Found, placement: Placement, viewer: Viewer | None, stop: StopRequest, cleanup: ExitStack
) -> Runners:
    """Starts the runners, and leaves their closing to `cleanup`."""
    levels = found.preset.stack
    env = found.preset.env
    if viewer:
        env = Viewer.prepare(env)
    remote = None
    if placement.workers or placement.launcher is None:
        remote = cleanup.enter_context(open_remote(found, placement, stop))
        spec = remote.describe()
        if viewer is None:
            return Runners(remote, remote, spec)
    # Only what runs in this process can be watched, so with a viewer the evaluations stay here.
    with stop.interruptible(0):
        spec = check_environment(env, levels, EVALUATION if remote else 0)
    local = LocalRunner(env, levels, spec, stop, [viewer] if viewer else [])
    cleanup.callback(local.close)
    return Runners(local if remote is None else remote, local, spec)
