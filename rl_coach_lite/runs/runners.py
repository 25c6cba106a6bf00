"""Chooses where a run's jobs are done."""

from contextlib import ExitStack

from rl_coach_lite.collection.rollouts import survey
from rl_coach_lite.collection.runner import LocalRunner
from rl_coach_lite.config.lookup import Found
from rl_coach_lite.core.interrupts import StopRequest
from rl_coach_lite.core.jobs import EVALUATION
from rl_coach_lite.core.protocols import Runner
from rl_coach_lite.distributed.launch import Placement, open_remote
from rl_coach_lite.environments.spec import Spec
from rl_coach_lite.reporting.viewer import Viewer


def open_runners(
    found: Found, placement: Placement, viewer: Viewer | None, stop: StopRequest, cleanup: ExitStack
) -> tuple[Runner, Runner, Spec]:
    """The runner for training, the one for evaluations, and what the environment is like."""
    preset, remote = found.preset, None
    env = Viewer.prepare(preset.env) if viewer else preset.env
    if placement.workers or placement.launcher is None:
        remote = cleanup.enter_context(open_remote(found, placement, stop))
        spec = remote.describe()
        if viewer is None:
            return remote, remote, spec
    # Only what runs in this process can be watched, so with a viewer the evaluations stay here.
    with stop.interruptible(0):
        spec = survey(env, preset.stack, EVALUATION if remote else 0)
    local = LocalRunner(env, preset.stack, spec, stop, [viewer] if viewer else [])
    cleanup.callback(local.close)
    return remote or local, local, spec
