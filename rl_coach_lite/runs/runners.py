"""Chooses where a run's jobs are done: in this process, or on workers."""

from contextlib import ExitStack
from typing import NamedTuple

from rl_coach_lite.collection.requests import check_environment
from rl_coach_lite.collection.runner import LocalRunner
from rl_coach_lite.config.lookup import NamedPreset
from rl_coach_lite.config.preset import Preset
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.interrupts import StopRequest
from rl_coach_lite.core.jobs import EVALUATION
from rl_coach_lite.core.protocols import Runner
from rl_coach_lite.distributed.launch import Placement, open_remote
from rl_coach_lite.distributed.status import StatusPublisher
from rl_coach_lite.environments.opening import kept_open
from rl_coach_lite.environments.spec import Spec
from rl_coach_lite.environments.statistics import warn_before_training
from rl_coach_lite.reporting.viewer import Viewer


class Runners(NamedTuple):
    """A run's two runners, which may be the same one, and what their environment is like.

    A run without an environment has none of them.
    """

    training: Runner | None
    evaluation: Runner | None
    spec: Spec | None
    status: StatusPublisher | None
    """Tells `coach status` of the run, if it has workers."""


def open_runners(
    named_preset: NamedPreset,
    placement: Placement,
    viewer: Viewer | None,
    stop: StopRequest,
    cleanup: ExitStack,
) -> Runners:
    """Starts the runners, and leaves their closing to `cleanup`."""
    lineup = named_preset.preset.lineup
    env = named_preset.preset.env
    if not env.is_given:
        return Runners(None, None, None, None)
    if viewer:
        env = Viewer.prepare(env)
    remote = None
    status = None
    uses_workers = placement.workers > 0 or placement.launcher is None
    if env.single_instance:
        _check_single_instance(
            named_preset.preset, watches_workers=uses_workers and viewer is not None
        )
    if uses_workers:
        remote, status = cleanup.enter_context(open_remote(named_preset, placement, stop))
        spec = remote.describe()
        if viewer is None:
            warn_before_training(spec.wrapper_statistics)
            return Runners(remote, remote, spec, status)
    # Only what runs in this process can be watched, so with a viewer the evaluations stay here.
    with stop.interruptible(0):
        cleanup.enter_context(kept_open(env))
        spec = check_environment(env, lineup.levels, EVALUATION if remote else 0)
    warn_before_training(spec.wrapper_statistics)
    local = LocalRunner(env, lineup, spec, stop, [viewer] if viewer else [])
    cleanup.callback(local.close)
    return Runners(local if remote is None else remote, local, spec, status)


def _check_single_instance(preset: Preset, watches_workers: bool) -> None:
    """Refuses what would open an environment that exists only once in several places."""
    name = preset.env.name
    if preset.slots > 1:
        raise InputError(
            f"{name} has a single instance, and this run has {preset.slots} slots. Use one slot, "
            "and at most one worker."
        )
    if watches_workers:
        raise InputError(
            f"{name} has a single instance, which the worker holds, and a window or a film would "
            "need a second one here. Leave out either the worker, or --render, -dg and -dm."
        )
