"""`build`: opens a run, or resumes it, for its user to drive step by step."""

import logging
import os
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from rl_coach_lite.api.make import make_env
from rl_coach_lite.checkpoints.savers import SaverCollection, Value
from rl_coach_lite.checkpoints.stores import DataStore, open_store
from rl_coach_lite.checkpoints.writer import CheckpointWriter
from rl_coach_lite.config.lookup import (
    EnvSource,
    NamedPreset,
    Overrides,
    PresetSource,
    check_target,
    find_preset,
    resolve,
    with_environment,
)
from rl_coach_lite.config.preset import Preset
from rl_coach_lite.config.provenance import provenance
from rl_coach_lite.config.settings import flatten
from rl_coach_lite.core.config_data import to_data
from rl_coach_lite.core.dataset import Dataset
from rl_coach_lite.core.errors import InputError
from rl_coach_lite.core.protocols import Saver
from rl_coach_lite.core.schedules import exploration_steps
from rl_coach_lite.core.weak import weakly
from rl_coach_lite.distributed.launch import Placement
from rl_coach_lite.environments.goal_access import BorrowingJudge
from rl_coach_lite.environments.spec import Spec
from rl_coach_lite.graph.events import Listener, RunStart
from rl_coach_lite.graph.level_manager import LevelManager
from rl_coach_lite.graph.loop import TrainingLoop
from rl_coach_lite.graph.manager import GraphManager
from rl_coach_lite.graph.pool import OpponentPool
from rl_coach_lite.levels.lineup import PolicyLevels
from rl_coach_lite.levels.policy import Policy
from rl_coach_lite.reporting.logs import Logs
from rl_coach_lite.reporting.viewer import Viewer
from rl_coach_lite.runs.active_run import ActiveRun, Started
from rl_coach_lite.runs.checkpointing import Checkpointer
from rl_coach_lite.runs.data import SAVER, check_sources_of_experience, open_data, share_data
from rl_coach_lite.runs.demonstrations import demonstrate
from rl_coach_lite.runs.feasibility import UntrainedLevels, check_feasible, check_goals
from rl_coach_lite.runs.folder import run_folder, write_record
from rl_coach_lite.runs.limits import check_processes
from rl_coach_lite.runs.pretrained import PretrainedLevels
from rl_coach_lite.runs.result import LiveParts
from rl_coach_lite.runs.runners import open_runners
from rl_coach_lite.runs.sources import Location, RunSource, first_contact
from rl_coach_lite.runs.start_point import StartPoint
from rl_coach_lite.runs.threads import choose_threads, free_cpus
from rl_coach_lite.runs.user_savers import check_user_savers, wrap_user_savers

log = logging.getLogger(__name__)
DataSource = str | os.PathLike[str]


def build(
    preset: PresetSource,
    *,
    steps: int | None = None,
    data: DataSource | Iterable[DataSource] | None = None,
    updates: int | None = None,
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
    restore: RunSource | None = None,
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
    savers: Mapping[str, Saver] | None = None,
) -> GraphManager:
    """Opens a run, or resumes the run that is named, and takes no step. You drive it.

    Args:
        preset: A `Preset`, a built-in preset's name, or the path of a file that defines one.
        steps: The budget in primitive steps, counted from the run's first start.
        data: Logged episodes to learn from before any step: a file, a folder, a Minari id or an
            s3:// address, or several of them.
        updates: The budget in updates from `data`, counted from the run's first start.
        seed: Decides every random draw. By default 0, or that of the run that is continued.
        env: An environment in place of the preset's: an id, a class, a factory or "module:name".
        env_args: Arguments for making the environment.
        max_episode_steps: Truncates the environment's episodes.
        overrides: Settings to change, by their paths: `{"agent.learning_rate": 1e-3}`, or text as
            `-cp` takes it.
        eval_episodes: Episodes of the closing evaluation. 0 also turns off the periodic ones.
        apply_stop_condition: Stop as soon as an evaluation confirms the preset's `mark`.
        experiment_path: The folder that holds the runs' folders. A run's own folder resumes it.
        experiment_name: The run's name. A run that exists is resumed. By default, a new name.
        store: Where checkpoints go: a folder, "s3://bucket/prefix" or a `DataStore`. By default,
            the run's folder.
        checkpoint_save_secs: The period of checkpoints, in seconds.
        checkpoint_steps: A second period of checkpoints, in steps.
        restore: Another run to start from: its result, or its folder or store, with "@STEP" or
            "@best" if needed.
        weights_only: Take only the networks and filters of `restore`, and start at step 0.
        num_workers: Processes that act. With 0, this process acts.
        redis: The address of a Redis server through which the workers are reached.
        launcher: What starts the workers: "local" or "ray". With None, you start them.
        ray_address: The Ray cluster to join.
        worker_timeout: Seconds to wait for a worker before the run gives up.
        render: Show the environment in a window.
        dump_gifs: Record evaluations as GIF files in the run's folder.
        dump_mp4: Record evaluations as MP4 files in the run's folder.
        tensorboard: Also write the logs as TensorBoard events.
        listeners: `Listener`s that are told of the run's progress, and may end it.
        savers: Objects of your own, by name, whose `state()` goes into every checkpoint. A resume
            gives it back through `restore(state)`.

    Returns:
        The run's `GraphManager`. Use it in a `with` block, or call its `close`.

    Raises:
        InputError: An argument or a setting cannot be used. An existing run is left as it was.

    Example:
        ```python
        with coach.build("CartPole_DQN", experiment_name="pole") as graph:
            graph.train_and_act(coach.Steps(5000))
            print(graph.evaluate(episodes=10).mean_return)
        ```
    """
    called = time.monotonic()
    for listener in listeners:
        if not isinstance(listener, Listener):
            raise InputError(f"A listener is an instance of a Listener subclass, not {listener!r}.")
    user_savers = wrap_user_savers(savers)
    # A store of the user's own may be falsy while it is empty, and is not once it is opened.
    if not isinstance(store, str | os.PathLike | None):
        store = open_store(store)
    if isinstance(restore, DataStore):
        restore = open_store(restore)
    named_preset = find_preset(preset)
    config = resolve(
        named_preset.preset,
        with_environment(named_preset.preset.env, env, env_args, max_episode_steps),
        overrides,
        steps=steps,
        data=data,
        updates=updates,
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

    run = ActiveRun(run_folder(experiment_path, experiment_name, named_preset.name), called)
    try:
        with run.call():
            with run.stop.interruptible(0):  # it may be waiting out the store's outage
                start = StartPoint(run.folder, store, restore, weights_only)
            if start.continued_savers is not None:
                check_user_savers(user_savers, start.continued_savers, start.resumes)
            pretrained = PretrainedLevels(config, start.continued_config)
            config = start.adopt(pretrained.preset, num_workers)
            named_preset = named_preset._replace(preset=config)
            check_processes(config, placement)
            if not config.data:
                start.check_data(None)
            needs_environment = render or dump_gifs or dump_mp4 or apply_stop_condition
            has_workers = num_workers > 0 or launcher is None
            check_sources_of_experience(config, has_workers or needs_environment)

            viewer = None
            if render or dump_gifs or dump_mp4:
                viewer = Viewer(run.folder, render, dump_gifs, dump_mp4)
                run.cleanup.callback(viewer.close)
            runner, evaluator, spec, status = open_runners(
                named_preset, placement, viewer, run.stop, run.cleanup
            )
            logged = None
            if config.data:
                with run.stop.interruptible(0):
                    logged = open_data(config, spec)
                start.check_data(logged.record())
                config = logged.preset
                spec = logged.spec
                named_preset = named_preset._replace(preset=config)
            assert spec
            judge = BorrowingJudge(config.env, spec, has_workers)
            run.cleanup.callback(judge.close)
            lineup = config.lineup
            controllers = lineup.bind(replace(spec, judge=judge))
            start.check_fit(spec, len(controllers))
            check_goals(controllers, spec, judge)
            has_warned = check_feasible(controllers, spec, config)

            threads = config.threads or start.continued_threads
            threads = threads or choose_threads(controllers, config, free_cpus())
            machine = _prepare_machine(named_preset, threads)
            pool = None
            if config.self_play:
                pool = OpponentPool(config.self_play, lineup.own_level_count)
            loop = TrainingLoop(
                controllers, config, runner, evaluator, config.env.count, apply_stop_condition, pool
            )
            pretrained.hand_over(loop.levels, start.source_config)
            pretrained.hand_over_statistics(loop.levels[0], spec)
            has_skills = any(controller.rule.names for controller in controllers)
            logs = Logs(
                config.env.log_info,
                has_data=logged is not None,
                has_skills=has_skills,
                has_sides=bool(spec.players),
                has_rating=pool is not None,
                loop=loop,
            )
            other_savers = SaverCollection(
                user_savers, logs=logs, environment=Value(spec.to_data())
            )
            dataset = None
            if logged:
                dataset = logged.dataset
                share_data(loop.levels, dataset)
                other_savers[SAVER] = Value(logged.record())
            checkpointer = _restore(run, loop, other_savers, named_preset, start, machine, dataset)
            if tensorboard:
                from rl_coach_lite.reporting.board import TensorBoard

                listeners = [TensorBoard(), *listeners]
            if not has_warned:
                listeners = [*listeners, UntrainedLevels(loop)]
            if status:
                status.watch(checkpointer.uploader)
                listeners = [status, *listeners]
            # The checkpointer comes last, so that it saves the others' rows of the same round.
            loop.listeners = [logs, *listeners, checkpointer]
            loop.before_round = weakly(checkpointer.before_round)
            run.cleanup.callback(loop.listeners.clear)  # some refer to the loop, in a cycle
            loop.stop = run.stop
            _start_listeners(run, loop, named_preset)
            run.begin(Started(loop, checkpointer, logs, LiveParts(config, start.stores.target)))
    except BaseException:
        run.close()
        raise
    return GraphManager(loop, run, _level_managers(loop, config, spec))


def _prepare_machine(named_preset: NamedPreset, threads: int) -> dict[str, str]:
    """Sets TensorFlow's threads, and returns what a checkpoint records of this machine."""
    from rl_coach_lite.networks.runtime import device, use_threads

    machine = provenance(named_preset)
    machine["threads"] = str(use_threads(threads))
    machine["the learning device"] = device()
    log.info("Learning on: %s", device())
    return machine


def _restore(
    run: ActiveRun,
    loop: TrainingLoop,
    other_savers: Mapping[str, Saver],
    named_preset: NamedPreset,
    start: StartPoint,
    machine: dict[str, str],
    dataset: Dataset | None,
) -> Checkpointer:
    """Gives the savers the state that the run starts from, and makes this process its writer."""
    config = named_preset.preset
    store = start.stores.target
    record = start.record(named_preset.name, config)
    savers = loop.collect_savers()
    savers.update(other_savers)
    if not start.resumes:
        start.restore(loop, savers, machine)
    if start.continued_config is None:
        loop.sync()  # a directive may need its helpers' weights to read the demonstrations
        demonstrate(loop.levels, config)
    if dataset and start.source_config is None:
        for level in loop.levels:
            level.measure_data(dataset)

    # The record must name a store that has the run's state, whenever this process is killed.
    changes_store = start.resumes and start.stores.previous is not None
    with first_contact():
        writer = CheckpointWriter(store, config.keep_checkpoints)
        if not changes_store:
            write_record(run.folder, record)
    is_stored = False
    if start.resumes and (loaded := start.restore(loop, savers, machine)):
        writer.continue_from(loaded)
        is_own = loaded.checkpoint.store is store and loaded.manifest.run == record.run
        is_stored = is_own and not (loaded.damaged or loop.mid_update)
    loop.sync()
    checkpointer = Checkpointer(loop, savers, record, machine, writer, run.stop, is_stored)
    run.cleanup.callback(checkpointer.close)
    if changes_store:
        checkpointer.finish()
        write_record(run.folder, record)
    return checkpointer


def _start_listeners(run: ActiveRun, loop: TrainingLoop, named_preset: NamedPreset) -> None:
    news = RunStart(
        folder=run.folder,
        preset=named_preset.name,
        steps=loop.counters.steps,
        budget=named_preset.preset.steps,
        seconds=loop.counters.seconds,
        settings=flatten(to_data(named_preset.preset)),
        updates=loop.counters.updates,
        update_budget=named_preset.preset.update_budget,
    )
    for listener in loop.listeners:
        run.cleanup.callback(listener.close)
        listener.on_start(news)


def _level_managers(loop: TrainingLoop, config: Preset, spec: Spec) -> dict[str, LevelManager]:
    def present_policy(policy: PolicyLevels) -> Policy:
        steps = exploration_steps(loop.counters.steps, loop.counters.updates)
        weights = [trainers[name].weights for name in policy.levels]
        return Policy(policy.levels, policy.spec_in(spec), weights, steps, config.env.mask_method)

    trainers = {trainer.name: trainer for trainer in loop.levels}
    return {
        name: LevelManager(
            trainers[name],
            level.agent,
            partial(present_policy, policy),
            lambda: make_env(config.env),
        )
        for policy in config.lineup.policies
        for name, level in policy.levels.items()
    }
