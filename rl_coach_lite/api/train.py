"""`train`: one run, from its preset to its closing evaluation."""

import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rl_coach_lite.api.build import DataSource, build
from rl_coach_lite.config.lookup import EnvSource, Overrides, PresetSource
from rl_coach_lite.core.protocols import Saver
from rl_coach_lite.graph.events import Listener
from rl_coach_lite.runs.active_run import ActiveRun
from rl_coach_lite.runs.result import Stopped, TrainResult
from rl_coach_lite.runs.sources import Location, RunSource

__all__ = ["Stopped", "TrainResult", "train"]
log = logging.getLogger(__name__)


def train(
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
) -> TrainResult:
    """Trains a preset to the end of its budget and evaluates it, or resumes the run that is named.

    It is `build`, then `GraphManager.improve`, a checkpoint and an evaluation.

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
        experiment_path: The folder that holds the runs' folders.
        experiment_name: The run's name. A run that exists is resumed. By default, a new name.
        store: Where checkpoints go: a folder, "s3://bucket/prefix" or a `DataStore`. By default,
            the run's folder.
        checkpoint_save_secs: The period of checkpoints, in seconds.
        checkpoint_steps: A second period of checkpoints, in steps.
        restore: Another run to start from: its folder or store, with "@STEP" or "@best" if needed.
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
        The run's folder, its counts, its speed and its closing evaluation.

    Raises:
        InputError: An argument or a setting cannot be used. An existing run is left as it was.
        KeyboardInterrupt: Ctrl-C or SIGTERM ended the run, after a checkpoint was stored.

    Example:
        ```python
        result = coach.train("CartPole_DQN", steps=20_000, experiment_name="pole")
        print(result.evaluation.mean_return)
        ```
    """
    graph = build(**locals())
    run = graph.control
    assert isinstance(run, ActiveRun)
    with graph, run.call():
        graph.improve()
        run.finish_checkpoints()
        schedule = graph.loop.schedule
        if graph.counters.target_met and not graph.loop.budget_is_spent:
            log.info("The target (%s) is confirmed.", schedule.mark)
        evaluation = (
            graph.evaluate() if schedule.eval_episodes and graph.loop.can_evaluate else None
        )
    result = run.result(evaluation)
    assert result is not None
    return result
