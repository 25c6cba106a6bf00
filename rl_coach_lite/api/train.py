"""`train`: one run, from its preset to its closing evaluation."""

import logging
import os
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from rl_coach_lite.checkpoints.manifest import Summary
from rl_coach_lite.checkpoints.savers import Value
from rl_coach_lite.checkpoints.writer import CheckpointWriter
from rl_coach_lite.config.lookup import (
    EnvSource,
    Found,
    Overrides,
    PresetSource,
    check_target,
    find_preset,
    resolve,
    with_environment,
)
from rl_coach_lite.config.provenance import provenance
from rl_coach_lite.config.settings import flatten
from rl_coach_lite.core.config import to_data
from rl_coach_lite.core.errors import AbandonedError, InputError
from rl_coach_lite.core.interrupts import Interrupted, StopRequest
from rl_coach_lite.core.jobs import Evaluation
from rl_coach_lite.distributed.launch import Placement
from rl_coach_lite.environments.spec import Spec
from rl_coach_lite.graph.events import Counters, Listener, RunStart
from rl_coach_lite.graph.manager import GraphManager
from rl_coach_lite.levels.binding import bind_levels
from rl_coach_lite.reporting.logs import Logs
from rl_coach_lite.reporting.viewer import Viewer
from rl_coach_lite.runs.checkpointing import Checkpointer
from rl_coach_lite.runs.demonstrations import demonstrate
from rl_coach_lite.runs.folder import Record, run_folder, write_record
from rl_coach_lite.runs.limits import check_learners, check_processes
from rl_coach_lite.runs.pretrained import Imports
from rl_coach_lite.runs.runners import open_runners
from rl_coach_lite.runs.sources import Location, first_contact
from rl_coach_lite.runs.start_point import StartPoint

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainResult:
    run: Path
    steps: int
    episodes: int
    steps_per_second: float
    evaluation: Evaluation | None
    simulated_steps: int
    profile: dict[str, float]
    """Seconds of this call, by what they were spent on."""


class Stopped(KeyboardInterrupt):
    """Ctrl-C or SIGTERM ended the run. If it had begun, `result` says where its checkpoint is."""

    def __init__(self, signal: int, result: TrainResult | None) -> None:
        super().__init__()
        self.signal, self.result = signal, result


class _EarlyStop(Listener):
    def __init__(self, listeners: Sequence[Listener]) -> None:
        self._listeners = listeners

    def on_round(self, counters: Counters) -> None:
        if any(listener.should_stop() for listener in self._listeners):
            raise Interrupted


def train(
    preset: PresetSource,
    *,
    steps: int | None = None,
    seed: int | None = None,
    env: EnvSource | None = None,
    env_args: Mapping[str, Any] | None = None,
    max_episode_steps: int | None = None,
    overrides: Overrides = (),
    eval_episodes: int | None = None,
    apply_stop_condition: bool = False,
    experiment_path: str | os.PathLike[str] = "experiments",
    experiment_name: str | None = None,
    store: Location | None = None,
    checkpoint_save_secs: float | None = None,
    checkpoint_steps: int | None = None,
    restore: Location | None = None,
    weights_only: bool = False,
    num_workers: int = 0,
    redis: str | None = None,
    launcher: str | None = "local",
    ray_address: str | None = None,
    worker_timeout: float = 600,
    render: bool = False,
    dump_gifs: bool = False,
    dump_mp4: bool = False,
    tensorboard: bool = False,
    listeners: Sequence[Listener] = (),
) -> TrainResult:
    """Trains a preset, or resumes the run that is named. The arguments mirror the flags."""
    if strangers := [listener for listener in listeners if not isinstance(listener, Listener)]:
        raise InputError(f"A listener is an instance of a Listener subclass, not {strangers[0]!r}.")
    called, found = time.monotonic(), find_preset(preset)
    config = resolve(
        found.preset,
        with_environment(found.preset.env, env, env_args, max_episode_steps),
        overrides,
        steps=steps,
        seed=seed,
        eval_episodes=eval_episodes,
        checkpoint_seconds=checkpoint_save_secs,
        checkpoint_steps=checkpoint_steps,
    )
    if apply_stop_condition:
        check_target(config)
    if (dump_gifs or dump_mp4) and not config.eval_episodes:
        raise InputError("-dg and -dm work on evaluations, which are turned off.")
    placement = Placement(
        num_workers, launcher, redis, ray_address, experiment_name, worker_timeout
    )
    folder = run_folder(experiment_path, experiment_name, found.name)
    stop = StopRequest()
    with stop.listening(), ExitStack() as cleanup, threadpool_limits(1, "blas"):
        origin = StartPoint(folder, store, restore, weights_only)
        imports = Imports(config, origin.continued_config)
        found = found._replace(preset=origin.adopt(imports.preset, num_workers))
        check_processes(found.preset, placement)
        viewer = None
        if render or dump_gifs or dump_mp4:
            viewer = Viewer(folder, render, dump_gifs, dump_mp4)
            cleanup.callback(viewer.close)
        try:
            runner, evaluator, spec = open_runners(found, placement, viewer, stop, cleanup)
        except Interrupted:
            raise Stopped(stop.signal or 0, None) from None
        config = found.preset
        controllers = bind_levels(config.stack, spec)
        origin.check_fit(spec, len(controllers))
        check_learners(controllers, spec, config.steps)

        from rl_coach_lite.networks.runtime import device, use_threads

        machine = {**provenance(found), "threads": str(use_threads(config.threads))}
        machine["the learning device"] = device()
        graph = GraphManager(
            controllers, config, runner, evaluator, config.env.count, apply_stop_condition
        )
        imports.hand_over(graph.levels, origin.source_config)
        checkpointer, logs = _start(graph, found, spec, origin, machine, stop)
        if tensorboard:
            from rl_coach_lite.reporting.board import TensorBoard

            listeners = [TensorBoard(), *listeners]
        # The checkpointer hears of a round only when the listeners before it have their rows.
        graph.listeners = [logs, *listeners, checkpointer, _EarlyStop(listeners)]
        steps, seconds = graph.counters.steps, graph.counters.seconds
        start = RunStart(folder, found.name, steps, config.steps, seconds, flatten(to_data(config)))
        for listener in graph.listeners:
            cleanup.callback(listener.close)
            listener.on_start(start)
        return _improve(graph, checkpointer, folder, stop, called)


def _start(
    graph: GraphManager,
    found: Found,
    spec: Spec,
    origin: StartPoint,
    machine: dict[str, str],
    stop: StopRequest,
) -> tuple[Checkpointer, Logs]:
    """Restores the graph, and makes this process the run's writer."""
    config, store = found.preset, origin.store
    logs = Logs(config.env.log_info)
    savers = graph.collect_savers()
    savers.update(logs=logs, environment=Value(spec.to_data()))
    if not origin.resumes:
        origin.restore(graph, savers, machine)
    if origin.continued_config is None:
        demonstrate(graph.levels, config)
    with first_contact():
        writer = CheckpointWriter(store, config.keep_checkpoints)
        elsewhere = None if store is origin.folder else store.url
        write_record(
            Path(origin.folder.url), Record(origin.run, found.name, elsewhere, to_data(config))
        )
    stored_steps = None
    if origin.resumes and (loaded := origin.restore(graph, savers, machine)):
        writer.continue_from(loaded)
        if loaded.checkpoint.store is store and not (loaded.damaged or graph.mid_update):
            stored_steps = loaded.manifest.steps
    graph.sync()
    about = Summary(
        run=origin.run,
        preset=found.name,
        steps=0,
        best_steps=None,
        levels=[],
        config=to_data(config),
        provenance=machine,
    )
    return Checkpointer(graph, savers, about, writer, origin.folder, stop, stored_steps), logs


def _improve(
    graph: GraphManager, checkpointer: Checkpointer, folder: Path, stop: StopRequest, called: float
) -> TrainResult:
    began, first_step, evaluation = time.monotonic(), graph.counters.steps, None
    try:
        with suppress(Interrupted):
            graph.improve()
    except AbandonedError:
        checkpointer.finish()
        raise
    rate = (graph.counters.steps - first_step) / (time.monotonic() - began)
    graph.profile.timed("checkpoints", checkpointer.finish)
    if graph.counters.target_met and graph.counters.steps < graph.timetable.steps:
        log.info("The target (%s) is confirmed.", graph.timetable.mark)
    if episodes := graph.timetable.eval_episodes:
        with suppress(Interrupted):
            evaluation = graph.evaluate(episodes, graph.seed)
    done, profile = graph.counters, {"start-up": began - called, **graph.profile.parts()}
    result = TrainResult(
        folder, done.steps, done.episodes, rate, evaluation, done.simulated_steps, profile
    )
    if stop.signal:
        raise Stopped(stop.signal, result)
    return result
